package store

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

// TestDamageIsReported harms each file of a store that was killed. The store
// must then give every run as it was written, or say that it is damaged.
func TestDamageIsReported(t *testing.T) {
	const runs, size = 12, 2000
	live := storetest.NewDisk()
	s := open(t, "log", live)
	for i := range runs {
		must(t, s.Commit(appendRun(0, i, size)))
		if i == runs/2 {
			s.flush(t.Context())
		}
	}
	killed := live.PowerLoss(0, 100)
	names, err := killed.List("log")
	must(t, err)

	reported := map[string]int{}
	for _, name := range names {
		path := "log/" + name
		file, err := killed.Open(path)
		must(t, err)
		good, err := io.ReadAll(file)
		must(t, errors.Join(err, file.Close()))

		try := func(what string, at int, bad []byte) {
			t.Helper()
			disk := killed.PowerLoss(0, 100)
			must(t, disk.Remove(path))
			if bad != nil {
				file, err := disk.Create(path, vfs.WriteCategoryUnspecified)
				must(t, err)
				_, err = file.Write(bad)
				must(t, errors.Join(err, file.Close()))
			}
			var got int
			var wrong error
			s, err := Open("log", Options{FS: disk})
			if err == nil {
				for i := range runs {
					var run []byte
					err := s.ReadKey(key('r', 0, i), func(value []byte) { run = bytes.Clone(value) })
					if !errors.Is(err, engine.ErrDamaged) && !bytes.Equal(run, runBytes(i, size)) {
						t.Errorf("%s, %s at %d: ReadKey gave %d bytes of run %d (error: %v)", name, what, at, len(run), i, err)
					}
				}
				got, wrong, err = readLog(s, size)
				_ = s.Close()
			}
			if errors.Is(err, engine.ErrDamaged) {
				reported[strings.Trim(name, "0123456789-")]++
			} else if err != nil || wrong != nil || got != runs {
				t.Errorf("%s, %s at %d of %d: read %d runs (wrong: %v, error: %v)", name, what, at, len(good), got, wrong, err)
			}
		}
		try("removed", 0, nil)
		try("cut", len(good)/2, append([]byte{}, good[:len(good)/2]...))
		for at := range good {
			// Headers and footers get the closest look.
			if at%(len(good)/24+1) == 0 || (at < 20 || at >= len(good)-70) && at%3 == 0 {
				bad := append([]byte{}, good...)
				bad[at] ^= 1 << (at % 8)
				try("flipped", at, bad)
			}
		}
	}
	for _, kind := range []string{".sst", ".blob", ".log", "MANIFEST"} {
		if reported[kind] < 20 {
			t.Errorf("damage to %s was reported only %d times", kind, reported[kind])
		}
	}
}
