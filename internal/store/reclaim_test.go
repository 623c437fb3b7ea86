package store

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hearsay/hearsay/internal/store/storetest"
)

// Pebble may have picked the cancelled compaction already, and would panic on starting it.
func TestNoCompactionStartsAfterOneIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var holding atomic.Bool
	release := make(chan struct{})
	s := open(t, "log", errorfs.Wrap(storetest.NewDisk(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") && holding.CompareAndSwap(true, false) {
			cancel()
			<-release
		}
		return nil
	})))
	for range 2 { // tables that overlap must be rewritten
		must(t, s.Commit(appendRun(0, 0, 2000)))
		s.flush(ctx)
	}
	holding.Store(true)
	err := s.compact(ctx)
	close(release)
	wantIs(t, err, context.Canceled)
	eventually(t, "the compaction has ended", func() bool { return s.db.Metrics().Compact.NumInProgress == 0 })
	if granted, handle := s.scheduler.TrySchedule(); granted {
		handle.Done()
		t.Error("the scheduler still starts compactions")
	}
	must(t, s.Close())
}
