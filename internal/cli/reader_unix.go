//go:build unix

package cli

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// watchReader calls gone when out is a pipe that has lost its reader. Without it,
// `hearsay sub chat | head -1` would hang until a second event came.
func watchReader(out *os.File, gone func()) (stop func()) {
	if info, err := out.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return func() {}
	}
	stopped, stopper, err := os.Pipe()
	if err != nil {
		return func() {} // the next write finds out
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		fds := []unix.PollFd{{Fd: int32(out.Fd())}, {Fd: int32(stopped.Fd()), Events: unix.POLLIN}}
		for {
			if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			gone()
		}
	})
	return func() {
		_ = stopper.Close()
		watcher.Wait()
		_ = stopped.Close()
	}
}
