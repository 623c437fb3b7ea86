package store

import (
	"context"
	"testing"

	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

// Pebble has picked the cancelled compaction already, and would panic on starting it.
func TestNoCompactionStartsAfterOneIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := open(t, "log", storetest.NewDisk())
	// One table in level 0, over one in the lowest, is too little for Pebble to compact unasked.
	must(t, s.Commit(appendRun(0, 0, 2000)))
	s.flush(ctx)
	must(t, s.compact(ctx))
	must(t, s.Commit(appendRun(0, 0, 2000)))
	s.flush(ctx)
	var release func()
	eventually(t, "the test has the only turn to compact", func() bool {
		granted, turn := s.scheduler.TrySchedule()
		if granted {
			release = turn.Done
		}
		return granted
	})
	ended := make(chan error)
	go func() { ended <- s.compact(ctx) }()
	eventually(t, "the compaction waits for its turn", func() bool {
		waiting, _ := s.db.GetWaitingCompaction()
		return waiting
	})
	cancel()
	wantIs(t, <-ended, context.Canceled)
	release()
	if granted, turn := s.scheduler.TrySchedule(); granted {
		turn.Done()
		t.Error("the scheduler still starts compactions")
	}
	must(t, s.Close())
}
