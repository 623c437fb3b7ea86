package mux

import (
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/pace"
)

const (
	millisecond = int64(time.Millisecond)
	// AckDelay is the longest that the caller may leave a Writer alone once it owes an acknowledgement.
	AckDelay = 100 * time.Millisecond
	// It is due at once for ackBytes if the last was ackSpacing ago, and for ackBurst in any case.
	ackBytes   = 1 << 10
	ackSpacing = 5 * millisecond
	ackBurst   = 256 << 10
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
	f.told, f.toldAt, f.repeat = f.received.Bytes, now, false
	return new(f.received)
}

// Urgency says when a Writer must next be asked to send, for what its Reader has read.
type Urgency uint8

// The urgencies.
const (
	Never Urgency = iota
	// Soon is within AckDelay.
	Soon
	Now
)

func (f *flow) urgency(now int64) Urgency {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch owed := f.received.Bytes - f.told; {
	case f.blocked && f.window.Open(), owed >= ackBurst, owed >= ackBytes && now-f.toldAt >= ackSpacing:
		return Now
	case owed > 0:
		return Soon
	}
	return Never
}
