package proxy

import (
	"context"
	"sync"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

// chunkOverhead is charged for each chunk, so that tiny ones cannot take more memory than a queue's limit says.
const chunkOverhead = 64

// chunk is bytes that entered a queue together. One with no bytes is the sender's hang-up.
type chunk struct {
	data  []byte
	since time.Time
}

func (c chunk) hangUp() bool { return len(c.data) == 0 }

// queue holds chunks, up to a number of bytes, between one goroutine that puts and one that takes.
type queue struct {
	limit         int
	grown, shrunk task.Signal

	mu     sync.Mutex
	chunks []chunk
	bytes  int
}

func newQueue(limit int) *queue {
	return &queue{limit: limit, grown: task.NewSignal(), shrunk: task.NewSignal()}
}

// put adds c, and waits until there is room for another. It returns false if ctx ends first.
func (q *queue) put(ctx context.Context, c chunk) bool {
	q.mu.Lock()
	q.chunks, q.bytes = append(q.chunks, c), q.bytes+len(c.data)+chunkOverhead
	q.mu.Unlock()
	q.grown.Raise()
	return q.await(ctx, q.shrunk, func() bool { return q.bytes < q.limit })
}

// take waits for the oldest chunk. It returns false if ctx ends first.
func (q *queue) take(ctx context.Context) (chunk, bool) {
	if !q.await(ctx, q.grown, func() bool { return len(q.chunks) > 0 }) {
		return chunk{}, false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	c := q.chunks[0]
	q.chunks[0] = chunk{}
	q.chunks, q.bytes = q.chunks[1:], q.bytes-len(c.data)-chunkOverhead
	q.shrunk.Raise()
	return c, true
}

func (q *queue) await(ctx context.Context, changed <-chan struct{}, holds func() bool) bool {
	for {
		q.mu.Lock()
		ok := holds()
		q.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
