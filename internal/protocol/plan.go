package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

const (
	// maxWatched is how many neighbours off the tree send heads. Each costs four small frames a second while the topic is active.
	maxWatched = 4
	// relayLinger is how long a relay stays subscribed after its last child.
	relayLinger = 2 * second
)

// planning chooses whom a topic is subscribed at.
type planning struct {
	planAt        int64 // when plan must run again; 0 is at once
	branch        directory.Branch
	branchOf      *directory.Graph
	lingerUntil   int64
	repairAt      int64
	caution       int
	cautiousUntil int64
}

func (t *topic) replan() {
	t.planAt = 0
	t.touch()
}

// planWhen reports whether time at has come, and otherwise plans again then.
func (t *topic) planWhen(at int64) bool {
	if t.when(at) {
		return true
	}
	t.planAt = min(t.planAt, at)
	return false
}

// plan subscribes and unsubscribes until the parents are as they should be.
func (t *topic) plan() {
	if !t.when(t.planAt) {
		return
	}
	t.planAt = never
	follows := t.follows()
	var needy []*link
	for _, f := range t.children {
		if f.mode == wire.Feed {
			needy = append(needy, f.link)
		}
	}
	if len(needy) > 0 {
		t.lingerUntil = never
	} else {
		t.lingerUntil = min(t.lingerUntil, t.n.now+relayLinger)
	}
	want := map[*link]wire.SubscribeMode{}
	switch {
	case t.n.Health() != nil: // it could not store what it was sent
	case follows || len(needy) > 0:
		t.wantTree(want, follows, needy)
	case t.listed != listedFollows && !t.planWhen(t.lingerUntil):
		for _, p := range t.parents {
			want[p.link] = p.mode
		}
	default:
		t.lingerUntil = 0
	}
	for _, p := range t.parents {
		if _, wanted := want[p.link]; wanted && p.paused {
			want[p.link] = wire.Watch
		}
	}
	for _, k := range t.keepers {
		if mode, ok := want[k.link]; t.n.Health() == nil && (!ok || mode == wire.Watch) {
			want[k.link] = wire.Repair
		}
	}
	for _, p := range slices.Clone(t.parents) {
		if _, ok := want[p.link]; !ok {
			p.leave()
		}
	}
	for _, l := range t.n.links {
		if mode, ok := want[l]; ok {
			t.subscribeAt(l, mode, follows)
		}
	}
	t.noteRefusal()
}

func (t *topic) wantTree(want map[*link]wire.SubscribeMode, follows bool, needy []*link) {
	n := t.n
	if t.branchOf != n.graph {
		t.branch, t.branchOf = n.graph.Branch(wire.KeyOf(t.id)), n.graph
	}
	for _, peer := range t.branch.Tree {
		// A relay does not ask its only child for that child's own sake. So need
		// flows along the tree one way, and a branch that nobody needs withers.
		if l := n.byPeer[peer]; l != nil && (follows || len(needy) > 1 || needy[0] != l) {
			want[l] = wire.Feed
		}
	}
	if len(t.branch.Tree) > 0 {
		for _, peer := range t.branch.Spare[:min(len(t.branch.Spare), maxWatched)] {
			if l := n.byPeer[peer]; l != nil {
				want[l] = wire.Watch
			}
		}
	}
	for _, p := range t.parents {
		switch mode, wanted := want[p.link]; {
		case p.link.stalled && !wanted:
			// It may be the only way, and would not hear an Unsubscribe anyway.
			want[p.link] = p.mode
		case wanted && mode == wire.Watch && !t.planWhen(p.repairUntil):
			want[p.link] = wire.Repair
		}
	}
	// With nobody else on the topic, one neighbour is still told, as the engine spec expects.
	if follows && len(want) == 0 && len(n.links) > 0 {
		l := n.links[0]
		if len(t.parents) > 0 {
			l = t.parents[0].link
		}
		want[l] = wire.Feed
	}
}
