package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// retryPause slows background work that keeps failing, which Pebble retries at once.
const retryPause = 100 * time.Millisecond

func (s *Store) listener() *pebble.EventListener {
	progress := func(event fmt.Stringer) {
		s.log.Debug("pebble", "event", event)
		s.progress.Raise()
	}
	return &pebble.EventListener{
		WALCreated: func(pebble.WALCreateInfo) {
			s.rotated.Store(true)
			s.logged.Store(0)
		},
		FlushEnd:        func(info pebble.FlushInfo) { progress(info) },
		CompactionEnd:   func(info pebble.CompactionInfo) { progress(info) },
		BackgroundError: s.backgroundError,
		// Whoever read the damage gets an error too. The default ends the program.
		DataCorruption: func(info pebble.DataCorruptionInfo) {
			s.log.Debug("pebble read a damaged file", "file", info.Path)
		},
	}
}

func (s *Store) backgroundError(err error) {
	if s.guard.isClosing() || errors.Is(err, pebble.ErrCancelledCompaction) {
		return
	}
	if s.fault.cause() == nil {
		s.fault.set(err)
		return
	}
	select {
	case <-time.After(retryPause):
	case <-s.guard.closing:
	}
}

// pebbleLogger passes Pebble's messages to slog.
type pebbleLogger struct {
	log   *slog.Logger
	fault *fault
}

func (l pebbleLogger) Infof(format string, args ...any) {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		l.log.Debug("pebble", "event", fmt.Sprintf(format, args...))
	}
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Warn("pebble", "error", fmt.Sprintf(format, args...))
}

// Fatalf returns, though Pebble expects it not to. That is safe because the fault
// freezes the files, and Commit looks at the fault before it reports success.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.fault.set(fmt.Errorf("pebble: %s", fmt.Sprintf(format, args...)))
}
