package router

import (
	"slices"
	"sync"
	"time"
)

// maxMissedBy is how many readers a topic remembers gaps of.
const maxMissedBy = 8

// ReaderGaps is what the subscriptions of one name were told that they missed on a topic.
type ReaderGaps struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	Reader string `json:"reader"`
	Missed uint64 `json:"missed"`
	// Last is when it was last told.
	Last time.Time `json:"last"`
}

// missedBy outlives the subscriptions, so that a gap can be traced after its reader has gone.
type missedBy struct {
	mu      sync.Mutex
	readers []ReaderGaps // the latest first
}

func (m *missedBy) add(reader string, events uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.readers, func(g ReaderGaps) bool { return g.Reader == reader }); i >= 0 {
		events += m.readers[i].Missed
		m.readers = slices.Delete(m.readers, i, i+1)
	}
	m.readers = slices.Insert(m.readers[:min(len(m.readers), maxMissedBy-1)], 0, ReaderGaps{Reader: reader, Missed: events, Last: time.Now()})
}

func (m *missedBy) list() []ReaderGaps {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.readers)
}
