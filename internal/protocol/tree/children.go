package tree

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/rest"
	"github.com/hearsay/hearsay/internal/protocol/serve"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// Children are the neighbours that have subscribed to a topic at this node.
type Children struct {
	tree *Tree
	// all is in order of key.
	all []*feed
	// restedAt is the end of the log when a child last came to rest. One that is woken is expected from there until expectedUntil.
	restedAt      uint64
	expectedUntil int64
}

// Len returns how many there are.
func (cs *Children) Len() int { return len(cs.all) }

func (cs *Children) find(l *link.Link) (int, bool) {
	return slices.BinarySearchFunc(cs.all, l, func(f *feed, l *link.Link) int { return link.Compare(f.link, l) })
}

func (cs *Children) get(l *link.Link) *feed {
	if i, found := cs.find(l); found {
		return cs.all[i]
	}
	return nil
}

// Includes reports whether a neighbour is a child.
func (cs *Children) Includes(l *link.Link) bool { return cs.get(l) != nil }

// Subscribe starts a neighbour's feed, or starts it again from what the neighbour now has.
func (cs *Children) Subscribe(l *link.Link, s *wire.Subscribe) {
	t, f := cs.tree.topic, cs.get(l)
	if f == nil {
		f = &feed{tree: cs.tree, link: l, relayed: !t.Has(topiclog.Own), tell: l.Version >= 2} // even an empty log has a sum
		i, _ := cs.find(l)
		cs.all = slices.Insert(cs.all, i, f)
		l.Subscriptions++
		t.Ties.Drop(rest.Child, l.Peer)
		if f.relayed {
			l.Relayed++
		}
	}
	f.yielding = s.Mode == wire.Watch && (f.yielding || f.id != 0 && f.mode == wire.Feed)
	if !f.yielding {
		f.pos = 0
	}
	f.mode, f.id, f.view, f.recent = s.Mode, s.ID, serve.ViewOfSubscribe(t, s), s.Recent
	f.paused, f.needsRoom, f.since, f.returning = false, 0, 0, f.returning || len(s.Have) > 0
	if s.Recent != nil {
		f.since = max(t.Env.Now-int64(*s.Recent), 0)
	}
	l.Send(&wire.SubscribeAck{TopicRequest: s.TopicRequest, ID: s.ID})
	t.Replan()
}

// Remove ends a neighbour's feed, if it has one.
func (cs *Children) Remove(l *link.Link) {
	f := cs.get(l)
	if f == nil {
		return
	}
	if f.relayed {
		l.Relayed--
	}
	if f.queued {
		l.Unqueue(f)
	}
	l.Subscriptions--
	i, _ := cs.find(l)
	cs.all = slices.Delete(cs.all, i, i+1)
	cs.tree.topic.Replan()
}

// Refuse withdraws the ack of every child's Subscribe, which makes it ask again.
func (cs *Children) Refuse(why string) {
	for _, f := range cs.all {
		f.link.Send(&wire.SubscribeAck{TopicRequest: messages.TopicRequest{Topic: cs.tree.topic.ID}, ID: f.id, Refusal: why})
	}
}

// Quickest returns the position that the quickest child is sent next, or 0 if none is being sent runs.
func (cs *Children) Quickest() (pos uint64) {
	pos = cs.expectedAt()
	for _, f := range cs.all {
		if f.flowing() {
			pos = max(pos, f.pos, cs.tree.topic.Log.First)
		}
	}
	return pos
}

// AtFloor reports whether a child is sent the oldest entry next.
func (cs *Children) AtFloor() bool {
	return cs.expectedAt() == cs.tree.topic.Log.First || slices.ContainsFunc(cs.all, func(f *feed) bool { return f.flowing() && f.pos == cs.tree.topic.Log.First })
}

// Forgot says that the log no longer names a publisher.
func (cs *Children) Forgot(c *journal.Chain) {
	for _, f := range cs.all {
		f.view.Forgot(c)
	}
}
