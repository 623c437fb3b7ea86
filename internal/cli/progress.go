package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/text/units"
)

// progressEvery is also the wait before the first line, so that quick work shows none.
const progressEvery = 500 * time.Millisecond

// showProgress keeps a line up to date on standard error, if that is a terminal,
// until stop is called. An empty line shows nothing.
func (e *env) showProgress(ctx context.Context, line func(context.Context) string) (stop func()) {
	if !e.stderr.terminal {
		return func() {}
	}
	return task.Start(ctx, func(ctx context.Context) {
		for task.Sleep(ctx, progressEvery) {
			e.paintProgress(line(ctx))
		}
		e.paintProgress("")
	})
}

func (e *env) paintProgress(line string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clearProgress()
	e.progress = line != ""
	if e.progress {
		_, _ = io.WriteString(e.stderr, line)
	}
}

// clearProgress needs e.mu.
func (e *env) clearProgress() {
	if e.progress {
		_, _ = io.WriteString(e.stderr, "\r\x1b[K")
		e.progress = false
	}
}

// byteCount counts the bytes written to it.
type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// showReading returns a reader of file, and shows how much of it has been read.
func (e *env) showReading(ctx context.Context, verb string, file *os.File) (r io.Reader, stop func()) {
	var size int64
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	read := new(byteCount)
	return io.TeeReader(file, read), e.showProgress(ctx, func(context.Context) string {
		n := read.Load()
		switch {
		case n == 0:
			return ""
		case size == 0:
			return verb + ": " + units.Size(n)
		}
		return fmt.Sprintf("%s: %s of %s (%d%%)", verb, units.Size(n), units.Size(size), 100*n/size)
	})
}
