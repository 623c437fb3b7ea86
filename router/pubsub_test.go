package router_test

import (
	"context"
	"errors"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/pubsub"
	"github.com/hearsay/hearsay/router"
)

// placeless is a PubSub engine from outside the module, which cannot make positions.
type placeless struct{ engine.PubSub }

func (p placeless) OpenCursor(ctx context.Context, options engine.CursorOptions) (engine.Cursor, error) {
	cursor, err := p.PubSub.OpenCursor(ctx, options)
	return placelessCursor{cursor}, err
}

type placelessCursor struct{ engine.Cursor }

func (c placelessCursor) Read(maxBytes int) ([]engine.Item, error) {
	items, err := c.Cursor.Read(maxBytes)
	for i := range items {
		items[i].At = messages.Position{}
	}
	return items, err
}

func TestAPubSubEngineNeedsNoPositions(t *testing.T) {
	key := identity.NewKey()
	inner, err := pubsub.New(pubsub.Config{Key: identity.NewKey(), NodeKey: key})
	check(t, err)
	defer func() { check(t, inner.Close()) }()
	r, err := router.New(router.Config{Key: key, PubSub: placeless{inner}})
	check(t, err)
	defer r.Close()

	sub, err := r.Subscribe(within(t), []string{"a"}, router.SubscribeOptions{Overflow: router.RejectNew, MaxEvents: 2})
	check(t, err)
	id, _, err := identity.NamedTopic("a")
	check(t, err)
	_, err = r.Publish(within(t), "a", nil, router.PublishOptions{})
	check(t, err)
	m := messages.EngineMessage{Dst: messages.ToTopic(id)}
	answer, err := r.Engine().Ask(within(t), r.Engine(), engine.Batch{Messages: []messages.EngineMessage{m, m}})
	check(t, err)
	check(t, answer.(engine.Receipt).Err)

	equal(t, "counts", sub.Stats().Counts, router.Counts{Delivered: 3, Queued: 2, Dropped: 1})
	for seq := range uint64(2) {
		event, err := sub.Next(within(t))
		check(t, err)
		equal(t, "the event", []any{event.Seq, event.Position()}, []any{seq + 1, messages.Position{}})
	}
}

// minimal is a PubSub engine whose cursors have only the methods of engine.Cursor.
type minimal struct{ engine.PubSub }

func (p minimal) OpenCursor(ctx context.Context, options engine.CursorOptions) (engine.Cursor, error) {
	cursor, err := p.PubSub.OpenCursor(ctx, options)
	return struct{ engine.Cursor }{cursor}, err
}

func TestADurableReaderWorksOnAMinimalPubSubEngineButCannotFlush(t *testing.T) {
	n := start(t, func(c *router.Config) { c.PubSub = minimal{c.PubSub} })
	for _, payload := range []string{"first", "second"} {
		sub, err := n.Subscribe(within(t), []string{"jobs.*"}, router.SubscribeOptions{Durable: "worker"})
		check(t, err)
		_, err = n.Publish(within(t), "jobs.new", []byte(payload), router.PublishOptions{})
		check(t, err)
		event, err := sub.Next(within(t))
		check(t, err)
		equal(t, "the event", string(event.Data), payload)
		check(t, sub.Flush(within(t))) // there is nothing to store yet
		check(t, event.Ack())
		refused(t, sub.Flush(within(t)), errors.ErrUnsupported)
		sub.Close()
	}
}
