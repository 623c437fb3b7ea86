package runner

import (
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/messages"
)

// maxNoticeBytes bounds what waits for the Router. It reads its mail without
// blocking, so this fills only if it has stopped.
const maxNoticeBytes = 64 << 20

type noticeQueue struct {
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
		if q.bytes+size > maxNoticeBytes {
			q.dropped++
			continue
		}
		q.waiting, q.bytes = append(q.waiting, notice), q.bytes+size
	}
}

// runNotices posts to the Router on a goroutine of its own, so that neither engine waits for the other.
func (p *PubSub) runNotices(router *engine.Engine) {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.notify:
		}
		p.mu.Lock()
		queue := p.notices
		p.notices = noticeQueue{}
		p.mu.Unlock()
		if queue.dropped > 0 {
			p.cfg.Log.Warn("the Router fell behind, and notifications were dropped", "count", queue.dropped)
			queue.waiting = append(queue.waiting, engine.NotificationsDropped{Count: queue.dropped})
		}
		for _, notice := range queue.waiting {
			if p.engine.Send(p.ctx, router, notice) != nil {
				return // one of the two has been closed
			}
		}
	}
}
