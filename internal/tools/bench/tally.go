package bench

import (
	"encoding/binary"
	"sync/atomic"
	"time"
)

// A payload starts with its stream (one publisher on one topic), its number in
// that stream from 1, and, if it is sampled, when it was sent. Number 0 is a warm-up.
const headerSize = 16

type header struct {
	stream, number uint32
	sent           time.Duration
}

func (h header) put(payload []byte) {
	binary.LittleEndian.PutUint32(payload, h.stream)
	binary.LittleEndian.PutUint32(payload[4:], h.number)
	binary.LittleEndian.PutUint64(payload[8:], uint64(h.sent))
}

func headerOf(payload []byte) header {
	return header{binary.LittleEndian.Uint32(payload), binary.LittleEndian.Uint32(payload[4:]), time.Duration(binary.LittleEndian.Uint64(payload[8:]))}
}

// tally is what one node has been delivered.
type tally struct {
	due       int64
	delivered atomic.Int64
	warm      atomic.Int64 // streams that a warm-up has come through

	// The rest belongs to the node's goroutine until the system is closed.
	warmed     []bool
	last       []uint32
	disordered int64
	// lastAt is the time of the latest delivery that looked at the clock.
	lastAt    atomic.Int64
	latencies []time.Duration
	_         [64]byte // keeps neighbours' counters off one cache line
}

func (r *run) deliver(node int, payload []byte) {
	t, h := &r.tallies[node], headerOf(payload)
	if h.number == 0 {
		if !t.warmed[h.stream] {
			t.warmed[h.stream] = true
			t.warm.Add(1)
		}
		return
	}
	if h.number <= t.last[h.stream] || len(payload) != r.Size {
		t.disordered++
	}
	t.last[h.stream] = h.number
	count := t.delivered.Add(1)
	if h.sent != 0 || count == t.due || r.contender.Lossy {
		now := time.Since(r.epoch)
		t.lastAt.Store(int64(now))
		if h.sent != 0 {
			t.latencies = append(t.latencies, now-h.sent)
		}
	}
}
