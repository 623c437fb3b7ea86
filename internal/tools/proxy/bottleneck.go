package proxy

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// packetBytes is TCP's payload in an Ethernet frame.
	packetBytes = 1448
	// piecesPerSecond bounds the wake-ups of a fast link, whose pieces are several packets.
	piecesPerSecond = 250
	// maxLateness is how much lost time the bottleneck makes up for. Timers fire late on a busy
	// machine, which must not lower the bandwidth; but a stall must not save up a burst.
	maxLateness = 100 * time.Millisecond
)

// bottleneck shares out the bandwidth of one direction.
type bottleneck struct {
	passed atomic.Int64 // bytes

	mu   sync.Mutex
	rate int64
	free time.Time // when all that was booked at that rate is through
}

// book reserves time for the first piece of c, and returns its size and when it is through. A rate of zero is no limit.
func (b *bottleneck) book(c chunk, bitsPerSecond int64) (size int, through time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if bitsPerSecond != b.rate {
		b.rate, b.free = bitsPerSecond, now
	}
	if bitsPerSecond <= 0 {
		return len(c.data), now
	}
	size = int(min(int64(len(c.data)), max(packetBytes, bitsPerSecond/8/piecesPerSecond)))
	start := slices.MaxFunc([]time.Time{b.free, c.since, now.Add(-maxLateness)}, time.Time.Compare)
	b.free = start.Add(time.Duration(int64(size) * 8 * int64(time.Second) / bitsPerSecond))
	return size, b.free
}
