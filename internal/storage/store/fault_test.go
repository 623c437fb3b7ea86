package store

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got %v, want %v", err, target)
	}
}

func TestFullDiskRefusesEarlyAndRecovers(t *testing.T) {
	disk := storetest.NewDisk()
	s := open(t, "log", disk)
	must(t, s.Room())
	disk.SetFree(storetest.NearlyFull)
	eventually(t, "Room refuses", func() bool { return errors.Is(s.Room(), engine.ErrDiskFull) })
	must(t, s.Commit(appendRun(0, 0, 2000)))
	disk.SetFree(8 << 20)
	must(t, s.Commit(trim(1, 0, 1)))
	wantIs(t, s.Commit(appendRun(0, 1, 2000)), engine.ErrDiskFull)
	disk.SetFull(true)
	wantIs(t, s.Commit(trim(0, 0, 1)), engine.ErrDiskFull)
	wantRuns(t, s, 2000, 1, 1)
	disk.SetFull(false)
	must(t, s.Commit(appendRun(0, 1, 2000)))
	must(t, s.Room())

	disk = disk.PowerLoss(0, 0)
	disk.SetFull(true)
	_, err := Open("log", Options{FS: disk})
	wantIs(t, err, engine.ErrDiskFull)
	disk.SetFull(false)
	wantRuns(t, open(t, "log", disk), 2000, 2, 2)
}

func TestFailureLastsUntilReopened(t *testing.T) {
	for _, fail := range []func(*storetest.Disk, bool){(*storetest.Disk).FailWrites, (*storetest.Disk).FailSyncs} {
		disk := storetest.NewDisk()
		s := open(t, "log", disk)
		for i := range 4 {
			must(t, s.Commit(appendRun(0, i, 2000)))
			s.flush(t.Context())
		}
		fail(disk, true)
		wantIs(t, s.Commit(appendRun(0, 4, 2000)), engine.ErrStoreFailed)
		fail(disk, false)
		wantIs(t, s.Commit(appendRun(0, 5, 2000)), engine.ErrStoreFailed)
		wantIs(t, s.Room(), engine.ErrStoreFailed)
		wantRuns(t, s, 2000, 4, 5)
		must(t, s.Close())
		wantRuns(t, open(t, "log", disk), 2000, 4, 5)
	}
}

func TestFailedReadIsNotDamage(t *testing.T) {
	disk := storetest.NewDisk()
	s := open(t, "log", disk)
	must(t, s.Commit(appendRun(0, 0, 2000)))
	s.flush(t.Context())
	disk.FailReads(true)
	if _, _, err := readLog(s, 2000); !errors.Is(err, syscall.EIO) || errors.Is(err, engine.ErrDamaged) {
		t.Fatal(err)
	}
	disk.FailReads(false)
	wantRuns(t, s, 2000, 1, 1)
}

// life takes a store through creation, flushes, a compaction, Close and a second
// Open, and counts the commits that succeed.
func life(t *testing.T, disk *errorfs.FS, committed *atomic.Int64) {
	t.Helper()
	for range 2 {
		s, err := Open("log", Options{FS: disk})
		if errors.Is(err, engine.ErrDamaged) {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		for i := 0; i < 3 && err == nil; i++ {
			err = s.Commit(append(appendRun(0, int(committed.Load()), 2000), trim(1, 0, 1)...))
			if err == nil {
				committed.Add(1)
			}
			if i < 2 {
				s.flush(t.Context())
			}
		}
		if err != nil {
			wantIs(t, err, engine.ErrStoreFailed)
		}
		_ = s.compact(t.Context())
		wantRuns(t, s, 2000, int(committed.Load()), int(committed.Load())+1)
		_ = s.Close()
	}
}

// TestEveryWriteMayFail fails each change to the disk in turn. The disk works
// again at once, so that anything written after the failure would show.
func TestEveryWriteMayFail(t *testing.T) {
	for n, reached := int64(1), true; reached; n++ {
		var ops, committed atomic.Int64
		disk := storetest.NewDisk()
		life(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && ops.Add(1) == n {
				return syscall.ENOSPC
			}
			return nil
		})), &committed)
		reached = ops.Load() >= n
		if !reached && (committed.Load() != 6 || n < 100) {
			t.Fatalf("with no fault, %d commits took %d writes", committed.Load(), ops.Load())
		}
		for _, after := range []*storetest.Disk{disk.PowerLoss(0, 0), disk} {
			s := open(t, "log", after)
			wantRuns(t, s, 2000, int(committed.Load()), int(committed.Load())+1)
			must(t, s.Close())
		}
	}
}

func TestPowerMayFailAtEveryWrite(t *testing.T) {
	var committed atomic.Int64
	type loss struct {
		disk      *storetest.Disk
		committed int
	}
	losses := make(chan loss, 2000)
	disk := storetest.NewDisk()
	life(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			for _, percent := range []int{0, 50} {
				before := int(committed.Load())
				losses <- loss{disk.PowerLoss(uint64(len(losses)), percent), before}
			}
		}
		return nil
	})), &committed)
	close(losses)
	if len(losses) < 200 {
		t.Fatalf("only %d power losses", len(losses))
	}
	for l := range losses {
		s := open(t, "log", l.disk)
		wantRuns(t, s, 2000, l.committed, 6)
		must(t, s.Close())
	}
}

func TestFailingFlushesDoNotStallCommits(t *testing.T) {
	for _, suffix := range []string{".sst", ".blob"} {
		t.Run(suffix, func(t *testing.T) {
			s := open(t, "log", errorfs.Wrap(storetest.NewDisk(), errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, suffix) {
					return syscall.ENOSPC
				}
				return nil
			})))
			var err error
			committed := 0
			for ; committed < 20; committed++ {
				err = s.Commit(appendRun(0, committed, 3<<20))
				if err != nil {
					break
				}
			}
			wantIs(t, err, engine.ErrStoreFailed)
			if errors.Is(err, engine.ErrDiskFull) || !strings.Contains(err.Error(), "free some space") {
				t.Error(err)
			}
			wantRuns(t, s, 3<<20, committed, committed+1)
			must(t, s.Close())
		})
	}
}
