package memory

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// longWait is how long work must wait for memory before that counts as reaching the limit. Shorter waits only set the pace.
const longWait = time.Second

// Pool lends a share of the budget to those who ask, in order of asking. It is safe for concurrent use.
type Pool struct {
	free       *semaphore.Weighted
	lent       atomic.Int64
	onLongWait func()
}

// NewPool returns a pool of size bytes. It calls onLongWait for each Take that has waited for a second.
func NewPool(size int64, onLongWait func()) *Pool {
	return &Pool{free: semaphore.NewWeighted(size), onLongWait: onLongWait}
}

// TryTake takes bytes if they are free and nobody waits.
func (p *Pool) TryTake(bytes int) bool {
	if !p.free.TryAcquire(int64(bytes)) {
		return false
	}
	p.lent.Add(int64(bytes))
	return true
}

// Take waits for bytes, which must not be more than the pool's size. It fails only when ctx ends.
func (p *Pool) Take(ctx context.Context, bytes int) error {
	if p.TryTake(bytes) {
		return nil
	}
	defer time.AfterFunc(longWait, p.onLongWait).Stop()
	if err := p.free.Acquire(ctx, int64(bytes)); err != nil {
		return err
	}
	p.lent.Add(int64(bytes))
	return nil
}

// Return gives back bytes that were taken.
func (p *Pool) Return(bytes int) {
	p.lent.Add(-int64(bytes))
	p.free.Release(int64(bytes))
}

// Lent returns the bytes that are taken.
func (p *Pool) Lent() int64 { return p.lent.Load() }
