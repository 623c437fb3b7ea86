package mux

import (
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/pace"
)

const (
	millisecond = int64(time.Millisecond)
	// An acknowledgement waits up to maxAckDelay for a frame to ride with. After a frame of ackFrame, or ackBytes of smaller ones,
	// the sender's window may be closed, so it goes as soon as the last is ackSpacing old. For ackBurst it goes at once.
	maxAckDelay = 100 * millisecond
	ackFrame    = 1 << 10
	ackBytes    = 2 * minTurn
	ackSpacing  = 5 * millisecond
	ackBurst    = 256 << 10
)

// A link keeps a tenth of a second in its queues, and fills 100 Mbit/s over a round trip of more than a second.
var linkLimits = pace.Limits{Queue: 100 * millisecond, Spare: 2 * minTurn, Epoch: 10_000 * millisecond, First: 16 << 10, Most: 16 << 20}

// flow is the acknowledgements in both directions, which a link's Reader and Writer share.
type flow struct {
	mu     sync.Mutex
	window *pace.Window
	// blocked says that the Writer waits for the window to open.
	blocked bool

	origin   int64 // of the clock in received
	received wire.Received
	told     uint64
	toldAt   int64
	// largest is the largest frame that is owed an acknowledgement.
	largest int
	// repeat has the last acknowledgement sent again.
	repeat bool
}

// count notes a frame that the peer is owed an acknowledgement for.
func (f *flow) count(bytes int, now int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.origin == 0 {
		f.origin = now
	}
	f.received = wire.Received{Bytes: f.received.Bytes + uint64(bytes), Clock: now - f.origin}
	f.largest = max(f.largest, bytes)
}

func (f *flow) acked(ack *wire.Received, now int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window.Acked(ack.Bytes, ack.Clock, now)
}

// takeAck returns the acknowledgement that is owed, or nil.
func (f *flow) takeAck(now int64) *wire.Received {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.told == f.received.Bytes && !f.repeat {
		return nil
	}
	f.told, f.toldAt, f.largest, f.repeat = f.received.Bytes, now, 0, false
	return new(f.received)
}

func (f *flow) sendWithin(now int64) (delay int64, must bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	owed := f.received.Bytes - f.told
	switch {
	case f.blocked && f.window.Open(), owed >= ackBurst:
		return 0, true
	case owed >= ackBytes || f.largest >= ackFrame:
		return max(f.toldAt+ackSpacing-now, 0), true
	}
	return maxAckDelay, owed > 0
}
