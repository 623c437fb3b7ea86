package transport

import "time"

const (
	// handshakeTimeout covers a dial from its first packet to its multiplexer: four
	// round trips and a few kilobytes, on a link that takes seconds for each trip.
	handshakeTimeout = 30 * time.Second
	// connectTimeout covers TCP's own handshake. TCP spaces its tries ever wider, so
	// a longer one would be slow to notice the end of an outage.
	connectTimeout = 10 * time.Second
	// openTimeout covers one round trip on a connection, behind all that is queued there.
	openTimeout = time.Minute
)

// timing holds the periods that a test shortens.
type timing struct {
	// beat is how often a session looks at what it sent and received.
	beat time.Duration
	// silence is how long a connection may bring no byte before it is closed. It
	// is pinged at half of that, which the handler's own frames forestall.
	silence time.Duration
}

var usualTiming = timing{beat: time.Second, silence: time.Minute}
