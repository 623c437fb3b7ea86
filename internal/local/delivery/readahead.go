package delivery

import "sync/atomic"

const (
	// An inbox takes up to maxRound bytes from its cursors at a time, and minRound however many others have stopped reading.
	maxRound = 512 << 10
	minRound = 2 << 10
)

// readAhead shares out the memory for what inboxes have taken from the logs and their readers have yet to get through.
// It never makes one wait for another: the more is taken, the less each takes at a time.
type readAhead struct {
	limit int64
	taken atomic.Int64
}

// grant returns how much an inbox may take next, and charges that at once, since many may be about to read.
func (r *readAhead) grant(held *int) int {
	free := r.limit - r.taken.Load() + int64(*held)
	r.charge(held, int(min(max(free/4, minRound), maxRound)))
	return *held
}

// charge replaces what an inbox is charged, which is in *held.
func (r *readAhead) charge(held *int, bytes int) {
	if bytes != *held {
		r.taken.Add(int64(bytes - *held))
		*held = bytes
	}
}
