package transport

import (
	"cmp"
	"math/rand/v2"
	"time"
)

const (
	minBackoff = 50 * time.Millisecond
	maxBackoff = 2 * time.Second
	// A hub may have thousands of leaves, so they spread their dials wider, and wider still once it has refused them.
	maxLeafBackoff    = 5 * time.Second
	maxRefusedBackoff = 30 * time.Second
)

// backoff gives waits that double from minBackoff to maxBackoff. Each is cut by
// up to half, so that nodes which lost a peer together do not return together.
type backoff struct {
	limit   time.Duration // in place of maxBackoff
	ceiling time.Duration
}

func (b *backoff) next() time.Duration {
	b.ceiling = min(max(2*b.ceiling, minBackoff), cmp.Or(b.limit, maxBackoff))
	return b.ceiling - rand.N(b.ceiling/2)
}

func (b *backoff) reset() { b.ceiling = 0 }
