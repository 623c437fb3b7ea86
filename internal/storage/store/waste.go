package store

import (
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hearsay/hearsay/internal/process/task"
)

// Beside its data, a store has write-ahead logs, and deleted data whose space has yet to return. Each is held to a share of the store's size.
const (
	// A write-ahead log ends at this part of the store. Pebble keeps three.
	logShare = 32
	// Space is reclaimed when this part may be deleted data, and commits wait at twice that.
	wasteShare = 16
	// A smaller store is treated as being this large, or it would do nothing but flush and compact.
	leastSize = 64 << 20
)

// waste estimates how much of the store is deleted data. What a range delete frees is not known
// until it is compacted, but logs that are at their limit lose as much as they are given.
type waste struct {
	// due wakes the reclaimer.
	due task.Signal

	mu sync.Mutex
	// size is that of the tables and blob files.
	size int64
	// written counts the bytes committed from the first delete that no pass has begun on, and reclaiming those of the pass under way.
	written, reclaiming int64
}

func (w *waste) measure(m *pebble.Metrics) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size = int64(m.Table.Local.LiveSize + m.BlobFiles.Local.LiveSize)
}

func (w *waste) share(part int64) int64 { return max(w.size-w.written-w.reclaiming, leastSize) / part }

// logBytes returns the size at which a write-ahead log should end.
func (w *waste) logBytes() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.share(logShare)
}

// add counts a commit.
func (w *waste) add(bytes int64, deletes bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if deletes || w.written > 0 {
		w.written += bytes
	}
	if w.written >= w.share(wasteShare) {
		w.due.Raise()
	}
}

func (w *waste) any() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.written > 0
}

// excessive reports whether commits should wait for the reclaimer.
func (w *waste) excessive() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.written+w.reclaiming < 2*w.share(wasteShare) {
		return false
	}
	if w.reclaiming == 0 { // the store may have shrunk since the last commit
		w.due.Raise()
	}
	return true
}

// begin and end enclose a pass of the reclaimer.
func (w *waste) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written, w.reclaiming = 0, w.written
	w.due.Clear()
}

func (w *waste) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reclaiming = 0
}
