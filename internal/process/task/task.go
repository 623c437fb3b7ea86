// Package task starts, wakes and stops goroutines. Each that it starts has an owner
// that waits for it, and each of its sleeps ends with a context.
package task

import (
	"context"
	"iter"
	"sync"
	"time"
)

// Start calls run on a goroutine. stop ends run's context and waits for it, and may be called again.
func Start(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() { cancel(); running.Wait() }
}

// Sleep waits for d or until ctx ends, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Ticks yields at the end of each period, until ctx ends.
func Ticks(ctx context.Context, period time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for ticks := time.Tick(period); ; {
			select {
			case now := <-ticks:
				if !yield(now) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// Signal tells the one goroutine that receives from it to look again.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks. Several raises before a receive count as one.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear forgets a Raise that nobody has received.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// Wait waits for a Raise, but no longer than limit or ctx.
func (s Signal) Wait(ctx context.Context, limit time.Duration) {
	select {
	case <-s:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

// Broadcast wakes all who wait for it. The zero value is ready to use, under its owner's lock.
type Broadcast struct{ next chan struct{} }

// Next returns a channel that the next Send closes.
func (b *Broadcast) Next() <-chan struct{} {
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Send wakes those who have called Next since the last Send.
func (b *Broadcast) Send() {
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
