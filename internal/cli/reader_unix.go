//go:build unix

package cli

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hearsay/hearsay/internal/process/task"
)

const readerCheckEvery = 200 * time.Millisecond

// watchReader calls gone when out is a pipe that has lost its reader. Without it,
// `hearsay sub chat | head -1` would hang until a second event came.
func watchReader(out *os.File, gone func()) (stop func()) {
	if info, err := out.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return func() {}
	}
	return task.Start(context.Background(), func(ctx context.Context) {
		for !lostReader(out) {
			if !task.Sleep(ctx, readerCheckEvery) {
				return
			}
		}
		gone()
	})
}

// lostReader asks for POLLOUT because macOS reports nothing on a file that is polled for
// no event. A pipe with room answers that at once, so poll cannot do the waiting.
func lostReader(pipe *os.File) bool {
	fds := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLOUT}}
	_, err := unix.Poll(fds, 0)
	return err == nil && fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
