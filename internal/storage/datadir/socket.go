package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	socketName = "control.sock"
	// maxAddressBytes is the longest socket path that every system takes.
	maxAddressBytes = 103
)

// ListenSocket opens the control socket, which only the directory's owner can
// reach. Closing the listener, or d, removes it.
func (d *Dir) ListenSocket() (net.Listener, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.mu.Unlock()
	if d.listener != nil && !d.listener.closed.Load() {
		return nil, fmt.Errorf("the control socket of %q is already open; close it first", d.path)
	}
	l, err := listen(filepath.Join(d.path, runName))
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket: %w; keep the data directory %q on a local file system that has sockets", err, d.path)
	}
	d.listener = l
	return l, nil
}

func listen(dir string) (*listener, error) {
	// A socket is born with the mode that the umask allows. Its private directory
	// keeps others out until it has its own.
	if err := tighten(dir); err != nil {
		return nil, err
	}
	l := &listener{path: filepath.Join(dir, socketName)}
	// We hold the lock, so a socket that is there was left by a node that died.
	if err := removeIfPresent(l.path); err != nil {
		return nil, err
	}
	err := withAddress(dir, func(address string) (err error) {
		l.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
		return err
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // the address may no longer lead to the socket
	if runtime.GOOS != "windows" {
		if err := os.Chmod(l.path, 0o600); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

type listener struct {
	*net.UnixListener
	path   string
	once   sync.Once
	closed atomic.Bool
}

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: l.path} }

// Close acts once, so that a late call cannot remove the next node's socket.
func (l *listener) Close() (err error) {
	l.once.Do(func() {
		err = errors.Join(l.UnixListener.Close(), removeIfPresent(l.path))
		l.closed.Store(true)
	})
	return err
}

// DialSocket connects to the node that runs on the data directory dirPath. It
// changes nothing there. If no node runs, the error wraps ErrNoNode.
func DialSocket(ctx context.Context, dirPath string) (conn net.Conn, err error) {
	dirPath, err = absolute(dirPath)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(dirPath, runName)
	_, err = os.Lstat(filepath.Join(dir, socketName))
	if err == nil {
		err = withAddress(dir, func(address string) (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", address)
			return err
		})
	}
	const windowsRefused = syscall.Errno(10061)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, windowsRefused):
		return nil, fmt.Errorf("%w on %q; start one with `hearsay node` on that directory, or name the right one with --dir", ErrNoNode, dirPath)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot reach the node on %q: %w; run as the user who owns that directory", dirPath, err)
	default:
		return nil, fmt.Errorf("cannot reach the node on %q: %w; check that it is running, and try again", dirPath, err)
	}
}

// withAddress calls use with an address for the socket in dir that is short
// enough, and is good until use returns. Changing the working directory would do,
// but the whole process shares it.
func withAddress(dir string, use func(address string) error) error {
	if address := filepath.Join(dir, socketName); len(address) <= maxAddressBytes {
		return use(address)
	}
	if runtime.GOOS == "linux" {
		file, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if alias := fmt.Sprintf("/proc/self/fd/%d", file.Fd()); present(alias) {
			return use(filepath.Join(alias, socketName))
		}
	}
	return withLink(dir, use)
}

// withLink reaches dir through a symbolic link in a private temporary directory.
func withLink(dir string, use func(address string) error) error {
	for _, parent := range []string{os.TempDir(), "/tmp"} {
		temp, err := os.MkdirTemp(parent, "hearsay")
		if err != nil {
			continue
		}
		link := filepath.Join(temp, "d")
		address := filepath.Join(link, socketName)
		linked := len(address) <= maxAddressBytes && os.Symlink(dir, link) == nil
		if linked {
			err = use(address)
		}
		_, _ = os.Remove(link), os.Remove(temp)
		if linked {
			return err
		}
	}
	return fmt.Errorf("its path is over the %d bytes that a socket's address holds, and no link to it can be made in %q (use a shorter path)", maxAddressBytes, os.TempDir())
}
