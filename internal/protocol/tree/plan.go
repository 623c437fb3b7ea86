package tree

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

const (
	// maxWatched is how many neighbours off the tree send heads. Each costs four small frames a second while the topic is active.
	maxWatched = 4
	// relayLinger is how long a relay stays subscribed after its last child.
	relayLinger = 2 * env.Second
)

// plan chooses whom a topic is subscribed at.
type plan struct {
	tree *Tree
	// branch is this node's part of the tree on the map branchOf.
	branch   directory.Branch
	branchOf *directory.Graph
	// computing says that a job works out the next branch, and unused that there has been no plan since the latest.
	computing, unused bool
	lingerUntil       int64
}

// modes says at which neighbours to subscribe, and how.
type modes map[*link.Link]wire.SubscribeMode

// carryOut subscribes and unsubscribes. It reports false if it must wait for a job, after which the topic plans again.
func (p *plan) carryOut() bool {
	t, parents := p.tree.topic, &p.tree.Parents
	want := p.choose()
	p.unused = false
	if want == nil {
		return false
	}
	for _, parent := range parents.all {
		if _, wanted := want[parent.Link]; wanted && parent.paused {
			want[parent.Link] = wire.Watch
		}
	}
	for _, k := range p.tree.Keepers.all {
		if mode, ok := want[k.link]; t.Env.Storage.Health() == nil && (!ok || mode == wire.Watch) {
			want[k.link] = wire.Repair
		}
	}
	for _, parent := range slices.Clone(parents.all) {
		if _, ok := want[parent.Link]; !ok {
			parent.leave()
		}
	}
	for _, l := range t.Map.Links.All {
		if mode, ok := want[l]; ok {
			parents.subscribeAt(l, mode)
		}
	}
	return true
}

// choose returns nil if it must wait for a job.
func (p *plan) choose() modes {
	t := p.tree.topic
	var fed []*link.Link
	for _, f := range p.tree.Children.all {
		if f.mode == wire.Feed {
			fed = append(fed, f.link)
		}
	}
	if len(fed) > 0 {
		p.lingerUntil = env.Never
	} else {
		p.lingerUntil = min(p.lingerUntil, t.Env.Now+relayLinger)
	}
	want := modes{}
	switch {
	case t.Env.Storage.Health() != nil, len(t.Map.Links.All) == 0: // it could not store what it was sent, or has nobody to ask
	case t.HasReaders() || len(fed) > 0:
		if !p.takeBranch() {
			return nil
		}
		p.chooseByBranch(want, fed)
	case t.Listed != topiclog.ListedFollows && !t.PlanDue(p.lingerUntil):
		for _, parent := range p.tree.Parents.all {
			want[parent.Link] = parent.Mode
		}
	default:
		p.lingerUntil = 0
	}
	return want
}

// takeBranch asks for the branch on a new map, and reports whether there is one to plan by. One
// that has just been worked out serves even if the map has changed again, or a topic might never plan.
func (p *plan) takeBranch() bool {
	t := p.tree.topic
	graph, key := t.Map.Graph, wire.KeyOf(t.ID)
	usable := p.branchOf == graph || p.unused
	if p.branchOf != graph && !p.computing {
		p.computing = true
		t.Env.Start(&job.Job{Kind: job.Tree, Do: func() func() {
			branch := graph.Branch(key)
			return func() {
				p.branch, p.branchOf, p.computing, p.unused = branch, graph, false, true
				t.Replan()
			}
		}})
	}
	return usable
}

func (p *plan) chooseByBranch(want modes, fed []*link.Link) {
	t, links, parents := p.tree.topic, p.tree.topic.Map.Links, p.tree.Parents.all
	for _, peer := range p.branch.Tree {
		// Never subscribe back at our only child, or two relays keep each other subscribed.
		if l := links.Get(peer); l != nil && (t.HasReaders() || len(fed) > 1 || fed[0] != l) {
			want[l] = wire.Feed
		}
	}
	if len(p.branch.Tree) > 0 {
		for _, peer := range p.branch.Spare[:min(len(p.branch.Spare), maxWatched)] {
			if l := links.Get(peer); l != nil {
				want[l] = wire.Watch
			}
		}
	}
	for _, parent := range parents {
		switch mode, wanted := want[parent.Link]; {
		case parent.Link.Stalled && !wanted: // it may be the only way, and would not hear an Unsubscribe anyway
			want[parent.Link] = parent.Mode
		case wanted && mode == wire.Watch && !t.PlanDue(parent.RepairUntil):
			want[parent.Link] = wire.Repair
		}
	}
	// With nobody else on the topic, one neighbour is still told, as the engine spec expects.
	if t.HasReaders() && len(want) == 0 {
		l := links.All[0]
		if len(parents) > 0 {
			l = parents[0].Link
		}
		want[l] = wire.Feed
	}
}
