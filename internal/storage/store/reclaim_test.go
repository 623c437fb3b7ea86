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

func TestALogAtItsLimitKeepsTheFilesNearIt(t *testing.T) {
	const runSize, kept = 256 << 10, 320 // 80 MiB
	s := open(t, "log", storetest.NewDisk())
	var peak int64
	for position := range 3 * kept {
		writes := appendRun(0, position, runSize)
		if position >= kept {
			writes = append(writes, trim(0, position-kept, position-kept+1)...)
		}
		must(t, s.Commit(writes))
		used, err := s.DiskUsage()
		must(t, err)
		peak = max(peak, used)
	}
	if ratio := float64(peak) / (kept * runSize); ratio < 1 || ratio > 1.5 {
		t.Errorf("the files peaked at %.2f times the log", ratio)
	}
}
