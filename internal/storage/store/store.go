// Package store keeps a node's logs on disk. It implements engine.Store and is
// the only user of Pebble.
//
// It is tuned for append-only logs that are trimmed from the front. Large values
// are written to blob files, which compactions seldom copy. The space of deleted
// keys returns in the background, also when nothing more is written.
//
// # A full or failing disk
//
// Room warns well before the disk is full, and Commit refuses what would not fit
// with engine.ErrDiskFull. When a write or a sync fails all the same, the store
// stops changing its files, which leaves them as a crash would. That commit and
// all later ones return engine.ErrStoreFailed, reads go on, Close returns, and the
// next Open recovers every commit that succeeded. The commit that failed may be
// seen, before or after that Open, but only whole. Likewise a Scan may see a
// commit that is still being synced.
//
// # Damage
//
// Tables and blob files are checked as they are read, so Scan reports their
// damage. The write-ahead log and the manifest are checked by Open. Both return
// engine.ErrDamaged. Damage or a failed read in background work also ends commits.
//
// # What it cannot survive or detect
//
//   - A system call that never returns, as on a dead network mount, hangs Commit and Close.
//   - A disk that acknowledges a sync and then loses the data loses commits.
//   - After a power loss, damage to the commits of the last half minute or so can
//     pass for a write that was cut short; they are then dropped unreported.
//   - Damage to bytes that nobody reads stays unnoticed: nothing scrubs the files.
//   - Checksums stop accidents, not forgery, nor a whole directory put back from a backup.
//   - A bug that makes Pebble panic on a goroutine of its own ends the program.
//   - Open has to write, so it fails on a disk with no space at all.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/process/task"
)

// ErrClosed is returned by any use of a Store after Close. It wraps engine.ErrStoreFailed.
var ErrClosed = fmt.Errorf("%w: it was closed; open it again", engine.ErrStoreFailed)

// Options configure a Store. The zero value is ready to use.
type Options struct {
	// Log receives failures, and Pebble's routine messages at debug level. Nil discards them.
	Log *slog.Logger
	// Memory sizes the write buffers and the cache.
	Memory memory.Budget
	// FS replaces the real disk in tests. See package storetest.
	FS vfs.FS
}

// Store is an engine.Store in a directory.
type Store struct {
	path  string
	log   *slog.Logger
	disk  vfs.FS
	fault *fault
	guard *guard
	lock  *pebble.Lock
	db    *pebble.DB
	// memtable is the size at which a memtable is full.
	memtable int64

	space atomic.Pointer[spaceReading]

	scheduler pebble.CompactionScheduler
	halted    atomic.Bool // the scheduler starts no more compactions

	commitMu     sync.Mutex
	rangeDeletes int             // since the memtable was started
	rotated      atomic.Bool     // a memtable was started since the backlog was last checked
	progress     task.Signal     // a flush or a compaction ended
	unflushed    atomic.Bool     // something was committed since Open
	busy         atomic.Bool     // something was committed since the reclaimer last looked
	flushed      <-chan struct{} // closed when the memtable that makeRoom last ended is written out
	logged       atomic.Int64    // bytes committed since the memtable was started
	waste        waste

	// users are the calls under way, and the reclaimer. A read lock would deadlock
	// a visitor that calls the store while Close waits.
	users     *task.Group
	closeOnce func() error
}

var _ engine.Store = (*Store)(nil)

// Open opens the store in the directory path, and creates it if there is none.
func Open(path string, opts Options) (*Store, error) {
	s := &Store{path: path, disk: cmp.Or(opts.FS, vfs.Default), progress: task.NewSignal(), users: task.NewGroup()}
	s.memtable, s.waste.due = opts.Memory.Memtable(), task.NewSignal()
	s.log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	s.fault = newFault(path, s.log)
	s.guard = newGuard(s.disk, s.fault)
	if err := s.open(); err != nil {
		_ = s.release() // the first error is the one that explains
		return nil, err
	}
	s.waste.measure(s.db.Metrics())
	s.closeOnce = sync.OnceValue(s.close)
	s.users.Go(func() { s.reclaim(s.users.Context()) })
	return s, nil
}

func (s *Store) open() (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = damaged(s.path, fmt.Errorf("%v", r))
		}
	}()
	if err := s.disk.MkdirAll(s.path, 0o700); err != nil {
		return cannotOpen(s.path, err)
	}
	s.lock, err = pebble.LockDirectory(s.path, s.disk)
	if err != nil {
		if isFull(err) {
			return cannotOpen(s.path, err)
		}
		return fmt.Errorf("cannot lock the store in %q: %w; stop any node that uses it, and check that you may write there", s.path, err)
	}
	s.guard.witness, err = openWitness(s.disk, s.path)
	if err != nil {
		return cannotOpen(s.path, err)
	}
	s.db, err = pebble.Open(s.path, s.pebbleOptions())
	s.guard.opening.Store(false)
	if cause := s.fault.cause(); cause != nil {
		err = cause
	}
	if err != nil {
		return cannotOpen(s.path, err)
	}
	return nil
}

// Close waits for the calls under way, so a visitor must not call it, and closes
// the files. Later calls return what the first did. A failure that Commit would
// report is not repeated here.
func (s *Store) Close() error { return s.closeOnce() }

func (s *Store) close() error {
	s.users.Stop()
	s.users.Wait()
	if s.unflushed.Load() {
		s.flush(context.Background()) // leaves the next Open nothing to replay
	}
	if err := s.release(); err != nil {
		return fmt.Errorf("closing the store in %q: %w; what was committed is safe, but check the disk", s.path, err)
	}
	return nil
}

// release closes whatever open got as far as opening.
func (s *Store) release() (err error) {
	close(s.guard.closing)
	if s.db != nil {
		err = s.db.Close()
	}
	if s.guard.witness != nil {
		werr := s.guard.witness.close()
		if s.fault.cause() == nil {
			err = errors.Join(err, werr)
		}
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

// Exists reports whether a store has left anything in dir.
func Exists(dir string, options Options) bool {
	names, _ := cmp.Or(options.FS, vfs.Default).List(dir) // Open reports the error
	return len(names) > 0
}
