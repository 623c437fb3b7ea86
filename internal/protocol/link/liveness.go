package link

import "github.com/hearsay/hearsay/internal/protocol/env"

// A neighbour of version 1 pings whenever it is quiet, so its silence alone means
// trouble. One of version 2 acknowledges whatever it is sent, so only silence
// after that does, and an idle link can be left almost alone.

const (
	// pingAfter of having sent nothing, a link of version 1 sends a Ping.
	pingAfter = 700 * env.Millisecond
	// A link of version 2 is probed after firstProbe of silence. Each time that it proves
	// to be idle it is left probeBackoff times longer, up to idleProbe, which keeps a NAT's mapping alive.
	firstProbe   = 500 * env.Millisecond
	probeBackoff = 7
	idleProbe    = 25 * env.Second
	// stallAfter of silence, routes avoid a link. Shorter fails over sooner, and mistakes a hiccup more often.
	stallAfter = 1500 * env.Millisecond
	// unknownRoundTrip is allowed for a link's first acknowledgement.
	unknownRoundTrip = 2 * env.Second
	// A link that comes back from a silence gets twice that long, up to maxPatience, until it has been sound for forgiveAfter.
	maxPatience  = 16 * stallAfter
	forgiveAfter = 60 * env.Second
	// closeAfter of silence, it is closed.
	closeAfter = 60 * env.Second
	// freshFor is how long a link counts before the other end advertises it too.
	freshFor = 2 * env.Second
)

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
