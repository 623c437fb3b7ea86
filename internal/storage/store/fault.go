package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"runtime"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// fault remembers the first failure, after which the store takes no commits.
type fault struct {
	path   string
	log    *slog.Logger
	once   sync.Once
	first  error
	failed chan struct{} // closed once first is set
}

func newFault(path string, log *slog.Logger) *fault {
	return &fault{path: path, log: log, failed: make(chan struct{})}
}

func (f *fault) set(cause error) {
	f.once.Do(func() {
		f.first = cause
		close(f.failed)
		f.log.Error("the store takes no more commits", "error", f.err().Error())
	})
}

// cause returns the first failure as it came, or nil.
func (f *fault) cause() error {
	select {
	case <-f.failed:
		return f.first
	default:
		return nil
	}
}

// err returns the first failure as callers see it, or nil. It never wraps
// engine.ErrDiskFull, which promises that a later commit may succeed.
func (f *fault) err() error {
	switch cause := f.cause(); {
	case cause == nil:
		return nil
	case isFull(cause):
		return fmt.Errorf("%w: the disk of %q filled up (%w); free some space, then restart the node", engine.ErrStoreFailed, f.path, cause)
	case errors.Is(cause, syscall.EMFILE):
		return fmt.Errorf("%w: %w; %s", engine.ErrStoreFailed, cause, openfiles.Remedy)
	case pebble.IsCorruptionError(cause):
		return fmt.Errorf("%w: %w", engine.ErrStoreFailed, damaged(f.path, cause))
	default:
		return fmt.Errorf("%w: %w; check the disk that holds %q, then restart the node", engine.ErrStoreFailed, cause, f.path)
	}
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%w: %w; check the disk, then restore %q from a backup, or start with a new data directory and let peers supply the events", engine.ErrDamaged, cause, path)
}

func cannotOpen(path string, cause error) error {
	switch {
	case isFull(cause):
		return fmt.Errorf("%w: cannot open the store in %q (%w); free some space", engine.ErrDiskFull, path, cause)
	case isDamage(cause):
		return damaged(path, cause)
	default:
		return fmt.Errorf("cannot open the store in %q: %w; check the disk, and that you may write there", path, cause)
	}
}

func cannotRead(path string, cause error) error {
	if isDamage(cause) {
		return damaged(path, cause)
	}
	return fmt.Errorf("cannot read the store in %q: %w; check the disk and the limit on open files", path, cause)
}

// isDamage tells wrong or missing bytes from a system call that failed. Pebble
// marks only some of its complaints about a file's contents as corruption.
func isDamage(err error) bool {
	var errno syscall.Errno
	return errors.Is(err, fs.ErrNotExist) || !errors.As(err, &errno)
}

func isFull(err error) bool {
	const handleDiskFull, diskFull = syscall.Errno(39), syscall.Errno(112)
	if runtime.GOOS == "windows" && (errors.Is(err, handleDiskFull) || errors.Is(err, diskFull)) {
		return true
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
