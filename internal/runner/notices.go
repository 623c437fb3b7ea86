package runner

import (
	"context"
	"log/slog"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/messages"
)

// noticeQueue is what waits for the Router. That reads its mail without blocking, so the queue fills only if it has stopped.
type noticeQueue struct {
	limit   int
	waiting []any
	bytes   int
	dropped int
}

func (q *noticeQueue) add(notices []any) {
	for _, notice := range notices {
		size := 512
		if m, ok := notice.(*messages.P2PMessage); ok {
			size += 2 * len(m.Bytes())
		}
		if q.bytes+size > q.limit {
			q.dropped++
			continue
		}
		q.waiting, q.bytes = append(q.waiting, notice), q.bytes+size
	}
}

// runNotices posts to the Router on a goroutine of its own, so that neither engine waits for the other.
func runNotices(ctx context.Context, m *machine, from, router *engine.Engine, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.notify:
		}
		m.mu.Lock()
		queue := m.notices
		m.notices = noticeQueue{limit: queue.limit}
		m.mu.Unlock()
		if queue.dropped > 0 {
			log.Warn("the Router fell behind, and notifications were dropped", "count", queue.dropped)
			queue.waiting = append(queue.waiting, engine.NotificationsDropped{Count: queue.dropped})
		}
		for _, notice := range queue.waiting {
			if from.Send(ctx, router, notice) != nil {
				return // one of the two has been closed
			}
		}
	}
}
