package router_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

func TestSaveAndStateKeepPatterns(t *testing.T) {
	var state []byte
	var failure error
	saving := func(c *router.Config) {
		c.State, c.Save = state, func(next []byte) error {
			if failure == nil {
				state = next
			}
			return failure
		}
	}
	sub, err := start(t, saving).Subscribe(within(t), []string{"a.*"}, router.SubscribeOptions{Durable: "reader"})
	check(t, err)
	sub.Close()

	n := start(t, saving)
	_, err = n.Publish(within(t), "a.x", nil, router.PublishOptions{})
	check(t, err)
	equal(t, "the lag", n.Durables()[0].Lag, 1)

	failure = errors.New("no room")
	_, err = n.Subscribe(within(t), []string{"b.*"}, router.SubscribeOptions{Durable: "other"})
	refused(t, err, failure)
	refused(t, n.RemoveDurable(within(t), "reader"), failure)
	equal(t, "readers after failures", len(n.Durables()), 1)

	failure = nil
	check(t, n.RemoveDurable(within(t), "reader"))
	equal(t, "readers after a restart", len(start(t, saving).Durables()), 0)
}

// slowSync is a PubSub engine on which a durable reader's position takes until synced is closed.
type slowSync struct {
	engine.PubSub
	waiting func()
	synced  chan struct{}
}

func (p slowSync) OpenCursor(ctx context.Context, options engine.CursorOptions) (engine.Cursor, error) {
	if options.Durable != "" {
		p.waiting()
		select {
		case <-p.synced:
		case <-ctx.Done():
		}
	}
	return p.PubSub.OpenCursor(ctx, options)
}

func TestPublishingGoesOnWhileDiscoveryWaitsForTheStore(t *testing.T) {
	waiting, synced := make(chan struct{}), make(chan struct{})
	n := start(t, func(c *router.Config) {
		c.PubSub = slowSync{c.PubSub, sync.OnceFunc(func() { close(waiting) }), synced}
	})
	sub, err := n.Subscribe(within(t), []string{"jobs.*"}, router.SubscribeOptions{Durable: "worker"})
	check(t, err)
	_, err = n.peer().Publish(within(t), "jobs.new", []byte("first"), router.PublishOptions{})
	check(t, err)
	select {
	case <-waiting:
	case <-within(t).Done():
		t.Fatal("the topic was not discovered")
	}

	_, err = n.Publish(within(t), "other", nil, router.PublishOptions{})
	check(t, err)
	id, _, err := identity.NamedTopic("other")
	check(t, err)
	check(t, n.plainClient().send(text(messages.ToTopic(id), "from an engine")))

	close(synced)
	event, err := sub.Next(within(t))
	check(t, err)
	equal(t, "the event", string(event.Data), "first")
}
