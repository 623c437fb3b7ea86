package protocol

import (
	"errors"
	"slices"

	"github.com/hearsay/hearsay/identity"
)

// A neighbour of version 1 pings whenever it is quiet, so its silence alone means
// trouble. One of version 2 acknowledges whatever it is sent, so only silence
// after that does, and an idle link can be left almost alone.

const (
	// pingAfter of having sent nothing, a link of version 1 sends a Ping.
	pingAfter = 700 * millisecond
	// A link of version 2 is probed after firstProbe of silence. Each time that it proves
	// to be idle it is left probeBackoff times longer, up to idleProbe, which keeps a NAT's mapping alive.
	firstProbe   = 500 * millisecond
	probeBackoff = 7
	idleProbe    = 25 * second
	// stallAfter of silence, routes avoid a link. Shorter fails over sooner, and mistakes a hiccup more often.
	stallAfter = 1500 * millisecond
	// unknownRoundTrip is allowed for a link's first acknowledgement.
	unknownRoundTrip = 2 * second
	// A link that comes back from a silence gets twice that long, up to maxPatience, until it has been sound for forgiveAfter.
	maxPatience  = 16 * stallAfter
	forgiveAfter = 60 * second
	// closeAfter of silence, it is closed.
	closeAfter = 60 * second
	// freshFor is how long a link counts before the other end advertises it too.
	freshFor = 2 * second
)

var errSilent = errors.New("the peer has been silent for a minute")

// liveness judges whether a neighbour still answers.
type liveness struct {
	// acks says that the neighbour acknowledges what it is sent.
	acks      bool
	roundTrip int64

	heardAt, sentAt int64
	// askedAt is when the first frame was sent since the neighbour was last heard, or 0.
	askedAt int64
	// activeAt is when something other than a Ping last went either way.
	activeAt            int64
	patience, mistakeAt int64
}

func (v *liveness) sending(now int64) {
	v.sentAt = now
	if v.askedAt == 0 {
		v.askedAt = now
	}
}

func (v *liveness) heard(now int64) {
	if silence := v.silence(now); 2*silence > v.patience && silence > stallAfter*3/4 && silence < maxPatience {
		v.patience, v.mistakeAt = min(2*silence, 4*v.patience, maxPatience), now
	}
	v.heardAt, v.askedAt = now, 0
}

// silence returns how long the neighbour has been silent, as far as that counts against it.
func (v *liveness) silence(now int64) int64 {
	switch {
	case !v.acks:
		return now - v.heardAt
	case v.askedAt == 0:
		return 0
	case v.roundTrip == 0:
		return firstProbe + now - v.askedAt - unknownRoundTrip
	}
	return firstProbe + now - v.askedAt - v.roundTrip*3/2
}

func (v *liveness) mustPing(now int64) bool {
	if !v.acks {
		return now-v.sentAt >= pingAfter
	}
	return v.askedAt == 0 && now-v.heardAt >= min(max(probeBackoff*(v.heardAt-v.activeAt), firstProbe), idleProbe)
}

// excuse takes time in which this node did not run off the neighbour's silence.
func (v *liveness) excuse(late, now int64) {
	v.heardAt = min(v.heardAt+late, now)
	if v.askedAt != 0 {
		v.askedAt = min(v.askedAt+late, now)
	}
}

// Heard says that a frame from peer is on its way, or waits for this node to read it.
func (n *Node) Heard(peer identity.Node) {
	if l := n.byPeer[peer]; l != nil {
		l.heard()
		l.busyAt = n.now
	}
}

func (l *link) heard() {
	l.liveness.heard(l.n.now)
	if l.stalled {
		l.setStalled(false)
	}
}

func (l *link) setStalled(stalled bool) {
	l.stalled, l.freshUntil = stalled, 0
	if !stalled {
		l.freshUntil = l.n.now + freshFor + 2*l.liveness.roundTrip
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
		patience[i] = l.liveness.patience
	}
	slices.Sort(patience)
	return patience[(len(patience)-1)/2]
}

// tick is late by so much.
func (l *link) tick(late, commonPatience int64) {
	n, v := l.n, &l.liveness
	if late > tickEvery/8 && !l.stalled {
		v.excuse(late, n.now)
	}
	if n.now-v.mistakeAt > forgiveAfter {
		v.patience = stallAfter
	}
	switch {
	case n.now-v.heardAt > closeAfter:
		l.drop(errSilent)
	case v.silence(n.now) > max(v.patience, commonPatience) && !l.stalled:
		n.cfg.Log.Info("a link has stalled", "peer", l.peer)
		l.setStalled(true)
	}
	if l.freshUntil != 0 && n.now >= l.freshUntil {
		l.freshUntil, n.graphStale = 0, true
	}
	if v.mustPing(n.now) {
		l.owesPing = true
		l.wakeWriter()
	}
}
