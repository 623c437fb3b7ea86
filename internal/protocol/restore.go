package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// A node cannot tell a restart from a restore. So before its first publish on a
// topic, it asks the topic's holders whether they have later events of its own,
// and takes those back first.

const (
	// peerGrace is how long after its start a node waits for the neighbours that it had.
	peerGrace = 3 * second
	// slowPeerGrace is how long it waits for a neighbour that is there and has yet to send its map.
	slowPeerGrace = 15 * second
	// probeTimeout is how long it then waits for answers, from at most maxProbed holders.
	probeTimeout = 1500 * millisecond
	maxProbed    = 64
	// firstProbeRepeats is how often a topic's first probe is repeated to holders that are
	// reachable and silent. Their answers may be queued behind the events that the node lost.
	firstProbeRepeats = 9
)

// restart is what a node knows about its previous life.
type restart struct {
	mayBeRestored bool
	startedAt     int64
	expected      []identity.Node
	stopped       bool
}

// restoring is a topic's part in that.
type restoring struct {
	// cleared lets the node seal runs.
	cleared bool
	// suspectAt is when a neighbour last claimed to have later events of this node.
	suspectAt int64
	suspected bool

	probeID     uint64
	probeUntil  int64
	repeatsLeft int
	probed      []identity.Node // those that have not answered
	restoreGoal *goal
}

// suspectRestore probes again if a child has more of this node's events than the
// node does. The claim is not signed, so it may hold up publishes only now and then.
func (t *topic) suspectRestore(have []messages.Ref) {
	top := t.log.Top(t.n.engine)
	ahead := slices.ContainsFunc(have, func(ref messages.Ref) bool { return ref.Publisher == t.n.engine && ref.Seq > top })
	if ahead && t.probeID == 0 && t.restoreGoal == nil && (t.suspectAt == 0 || t.n.now-t.suspectAt > 20*probeTimeout) {
		t.cleared, t.suspected, t.suspectAt = false, true, t.n.now
	}
}

func (t *topic) checkRestore() {
	n := t.n
	if t.cleared || t.probeID == 0 && t.restoreGoal == nil && len(t.unsealed) == 0 && !t.suspected {
		return
	}
	if t.probeID == 0 && t.restoreGoal == nil {
		if !n.metPeers() && !t.when(max(n.startedAt, t.suspectAt)+peerGrace) {
			return
		}
		slow := func(l *link) bool { return !l.synced && !l.stalled }
		if slices.ContainsFunc(n.links, slow) && !t.when(n.startedAt+slowPeerGrace) {
			return
		}
		t.probe()
	}
	if len(t.probed) > 0 && t.repeatsLeft > 0 && t.when(t.probeUntil) {
		t.repeatsLeft--
		graph := n.currentGraph()
		t.probed = slices.DeleteFunc(t.probed, func(node identity.Node) bool { return !graph.Reaches(node) })
		t.sendProbe()
	}
	if len(t.probed) > 0 && !t.when(t.probeUntil) {
		return
	}
	if t.restoreGoal != nil && len(t.lacking(t.log, t.restoreGoal)) > 0 {
		return
	}
	t.restoring = restoring{cleared: true, suspectAt: t.suspectAt}
}

// metPeers reports whether the node has heard from, or of, every neighbour that it had.
func (n *Node) metPeers() bool {
	if len(n.links) == 0 && n.cfg.AwaitPeers || slices.ContainsFunc(n.links, func(l *link) bool { return !l.synced }) {
		return false
	}
	graph := n.currentGraph()
	if slices.ContainsFunc(n.links, func(l *link) bool { return !l.stalled && !graph.Reaches(l.peer) }) {
		return false
	}
	return !slices.ContainsFunc(n.expected, func(node identity.Node) bool { return !graph.Reaches(node) })
}

func (t *topic) probe() {
	n := t.n
	holders := n.currentGraph().Carriers(wire.KeyOf(t.id))
	t.probeID, t.probed = n.random.Uint64()|1, holders[:min(len(holders), maxProbed)]
	t.sendProbe()
}

func (t *topic) sendProbe() {
	n := t.n
	t.probeUntil = n.now + probeTimeout
	for _, node := range t.probed {
		n.sendTo(node, &wire.Fetch{Topic: t.id, ID: t.probeID, Probe: true, Ranges: []wire.Range{{Publisher: n.engine, After: t.log.Top(n.engine), Until: never}}}, false)
	}
}

func (t *topic) onProbeAnswer(from identity.Node, page *wire.Page) {
	t.probed = slices.DeleteFunc(t.probed, func(node identity.Node) bool { return node == from })
	t.touch()
	if page.Cut == nil {
		return
	}
	g := t.goalOf(page.Cut)
	if seq := g.seqOf(t.n.engine); seq > max(t.log.Top(t.n.engine), t.restoreGoal.seqOf(t.n.engine)) {
		t.n.cfg.Log.Warn("a peer has later events of this node, as after a restore; fetching them before publishing",
			"topic", t.id, "peer", from, "here", t.log.Top(t.n.engine), "there", seq)
		t.restoreGoal = g
	}
}
