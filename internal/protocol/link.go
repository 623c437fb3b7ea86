package protocol

import (
	"errors"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/messages"
)

var errNotReading = errors.New("the peer does not read what it is sent")

// link is the stream to one neighbour.
type link struct {
	n      *Node
	peer   identity.Node
	engine identity.Engine
	// version is that of the protocol on the link.
	version uint32

	liveness liveness
	upAt     int64
	// busyAt is when the neighbour was last in the middle of sending something.
	busyAt     int64
	freshUntil int64 // 0 once over
	stalled    bool
	dropped    bool

	ready    bool // Output.Ready has named it, and Fill has yet to be called
	owesPing bool
	queue    []wire.Frame
	unsent   int     // the weight of queue and of the outbox, less runs
	feeds    []*feed // those with something to send, served in turn
	relayed  int     // its feeds of topics that are not this node's own
	// previewing are its parents whose runs were last passed on while they arrived.
	previewing [maxPreviews]*parent

	lastID, lastPeerID uint64 // of Subscribe and Unsubscribe
	// leaving are the Unsubscribes whose acks raise TopicUnsubscribed.
	leaving map[identity.Topic]uint64
	exchange
}

// LinkUp adds a neighbour, which has said hello.
func (n *Node) LinkUp(peer identity.Node, hello *wire.Hello) error {
	switch {
	case peer == n.self:
		return errors.New("the peer has this node's own key; a data directory must not be copied to a second node")
	case n.byPeer[peer] != nil:
		return errors.New("the peer already has a stream")
	case len(n.links) >= wire.MaxLinks:
		n.refusals.OverLimit++
		return n.limits.Refuse(limits.Neighbours, "a node has at most %d neighbours; give some of them another node as their peer", wire.MaxLinks)
	}
	l := &link{
		n: n, peer: peer, engine: hello.Engine.Engine, version: hello.Version, upAt: n.now, leaving: map[identity.Topic]uint64{},
		liveness: liveness{acks: hello.Version >= 2, patience: stallAfter, heardAt: n.now, sentAt: n.now},
	}
	at, _ := slices.BinarySearchFunc(n.links, peer, func(l *link, peer identity.Node) int { return directory.CompareNodes(l.peer, peer) })
	n.links, n.byPeer[peer] = slices.Insert(n.links, at, l), l
	l.setStalled(false)
	l.startExchange()
	n.due(n.now + tickEvery)
	n.saveNode()
	n.roster.LinkUp(peer)
	n.notify(messages.NodeConnected{Node: peer})
	return nil
}

// LinkDown removes a neighbour, whose stream ended with err.
func (n *Node) LinkDown(peer identity.Node, err error) {
	l := n.byPeer[peer]
	if l == nil {
		return
	}
	delete(n.byPeer, peer)
	n.links = slices.DeleteFunc(n.links, func(other *link) bool { return other == l })
	for _, t := range n.topics {
		t.forgetLink(l)
	}
	n.selfStale = true
	n.roster.LinkDown(peer, causeOfEnd(err), n.now)
	if len(n.links) > 0 && !n.stopped {
		n.saveNode()
	}
	n.notify(messages.NodeDisconnected{Node: peer})
}

func (l *link) drop(err error) {
	if !l.dropped {
		l.dropped, l.queue = true, nil
		l.n.out.Drop = append(l.n.out.Drop, Drop{l.peer, err})
	}
}

// Receive takes a verified frame from a neighbour.
func (n *Node) Receive(peer identity.Node, frame wire.Frame) {
	l := n.byPeer[peer]
	if l == nil || l.dropped {
		return
	}
	l.heard()
	if _, idle := frame.(*wire.Ping); !idle {
		l.liveness.activeAt = n.now
	}
	switch f := frame.(type) {
	case *wire.Arriving:
		l.busyAt = n.now
		if p := n.parentOf(l, f.Topic); p != nil && p.mode != wire.Watch {
			p.onArriving(f)
		}
	case *wire.Entry:
		if p := n.parentOf(l, f.Run.Topic); p != nil {
			p.onEntry(f)
		} else {
			n.refusals.Unasked++
		}
	case *wire.Heads:
		if p := n.parentOf(l, f.Topic); p != nil {
			p.onHeads(f)
		}
	case *wire.Cut:
		if p := n.parentOf(l, f.Topic); p != nil && p.id == f.ID {
			p.onCut(f)
		}
	case *wire.SubscribeAck:
		if p := n.parentOf(l, f.Topic); p != nil && p.id == f.ID {
			p.onAck(f.Refusal)
		}
	case *wire.UnsubscribeAck:
		if id, ok := l.leaving[f.Topic]; ok && id == f.ID {
			delete(l.leaving, f.Topic)
			n.notify(messages.TopicUnsubscribed{TopicRequest: f.TopicRequest, Peer: peer})
		}
	case *wire.Subscribe:
		if l.inOrder(f.ID) {
			l.onSubscribe(f)
		}
	case *wire.Unsubscribe:
		if l.inOrder(f.ID) {
			l.onUnsubscribe(f)
		}
	case *messages.Fork:
		if t := n.byTopic[f.Run.Topic]; t != nil {
			t.recordFork(f)
		}
	case *wire.Keep:
		l.onKeep(f.Topic)
	case *wire.Kept:
		l.onKept(f)
	case *wire.Routed:
		n.route(f)
	case *wire.Refused:
		n.Refused(peer, f.Err)
	default:
		l.onExchange(frame)
	}
}

// Refused counts a record that did not verify.
func (n *Node) Refused(from identity.Node, err error) {
	if n.refusals.Invalid++; n.refusals.Invalid < 16 || isPowerOfTwo(n.refusals.Invalid) {
		n.cfg.Log.Warn("refused an invalid record", "peer", from, "err", err)
	}
}

// inOrder refuses a signed request that has been sent before.
func (l *link) inOrder(id uint64) bool {
	if id <= l.lastPeerID {
		l.n.refusals.Replayed++
		return false
	}
	l.lastPeerID = id
	return true
}

func (l *link) nextID() uint64 {
	l.lastID++
	return l.lastID
}
