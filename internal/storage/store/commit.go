package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hearsay/hearsay/engine"
)

// maxCommitBytes is far above real use, and below the size at which Pebble panics.
const maxCommitBytes = 1 << 30

// Commit implements engine.Store. It waits while flushes, compactions or reclaiming are far behind.
// It refuses an empty key, except as the start of a range.
//
// Range deletes are cheapest when they do not overlap: delete from the old floor
// to the new one, not from the start of the log.
func (s *Store) Commit(writes []engine.Write) error {
	if !s.users.Enter() {
		return ErrClosed
	}
	defer s.users.Leave()
	s.commitMu.Lock()
	defer s.commitMu.Unlock()

	s.awaitBacklog()
	if err := s.fault.err(); err != nil || len(writes) == 0 {
		return err
	}
	if slices.ContainsFunc(writes, func(w engine.Write) bool { return len(w.Key) == 0 && (!w.Delete || w.End == nil) }) {
		return errors.New("a commit has an empty key; give each key at least one byte")
	}
	size, deletes := measure(writes)
	if size > maxCommitBytes {
		return fmt.Errorf("a commit of %d MiB is over the limit of %d MiB; split it", size>>20, maxCommitBytes>>20)
	}
	if err := s.checkSpace(size, deletes); err != nil {
		return err
	}
	s.makeRoom(size)
	if err := s.apply(writes, int(size)); err != nil {
		s.fault.set(err)
	}
	// The guard hides the disk's errors from Pebble, so only the fault knows
	// whether the commit is durable.
	if err := s.fault.err(); err != nil {
		return err
	}
	s.unflushed.Store(true)
	s.busy.Store(true)
	s.waste.add(size, deletes)
	s.logged.Add(size)
	if s.rangeDeletes >= maxRangeDeletes {
		s.startFlush()
	}
	return nil
}

// makeRoom ends the memtable if size more bytes would overfill it or its write-ahead log. It first waits for the one
// before to be written out. Left alone, Pebble would start a third, and keep the memory and the log of each for good.
func (s *Store) makeRoom(size int64) {
	if logged := s.logged.Load(); logged == 0 || logged+size <= min(s.waste.logBytes(), s.memtable*7/8) {
		return
	}
	if s.flushed != nil {
		select {
		case <-s.flushed:
		case <-s.fault.failed:
		}
	}
	s.flushed = s.startFlush()
}

// measure returns the most bytes that writes take in a batch, and whether any deletes.
func measure(writes []engine.Write) (size int64, deletes bool) {
	const framing = 12 // of the batch, and at most of each write
	size = framing
	for _, w := range writes {
		size += framing + int64(len(w.Key)) + int64(len(w.Value)) + int64(len(w.End))
		deletes = deletes || w.Delete
	}
	return size, deletes
}

func (s *Store) apply(writes []engine.Write, size int) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	batch := s.db.NewBatchWithSize(size)
	for _, w := range writes {
		switch {
		case !w.Delete:
			err = batch.Set(w.Key, w.Value, nil)
		case w.End == nil:
			err = batch.Delete(w.Key, nil)
		case bytes.Compare(lowerBound(w.Key), w.End) < 0:
			err = batch.DeleteRange(lowerBound(w.Key), w.End, nil)
			s.rangeDeletes++
		}
		if err != nil {
			return err
		}
	}
	if err := batch.Commit(pebble.Sync); err != nil {
		return err
	}
	return batch.Close()
}

// awaitBacklog stands in for Pebble's write stall, which would never end once
// flushes or compactions keep failing. It also waits for the reclaimer, if that is far behind.
// Pebble's backlog grows only when a memtable is started, and only then is it worth asking for its metrics.
func (s *Store) awaitBacklog() {
	rotated := s.rotated.Swap(false)
	if rotated {
		s.rangeDeletes = 0
	} else if !s.waste.excessive() {
		return
	}
	for s.fault.cause() == nil && !s.halted.Load() {
		m := s.db.Metrics()
		s.waste.measure(m)
		flushing := int64(m.MemTable.Size) > maxMemtables*s.memtable
		reclaiming := s.waste.excessive() && s.users.Context().Err() == nil
		if !flushing && !reclaiming && m.Levels[0].Sublevels <= maxSublevels {
			return
		}
		select {
		case <-s.progress:
		case <-s.fault.failed:
		case <-time.After(50 * time.Millisecond): // an event can precede its effect on the metrics
		}
	}
}

// startFlush starts to write out the memtable. The channel closes when that is
// done, and never if the store fails.
func (s *Store) startFlush() <-chan struct{} {
	if s.fault.cause() != nil {
		return nil
	}
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		s.fault.set(err)
	}
	return flushed
}

// flush writes out the memtable, unless the store fails or ctx ends first.
func (s *Store) flush(ctx context.Context) {
	select {
	case <-s.startFlush():
	case <-s.fault.failed:
	case <-ctx.Done():
	}
}
