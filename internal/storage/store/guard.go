package store

import (
	"errors"
	"hash/crc32"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var errClosing = errors.New("the store is closing")

// guard is the file system that Pebble sees. Pebble answers a failed write to its
// log, manifest or directory by ending the program, in places with a double
// unlock that no recover can catch. So the guard records the error as the store's
// fault and reports success. From then on it changes nothing on the disk, where
// the files stay as a crash would have left them.
//
// Tables and blob files are read back, so a false success would spoil reads, and
// an error while finishing a blob file makes Pebble panic. The guard holds their
// writers until Close instead, and reads go on using what they were to replace.
type guard struct {
	vfs.FS
	fault   *fault
	witness *witness
	// opening is set during pebble.Open, which waits for a flush. No writer is
	// held then, and Open discards the result.
	opening atomic.Bool
	// emptyingLogs replaces a log that is to be reused with an empty one.
	emptyingLogs atomic.Bool
	// closing is closed once nobody reads any more.
	closing chan struct{}
}

func newGuard(disk vfs.FS, fault *fault) *guard {
	g := &guard{FS: disk, fault: fault, closing: make(chan struct{})}
	g.opening.Store(true)
	return g
}

// change runs op unless the store has failed, and returns the store's fault.
func (g *guard) change(op func() error) error {
	if g.fault.cause() == nil {
		if err := op(); err != nil {
			g.fault.set(err)
		}
	}
	return g.fault.cause()
}

func (g *guard) isClosing() bool {
	select {
	case <-g.closing:
		return true
	default:
		return false
	}
}

func (g *guard) Unwrap() vfs.FS { return g.FS }

func (g *guard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.create(name, func() (vfs.File, error) { return g.FS.Create(name, category) })
}

func (g *guard) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.create(name, func() (vfs.File, error) {
		if !g.emptyingLogs.Load() {
			return g.FS.ReuseForWrite(oldName, name, category)
		}
		if err := g.FS.Remove(oldName); err != nil {
			return nil, err
		}
		return g.FS.Create(name, category)
	})
}

func (g *guard) create(name string, open func() (vfs.File, error)) (vfs.File, error) {
	base := g.PathBase(name)
	f := &guardedFile{guard: g, mark: mark{name: base}}
	f.table = strings.HasSuffix(base, ".sst") || strings.HasSuffix(base, ".blob")
	if f.table && g.isClosing() {
		return nil, errClosing // cuts a long compaction short
	}
	err := g.change(func() error {
		if err := g.witness.forget(base); err != nil {
			return err
		}
		// A marker names the manifest in use. Pebble syncs the directory once for
		// both, so a power loss could keep the marker and lose the manifest.
		if strings.HasPrefix(base, "marker.") {
			if err := syncDir(g.FS, g.PathDir(name)); err != nil {
				return err
			}
		}
		file, err := open()
		if err == nil {
			f.File = file
		}
		return err
	})
	if f.File != nil {
		if slotOf(base) == logSlot {
			info, _ := f.Stat() // a failure is the store's fault
			f.zeroer = &zeroer{length: info.Size()}
		}
		return f, nil
	}
	if f.table && !g.opening.Load() {
		<-g.closing
		return nil, err
	}
	f.File, err = placeholder()
	return f, err
}

func syncDir(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// placeholder stands in for a file that could not be created. Nothing is written to it.
func placeholder() (vfs.File, error) {
	return vfs.NewMem().Create("placeholder", vfs.WriteCategoryUnspecified)
}

func (g *guard) OpenDir(name string) (vfs.File, error) {
	dir, err := g.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &guardedFile{File: dir, guard: g}, nil
}

func (g *guard) Rename(oldName, name string) error {
	_ = g.change(func() error { return g.FS.Rename(oldName, name) })
	return nil
}

// Remove keeps every file after a fault: the record that made it obsolete may
// not have reached the disk. Pebble copes with an error here.
func (g *guard) Remove(name string) error {
	if g.change(func() error { return g.witness.forget(g.PathBase(name)) }) != nil {
		return nil //nolint:nilerr // see guard
	}
	return g.FS.Remove(name)
}

// guardedFile is a file that Pebble writes from start to end, or a directory that it syncs.
type guardedFile struct {
	vfs.File
	guard *guard
	table bool
	mark  mark // what has been written, if the witness follows this file
	// zeroer is nil unless it is a write-ahead log.
	zeroer *zeroer
}

func (f *guardedFile) change(op func() error) {
	if f.guard.change(op) != nil {
		f.blockUntilClose()
	}
}

// blockUntilClose keeps the writer of a table from learning of a fault while anyone reads.
func (f *guardedFile) blockUntilClose() {
	if f.table && !f.guard.opening.Load() {
		<-f.guard.closing
	}
}

func (f *guardedFile) Write(p []byte) (int, error) {
	if slotOf(f.mark.name) != noSlot {
		f.mark.size += int64(len(p))
		f.mark.sum = crc32.Update(f.mark.sum, crc32.IEEETable, p)
	}
	f.change(func() error { _, err := f.File.Write(p); return err })
	return len(p), nil
}

func (f *guardedFile) Sync() error     { return f.sync(f.File.Sync) }
func (f *guardedFile) SyncData() error { return f.sync(f.File.SyncData) }

func (f *guardedFile) sync(op func() error) error {
	f.change(func() error {
		if f.zeroer != nil {
			if err := f.zeroer.beforeSync(f.File, f.mark.size); err != nil {
				return err
			}
		}
		if err := op(); err != nil {
			return err
		}
		return f.guard.witness.note(f.mark)
	})
	return nil
}

func (f *guardedFile) SyncTo(length int64) (full bool, _ error) {
	f.change(func() (err error) { full, err = f.File.SyncTo(length); return err })
	return full, nil
}

// Preallocate does nothing. A zeroer saves more, and an idle
// store would take megabytes that DiskUsage does not see.
func (f *guardedFile) Preallocate(_, _ int64) error { return nil }

func (f *guardedFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	if err == nil {
		return info, nil
	}
	f.guard.fault.set(err)
	empty, err := placeholder()
	if err != nil {
		return nil, err
	}
	return empty.Stat()
}

func (f *guardedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.guard.fault.set(err)
		f.blockUntilClose()
	}
	return nil
}
