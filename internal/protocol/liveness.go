package protocol

import (
	"errors"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/wire"
)

const (
	// pingAfter of having sent nothing, a link sends a Ping.
	pingAfter = 700 * millisecond
	// stallAfter of silence, routes avoid a link. Shorter fails over sooner, and mistakes a hiccup more often.
	stallAfter = 1500 * millisecond
	// A link that comes back from a silence gets twice that long, up to maxPatience, until it has been sound for forgiveAfter.
	maxPatience  = 16 * stallAfter
	forgiveAfter = 60 * second
	// closeAfter of silence, it is closed.
	closeAfter = 60 * second
	// freshFor is how long a link counts before the other end advertises it too.
	freshFor = 2 * second
)

var errSilent = errors.New("the peer has been silent for a minute")

// Heard says that bytes came from peer at some time, though perhaps not a whole frame.
func (n *Node) Heard(peer identity.Node, at int64) {
	if l := n.byPeer[peer]; l != nil && at > l.heard {
		if silence := at - l.heard; 2*silence > l.patience && silence > stallAfter*3/4 && silence < maxPatience {
			l.patience, l.mistakeAt = min(2*silence, 4*l.patience, maxPatience), at
		}
		if l.heard = at; l.stalled {
			l.setStalled(false)
		}
	}
}

func (l *link) setStalled(stalled bool) {
	if l.stalled, l.freshUntil = stalled, 0; !stalled {
		l.freshUntil = l.n.now + freshFor
	}
	l.n.selfStale, l.n.graphStale = true, true
}

// commonPatience is what half of the links need. When that many are slow, the
// cause is more likely this node than they, and the rest will be slow too.
func (n *Node) commonPatience() int64 {
	if len(n.links) < 3 {
		return stallAfter
	}
	patience := make([]int64, len(n.links))
	for i, l := range n.links {
		patience[i] = l.patience
	}
	slices.Sort(patience)
	return patience[(len(patience)-1)/2]
}

// tick is late by so much. Time in which this node did not run is not held against the peer.
func (l *link) tick(late, commonPatience int64) {
	n := l.n
	if late > tickEvery/8 && !l.stalled {
		l.heard = min(l.heard+late, n.now)
	}
	if n.now-l.mistakeAt > forgiveAfter {
		l.patience = stallAfter
	}
	switch silence := n.now - l.heard; {
	case silence > closeAfter:
		l.drop(errSilent)
	case silence > max(l.patience, commonPatience) && !l.stalled:
		n.cfg.Log.Info("a link has stalled", "peer", l.peer)
		l.setStalled(true)
	}
	if l.freshUntil != 0 && n.now >= l.freshUntil {
		l.freshUntil, n.graphStale = 0, true
	}
	if n.now-l.sent >= pingAfter && !l.ready {
		l.send(&wire.Ping{})
	}
}
