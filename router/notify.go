package router

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/messages"
)

// missedNews counts the notifications that an engine did not get, and has yet to be told of.
type missedNews struct {
	count atomic.Int64
	wake  chan struct{}
}

func (m *missedNews) add(count int) {
	m.count.Add(int64(count))
	poke(m.wake)
}

// notifyEngines offers a notification to the engines that asked, and waits for none of them.
func (r *Router) notifyEngines(notification any) {
	for _, e := range r.enginesWith(func(o EngineOptions) bool { return o.Notifications }) {
		if dropped, ok := notification.(engine.NotificationsDropped); ok {
			e.missed.add(dropped.Count) // the Router itself missed them
		} else if err := e.TryPost(engine.Mail{From: r.publisher, Body: notification}); errors.Is(err, messages.ErrBusy) {
			r.refusals.notifications.Add(1)
			e.missed.add(1)
		}
	}
}

// reportMissed follows every drop with a NotificationsDropped, which waits for room in the mailbox.
func (r *Router) reportMissed(ctx context.Context, e *localEngine) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.missed.wake:
		}
		count := int(e.missed.count.Swap(0))
		if count > 0 && e.Post(ctx, engine.Mail{From: r.publisher, Body: engine.NotificationsDropped{Count: count}}) != nil {
			return // the engine has left
		}
	}
}
