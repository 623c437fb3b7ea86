// Package spacing fits the rate of a topic's runs to what its readers can take.
//
// A run costs every node a signature check, however few events it has. So a publisher that signs whenever it
// can swamps its readers long before it is busy itself. A node that falls behind for that reason asks for more
// time between runs. The request goes back along the tree and fades, so publishers keep trying for less.
//
// Times and durations are nanoseconds. It does no I/O, and is not safe for concurrent use.
package spacing

import (
	"math"
	"time"
)

const (
	millisecond = int64(time.Millisecond)
	// Max is the most that may be asked for, and so the most that spacing adds to an event's latency.
	Max = 250 * millisecond
	// halfLife is how soon a request fades. Shorter finds spare capacity sooner, and overloads the readers more often.
	halfLife = 400 * millisecond
)

// Asked is the spacing that a topic's readers have asked of its publishers.
type Asked struct{ spacing, at int64 }

// Now returns what is left of it.
func (a *Asked) Now(now int64) int64 {
	return int64(float64(a.spacing) * math.Exp2(-float64(now-a.at)/float64(halfLife)))
}

// Raise takes a request, and reports whether it is news to pass on. One that comes again or round a loop is not.
func (a *Asked) Raise(spacing, now int64) (news bool) {
	spacing = min(spacing, Max)
	if left := a.Now(now); spacing <= left+left/16 {
		return false
	}
	a.spacing, a.at = spacing, now
	return true
}
