package topics

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Outcome is what became of an event that was due to a subscription.
type Outcome int

// The outcomes, which router.Counts describes.
const (
	Read Outcome = iota
	Dropped
	Expired
	Missed
	Queued
)

// Counters count events by outcome. Those that are Queued are counted only when somebody asks.
type Counters [Queued]atomic.Uint64

// Counts is a snapshot of Counters.
type Counts [Queued + 1]uint64

// Load returns a snapshot.
func (c *Counters) Load(queued uint64) Counts {
	return Counts{c[Read].Load(), c[Dropped].Load(), c[Expired].Load(), c[Missed].Load(), queued}
}

// maxMissedBy is how many readers a topic remembers gaps of.
const maxMissedBy = 8

// ReaderGaps is what the subscriptions of one name have missed, and when they were last told.
type ReaderGaps struct {
	Reader string
	Missed uint64
	Last   time.Time
}

// MissedBy outlives the subscriptions, so that a gap can be traced after its reader has gone.
type MissedBy struct {
	mu      sync.Mutex
	readers []ReaderGaps // the latest first
}

// Add records that a reader was told of a gap.
func (m *MissedBy) Add(reader string, events uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.readers, func(g ReaderGaps) bool { return g.Reader == reader }); i >= 0 {
		events += m.readers[i].Missed
		m.readers = slices.Delete(m.readers, i, i+1)
	}
	m.readers = slices.Insert(m.readers[:min(len(m.readers), maxMissedBy-1)], 0, ReaderGaps{Reader: reader, Missed: events, Last: time.Now()})
}

// List returns the readers, the latest first.
func (m *MissedBy) List() []ReaderGaps {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.readers)
}
