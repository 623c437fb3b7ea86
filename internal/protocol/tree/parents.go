package tree

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/repair"
	"github.com/hearsay/hearsay/internal/protocol/rest"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// Parents are the neighbours at which a topic is subscribed.
type Parents struct {
	tree *Tree
	// all is in order of key.
	all []*Parent
}

// Len returns how many there are.
func (ps *Parents) Len() int { return len(ps.all) }

func (ps *Parents) find(node identity.Node) (int, bool) {
	return slices.BinarySearchFunc(ps.all, node, func(p *Parent, node identity.Node) int { return directory.CompareNodes(p.Link.Peer, node) })
}

// Get returns the parent on a link, or nil.
func (ps *Parents) Get(l *link.Link) *Parent {
	if i, found := ps.find(l.Peer); found {
		return ps.all[i]
	}
	return nil
}

// Includes reports whether a node is a parent, at rest or not.
func (ps *Parents) Includes(node identity.Node) bool {
	_, found := ps.find(node)
	return found || ps.tree.topic.Ties.Has(rest.Parent, node)
}

func (ps *Parents) subscribeAt(l *link.Link, mode wire.SubscribeMode) {
	t := ps.tree.topic
	if tie, tied := t.Ties.Get(rest.Parent, l.Peer); tied && tie.Mode == mode {
		return
	}
	i, found := ps.find(l.Peer)
	if !found {
		t.Ties.Drop(rest.Parent, l.Peer)
		p := &Parent{tree: ps.tree}
		p.Watch = repair.Watch{Parent: p, Link: l}
		ps.all, ps.tree.Repairs.Watches = slices.Insert(ps.all, i, p), slices.Insert(ps.tree.Repairs.Watches, i, &p.Watch)
		l.Subscriptions++
	}
	p := ps.all[i]
	if p.id == 0 || p.Mode != mode || p.retryAt != 0 && t.PlanDue(p.retryAt) {
		p.Mode = mode
		p.subscribe()
	}
	if t.HasReaders() && p.acked && mode == wire.Feed && !p.announced {
		p.announced = true
		t.Env.Notify(messages.TopicSubscribed{TopicRequest: messages.TopicRequest{Topic: t.ID}, Peer: l.Peer})
	}
}

func (ps *Parents) remove(p *Parent) {
	p.EndPreview()
	p.Link.Subscriptions--
	i, _ := ps.find(p.Link.Peer)
	ps.all, ps.tree.Repairs.Watches = slices.Delete(ps.all, i, i+1), slices.Delete(ps.tree.Repairs.Watches, i, i+1)
}

// SendFork tells every parent of a fork.
func (ps *Parents) SendFork(fork *messages.Fork) {
	for _, p := range ps.all {
		p.Link.Send(fork)
	}
}

// Cuts returns the cuts that parents wait for this node to get past.
func (ps *Parents) Cuts() (cuts []*topiclog.Goal) {
	for _, p := range ps.all {
		if p.cut != nil {
			cuts = append(cuts, p.cut)
		}
	}
	return cuts
}

// DropCut subscribes again at the parent that sent one of Cuts.
func (ps *Parents) DropCut(cut *topiclog.Goal) {
	for _, p := range ps.all {
		if p.cut == cut {
			p.cut = nil
			p.Retry()
		}
	}
}

// HoldBeyond reports whether a parent that waits at a cut holds events beyond marks, which the log lacks.
func (ps *Parents) HoldBeyond(marks map[identity.Engine]wire.Mark) bool {
	return slices.ContainsFunc(ps.all, func(p *Parent) bool { return p.cut != nil && ps.tree.Repairs.ClaimsBeyond(&p.Watch, marks) })
}

// HoldUpChild reports whether waiting at a cut of that age holds up a child, which could wait for its events by its own rules.
func (ps *Parents) HoldUpChild(born int64) bool {
	return slices.ContainsFunc(ps.tree.Children.all, func(f *feed) bool {
		p := ps.Get(f.link)
		// One of version 1 would wait for only seconds.
		return f.mode != wire.Watch && (p == nil || p.cut == nil) && (f.link.Version >= 2 || f.since > born)
	})
}
