// Package storetest provides a disk in memory that can fill up, fail and lose
// power, for tests of code that uses package store:
//
//	disk := storetest.NewDisk()
//	s, err := store.Open("log", store.Options{FS: disk})
//	...
//	after := disk.PowerLoss(seed, 50)
//	s.Close()
//	s, err = store.Open("log", store.Options{FS: after})
package storetest

import (
	"io"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

const capacity = 1 << 40

// Disk is a file system for store.Options. Its methods are safe to call while a store uses it.
type Disk struct {
	vfs.FS
	mem                              *vfs.MemFS
	free                             atomic.Uint64
	failWrites, failSyncs, failReads atomic.Bool
	// nested keeps PowerLoss out of the calls in which MemFS takes its read lock twice, and so could deadlock.
	nested sync.RWMutex
}

// NewDisk returns an empty, healthy disk.
func NewDisk() *Disk { return newDisk(vfs.NewCrashableMem()) }

func newDisk(mem *vfs.MemFS) *Disk {
	d := &Disk{mem: mem}
	d.FS = errorfs.Wrap(mem, errorfs.InjectorFunc(d.inject))
	d.free.Store(capacity)
	return d
}

// PowerLoss returns a healthy disk holding what d would hold if the power failed
// now: all that was synced, and about unsyncedPercent of the other blocks and
// directory entries. Call it before closing the store, which syncs; d goes on
// working. With 0 or 100 the result is exact. In between, seed drives the choice
// but does not fix it, because files are visited in no set order.
func (d *Disk) PowerLoss(seed uint64, unsyncedPercent int) *Disk {
	d.nested.Lock()
	defer d.nested.Unlock()
	return newDisk(d.mem.CrashClone(vfs.CrashCloneCfg{
		UnsyncedDataPercent: unsyncedPercent,
		RNG:                 rand.New(rand.NewPCG(seed, 0)),
	}))
}

// SetFull leaves the disk no space at all, or gives it plenty again. Commits are
// refused with engine.ErrDiskFull, and a write already under way fails the store.
func (d *Disk) SetFull(full bool) {
	if full {
		d.SetFree(0)
	} else {
		d.SetFree(capacity)
	}
}

// NearlyFull is free space with which a store refuses new events, and still commits those it has taken.
const NearlyFull = 96 << 20

// SetFree fixes the free space that the disk reports. Writes fail only at zero.
// With 64 MiB, Room refuses and commits still succeed.
func (d *Disk) SetFree(bytes uint64) { d.free.Store(min(bytes, capacity)) }

// FailWrites makes creating, writing, renaming and removing files fail, or work again.
func (d *Disk) FailWrites(fail bool) { d.failWrites.Store(fail) }

// FailSyncs makes syncs fail, or work again.
func (d *Disk) FailSyncs(fail bool) { d.failSyncs.Store(fail) }

// FailReads makes reading files fail, or work again. What a store has cached stays readable.
func (d *Disk) FailReads(fail bool) { d.failReads.Store(fail) }

// GetDiskUsage implements vfs.FS.
func (d *Disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	free := d.free.Load()
	return vfs.DiskUsage{AvailBytes: free, TotalBytes: capacity, UsedBytes: capacity - free}, nil
}

func (d *Disk) inject(op errorfs.Op) error {
	var broken, full bool
	switch op.Kind {
	case errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpFileWriteAt:
		broken, full = d.failWrites.Load(), d.free.Load() == 0
	case errorfs.OpRename, errorfs.OpReuseForWrite, errorfs.OpRemove:
		broken = d.failWrites.Load()
	case errorfs.OpFileSync, errorfs.OpFileSyncData, errorfs.OpFileSyncTo:
		broken = d.failSyncs.Load()
	case errorfs.OpFileRead, errorfs.OpFileReadAt:
		broken = d.failReads.Load()
	}
	switch {
	case broken:
		return &fs.PathError{Op: "access", Path: op.Path, Err: syscall.EIO}
	case full:
		return &fs.PathError{Op: "write", Path: op.Path, Err: syscall.ENOSPC}
	}
	return nil
}

// ReuseForWrite implements vfs.FS. Left to errorfs, a reused file would never fail.
func (d *Disk) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	d.nested.RLock()
	defer d.nested.RUnlock()
	file, err := d.FS.ReuseForWrite(oldName, name, category)
	if err != nil {
		return nil, err
	}
	return errorfs.WrapFile(file, errorfs.InjectorFunc(d.inject)), nil
}

// Link implements vfs.FS.
func (d *Disk) Link(oldName, name string) error {
	d.nested.RLock()
	defer d.nested.RUnlock()
	return d.FS.Link(oldName, name)
}

// Lock implements vfs.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	d.nested.RLock()
	defer d.nested.RUnlock()
	return d.FS.Lock(name)
}
