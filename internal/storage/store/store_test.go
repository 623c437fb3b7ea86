package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFormatIsPinned(t *testing.T) {
	if got := open(t, "log", storetest.NewDisk()).db.FormatMajorVersion(); got != 24 {
		t.Fatalf("Pebble's format is %d; changing it needs a new format of the data directory", got)
	}
}

func TestAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	someKey := func() []byte { return []byte("abcdefgh"[rng.IntN(6):][:rng.IntN(3)]) }
	disk, model := storetest.NewDisk(), map[string]string{}
	s := open(t, "log", disk)
	for step := range 600 {
		var writes []engine.Write
		for range rng.IntN(5) {
			w := engine.Write{Key: append(someKey(), 'a')}
			switch rng.IntN(5) {
			case 0:
				w.Delete = true
				delete(model, string(w.Key))
			case 1:
				w.Delete, w.Key, w.End = true, someKey(), append(someKey(), 'a')
				maps.DeleteFunc(model, func(k, _ string) bool { return k >= string(w.Key) && k < string(w.End) })
			default:
				w.Value = runBytes(step, rng.IntN(3)*1000)
				model[string(w.Key)] = string(w.Value)
			}
			writes = append(writes, w)
		}
		must(t, s.Commit(writes))
		switch rng.IntN(40) {
		case 0:
			disk = disk.PowerLoss(uint64(step), 50)
			fallthrough
		case 1:
			must(t, s.Close())
			s = open(t, "log", disk)
		case 2:
			s.flush(t.Context())
			must(t, s.compact(t.Context()))
		}
		start, end := someKey(), append(someKey(), 'a')
		read := map[string]string{}
		must(t, s.ReadKey(end, func(v []byte) { read[string(end)] = string(v) }))
		if want, ok := model[string(end)]; ok != (len(read) == 1) || read[string(end)] != want {
			t.Fatalf("step %d: %q has %.5q, want %.5q", step, end, read, want)
		}
		var got, want []string
		for _, k := range slices.Sorted(maps.Keys(model)) {
			if k >= string(start) && k < string(end) && len(want) < 5 {
				want = append(want, k+"="+model[k])
			}
		}
		must(t, s.Scan(start, end, func(k, v []byte) bool {
			got = append(got, string(k)+"="+string(v))
			return len(got) < 5
		}))
		if !slices.Equal(got, want) {
			t.Fatalf("step %d: from %q to %q got %.5q, want %.5q", step, start, end, got, want)
		}
	}
}

func TestEmptyKeyIsRefused(t *testing.T) {
	s := open(t, "log", storetest.NewDisk())
	for _, w := range []engine.Write{{Value: []byte("x")}, {Delete: true}} {
		if s.Commit(append(appendRun(0, 0, 10), w)) == nil {
			t.Errorf("committed %v", w)
		}
	}
	wantRuns(t, s, 10, 0, 0)
	must(t, s.Room())
}

func TestUseRacingWithClose(t *testing.T) {
	for range 10 {
		s := open(t, "log", storetest.NewDisk())
		must(t, s.Commit(appendRun(0, 0, 2000)))
		var started, ended sync.WaitGroup
		for _, use := range []func() error{
			s.Room,
			func() error { _, err := s.DiskUsage(); return err },
			func() error { return s.Commit(append(appendRun(1, 0, 2000), trim(1, 0, 1)...)) },
			func() error { return s.Scan(nil, nil, func(_, _ []byte) bool { return s.Room() == nil }) },
		} {
			started.Add(1)
			ended.Go(func() {
				err := use()
				started.Done()
				for err == nil {
					err = use()
				}
				if !errors.Is(err, ErrClosed) {
					t.Error(err)
				}
			})
		}
		started.Wait()
		ended.Go(func() { _ = s.Close() })
		must(t, s.Close())
		ended.Wait()
	}
}

func TestVisitorsPanicIsItsOwn(t *testing.T) {
	s := open(t, "log", storetest.NewDisk())
	must(t, s.Commit(appendRun(0, 0, 10)))
	defer func() {
		if r := recover(); r != "mine" {
			t.Errorf("recovered %v", r)
		}
		must(t, s.Close())
	}()
	_ = s.Scan(nil, nil, func(_, _ []byte) bool { panic("mine") })
}

func TestSpaceReturnsWithoutFurtherWrites(t *testing.T) {
	for _, c := range []struct {
		size   int
		reopen bool
	}{{128 << 10, false}, {128 << 10, true}, {200, false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s := open(t, dir, nil)
			// Topic 0 stays, and has a run in every file that topic 1 fills.
			const commits = 24
			perCommit := 1 << 20 / c.size
			for i := range commits {
				writes := appendRun(0, i, c.size/8)
				for j := range perCommit {
					writes = append(writes, appendRun(1, i*perCommit+j, c.size)[0])
				}
				must(t, s.Commit(writes))
			}
			usage := func() int64 {
				bytes, err := s.DiskUsage()
				must(t, err)
				return bytes >> 20
			}
			if usage() < commits-1 {
				t.Fatalf("%d MiB were written and %d are used", commits, usage())
			}
			must(t, s.Commit(trim(1, 0, commits*perCommit)))
			if c.reopen {
				must(t, s.Close())
				s = open(t, dir, nil)
			}
			defer func() { t.Log(usage(), "MiB are left") }()
			eventually(t, "the space returns", func() bool { return usage() < 3 })
			wantRuns(t, s, c.size/8, commits, commits)
		})
	}
}
