// Package datadir owns a node's data directory:
//
//	FORMAT   the version of this layout and of all that is stored in it
//	LOCK     locked while a node uses the directory
//	keys/    private keys, a text file each
//	log/     the store
//	run/     the control socket
//
// Other small private files lie beside FORMAT. One node at a time has the
// directory. A file is replaced whole or not at all, and is on the disk when the
// call returns. All of it is for the owner alone; on Windows that rests on the
// access list that the directory inherits, which is private under %LocalAppData%.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// Errors that this package wraps.
var (
	// ErrLocked means that another node has the directory.
	ErrLocked = errors.New("another node is using the data directory")
	// ErrNoNode means that no node is running on the directory.
	ErrNoNode = errors.New("no node is running")
)

const (
	lockName = "LOCK"
	keysName = "keys"
	logName  = "log"
	runName  = "run"
)

// Dir is an open data directory. Its methods may be called at the same time.
type Dir struct {
	path string

	mu       sync.Mutex
	lock     *flock.Flock // nil once closed
	listener *listener
}

// Open takes the data directory at path, and creates it if it is missing or
// empty. A directory that is not Hearsay's, or is of a newer format, is left untouched.
func Open(path string) (*Dir, error) {
	path, err := absolute(path)
	if err != nil {
		return nil, err
	}
	if err := makeDir(path); err != nil {
		return nil, unusable(path, err)
	}
	// Look before locking, because locking creates a file.
	if _, err := inspect(path); err != nil {
		return nil, err
	}
	// The lock belongs to the open file and not to the process, so it also keeps
	// out this process, however it spells the path.
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unusable(path, err)
	} else if !locked {
		return nil, fmt.Errorf("%w %q; stop that node, or give this one its own directory with --dir", ErrLocked, path)
	}
	d := &Dir{path: path, lock: lock}
	if err := d.prepare(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// prepare completes the layout. FORMAT comes first, so a crash leaves either a
// directory that counts as empty or one that is known to be ours.
func (d *Dir) prepare() error {
	version, err := inspect(d.path)
	if err != nil {
		return err
	}
	if version < formatVersion { // format 2 only adds to format 1, so nothing here needs rewriting
		if err := writeAtomically(filepath.Join(d.path, formatName), formatText()); err != nil {
			return err
		}
	}
	// Each is private in itself, since the user may have made the directory above.
	for _, name := range []string{keysName, logName, runName} {
		path := filepath.Join(d.path, name)
		if err := makeDir(path); err != nil {
			return unusable(d.path, err)
		}
		if err := tighten(path); err != nil {
			return err
		}
	}
	// A crash may have come between an earlier change and its sync.
	for _, path := range []string{d.path, filepath.Join(d.path, keysName)} {
		if err := syncDir(path); err != nil {
			return unusable(d.path, err)
		}
	}
	return nil
}

// Path returns the directory's absolute path.
func (d *Dir) Path() string { return d.path }

// LogPath returns the directory for the store.
func (d *Dir) LogPath() string { return filepath.Join(d.path, logName) }

// Close closes the control socket and lets another node have the directory.
// Close the store first. Closing again does nothing.
func (d *Dir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock == nil {
		return nil
	}
	var err error
	if d.listener != nil {
		err = d.listener.Close()
	}
	err = errors.Join(err, d.lock.Unlock())
	d.lock = nil
	return err
}

// enter locks d.mu, unless it returns an error because d is closed.
func (d *Dir) enter() error {
	d.mu.Lock()
	if d.lock == nil {
		d.mu.Unlock()
		return fmt.Errorf("data directory %q: %w; open it again", d.path, fs.ErrClosed)
	}
	return nil
}

func absolute(path string) (string, error) {
	if path == "" {
		return "", errors.New("the data directory's path is empty; name one with --dir")
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("cannot find the data directory %q: %w; give its full path", path, err)
	}
	return abs, nil
}

func unusable(path string, cause error) error {
	return fmt.Errorf("cannot use %q as the data directory: %w; name a directory that you may write to with --dir", path, cause)
}
