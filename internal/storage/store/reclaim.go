package store

import (
	"bytes"
	"context"
	"sync"
	"time"
)

const (
	// reclaimPause is how often the reclaimer looks for work.
	reclaimPause = 2 * time.Second
	// reclaimRest is how many times its own length a pass is followed by rest,
	// which holds reclaiming to a small share of the time whatever the store's size, until waste says that it is due.
	reclaimRest = 20
	// idleLogBytes of write-ahead logs are not worth emptying.
	idleLogBytes = 2 << 20
)

// reclaim returns the space of deleted keys until ctx ends. Left alone, Pebble
// does so only as further writes push the deletes down its levels.
func (s *Store) reclaim(ctx context.Context) {
	ticks := time.Tick(reclaimPause)
	var restUntil time.Time
	wasBusy := false
	for first := true; ; first = false {
		select {
		case <-ticks:
		case <-s.waste.due:
			s.reclaimNow(ctx)
			continue
		case <-s.fault.failed:
			return
		case <-ctx.Done():
			return
		}
		began := time.Now()
		// The first pass also finishes what a Close or a crash interrupted.
		if began.After(restUntil) && s.waste.any() || first && s.holdsDeletes() {
			s.reclaimNow(ctx)
			restUntil = time.Now().Add(reclaimRest * time.Since(began))
		}
		busy := s.busy.Swap(false)
		if wasBusy && !busy {
			s.emptyOldLogs(ctx)
		}
		wasBusy = busy
	}
}

func (s *Store) reclaimNow(ctx context.Context) {
	s.waste.begin()
	s.flush(ctx)
	if err := s.compact(ctx); err != nil && ctx.Err() == nil {
		s.fault.set(err)
	}
	s.waste.end()
	s.progress.Raise()
}

// emptyOldLogs empties the write-ahead logs that Pebble keeps for reuse. They
// make a busy store's syncs cheaper, but each is as large as it ever was.
func (s *Store) emptyOldLogs(ctx context.Context) {
	wal := s.db.Metrics().WAL
	if wal.PhysicalSize+wal.ObsoletePhysicalSize < idleLogBytes {
		return
	}
	s.guard.emptyingLogs.Store(true)
	defer s.guard.emptyingLogs.Store(false)
	// Each flush takes the oldest log into use, and retires the current one.
	for range wal.Files + wal.ObsoleteFiles + 1 {
		if ctx.Err() == nil {
			s.flush(ctx)
		}
	}
}

func (s *Store) holdsDeletes() bool {
	m := s.db.Metrics()
	return m.Keys.TombstoneCount > 0 || !m.Table.InitialStatsCollectionComplete
}

// compact merges the upper levels into the lowest. That copies keys and small
// values only, and only from tables that something above them overlaps.
// Ctx must end only when the store closes.
func (s *Store) compact(ctx context.Context) error {
	if err := ctx.Err(); err != nil || s.fault.cause() != nil {
		return err
	}
	levels, err := s.db.SSTables()
	if err != nil {
		return err
	}
	first := lowerBound(nil)
	last := first
	for _, level := range levels {
		for _, table := range level {
			if bytes.Compare(table.Largest.UserKey, last) > 0 {
				last = table.Largest.UserKey
			}
		}
	}
	// A compaction that the guard holds would keep us waiting until Close.
	waiting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		select {
		case <-s.fault.failed:
		case <-ctx.Done():
		case <-waiting.Done():
			return
		}
		// Pebble panics if it starts a compaction that it had picked and that was then cancelled.
		s.halted.Store(true)
		s.scheduler.Unregister()
		cancel()
	})
	return s.db.Compact(waiting, first, append(last[:len(last):len(last)], 0), false)
}
