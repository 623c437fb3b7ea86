package delivery

import "sync/atomic"

const (
	// An inbox takes up to maxRound bytes from its cursors at a time, and minRound however many others have stopped reading.
	maxRound = 512 << 10
	minRound = 8 << 10
)

// readAhead shares out the memory for what inboxes have taken from the logs and their readers have yet to get through.
// It never makes one wait for another: the more is taken, the less each takes at a time.
type readAhead struct {
	limit int64
	taken atomic.Int64
}

// round returns how much an inbox may take next.
func (r *readAhead) round() int {
	return int(min(max((r.limit-r.taken.Load())/4, minRound), maxRound))
}

// charge replaces what an inbox is charged, which is in *held.
func (r *readAhead) charge(held *int, bytes int) {
	if bytes != *held {
		r.taken.Add(int64(bytes - *held))
		*held = bytes
	}
}
