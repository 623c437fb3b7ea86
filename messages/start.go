package messages

import "time"

// Start says where in a topic a reader begins. The first field that is set counts.
// The zero value is now: it misses nothing published from then on and skips the
// past, though in doubt it delivers more.
type Start struct {
	// After starts right after a saved position.
	After Position
	// Beginning starts at the first event that any reachable node retains.
	Beginning bool
	// Time starts at the events published at or after it, by their publishers' clocks.
	Time time.Time
	// NowAsOf gives what the zero Start would have given at that earlier moment of
	// this node's clock, however wrong the publishers' clocks are. It is for a
	// reader that comes back having read nothing.
	NowAsOf time.Time
}
