package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// hangups tells the two meanings of SIGHUP apart: that the settings should be read
// again, and that the node's terminal has closed.
type hangups struct {
	signals chan os.Signal
	// terminals are the standard streams that were a terminal at the start.
	terminals []*os.File
}

// catchHangups keeps SIGHUP from killing the process from now on. One that comes early waits for serve.
func catchHangups(e *env) *hangups {
	h := &hangups{signals: make(chan os.Signal, 1)}
	if !signal.Ignored(syscall.SIGHUP) { // nohup asks that the node outlive its terminal
		h.terminals = slices.DeleteFunc([]*os.File{e.stdin, e.stdout.file, e.stderr.file}, notTerminal)
	}
	signal.Notify(h.signals, syscall.SIGHUP)
	return h
}

// notTerminal is also true of a terminal that has hung up.
func notTerminal(file *os.File) bool { return !isTerminal(file) }

// serve calls reload for each signal, until ctx ends or the terminal has closed.
func (h *hangups) serve(ctx context.Context, reload func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.signals:
		}
		if slices.ContainsFunc(h.terminals, notTerminal) {
			return
		}
		reload()
	}
}
