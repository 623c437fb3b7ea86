package router_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/pubsub"
	"github.com/hearsay/hearsay/router"
)

func (n node) publish(topic, payload string) {
	n.t.Helper()
	_, err := n.Publish(within(n.t), topic, []byte(payload), router.PublishOptions{Tags: []string{"tag"}})
	check(n.t, err)
}

func TestAPatternDoesNotRepeatATopicThatHasEnded(t *testing.T) {
	t.Run("alone", func(t *testing.T) { endATopicUnderAPattern(t, nil) })
	t.Run("with tags", func(t *testing.T) { endATopicUnderAPattern(t, []string{"tag"}) })
}

func endATopicUnderAPattern(t *testing.T, tags []string) {
	n := start(t)
	sub, err := n.Subscribe(within(t), []string{"logs.*"}, router.SubscribeOptions{Tags: tags})
	check(t, err)
	expect := func(want string) {
		t.Helper()
		event, err := sub.Next(within(t))
		check(t, err)
		equal(t, "the event", string(event.Data), want)
	}
	id, _, err := identity.NamedTopic("logs.a")
	check(t, err)
	creator := n.plainClient()
	check(t, creator.request(messages.TopicCreateRequest{Topic: id, Scope: messages.ScopeLocal}))
	n.publish("logs.a", "once")
	expect("once")
	check(t, creator.request(messages.TopicDeleteRequest{TopicRequest: messages.TopicRequest{Topic: id}}))
	if _, err := sub.Next(within(t)); !errors.Is(err, engine.ErrTopicDeleted) {
		t.Fatalf("got %v", err)
	}

	n.publish("logs.a", "after its end")
	n.publish("logs.b", "another topic")
	expect("another topic")
	equal(t, "more", sub.More(), false)

	check(t, sub.Join(within(t), "logs.a"))
	n.publish("logs.a", "joined by name")
	expect("joined by name")
}

func TestAFailedSubscribeLeavesDurableReadersAsTheyWere(t *testing.T) {
	n := start(t)
	creator := n.plainClient()
	gone, key := creator.create()
	deletion := &messages.TopicAdvert{Topic: gone.Topic, State: messages.AdvertDeleted}
	check(t, deletion.Sign(key))
	check(t, creator.request(messages.TopicDeleteRequest{TopicRequest: gone, Advert: deletion}))
	n.publish("logs.a", "1")
	sub, err := n.Subscribe(within(t), []string{"logs.*"}, router.SubscribeOptions{Durable: "old"})
	check(t, err)
	sub.Close()

	before := n.Durables()
	for name, topics := range map[string][]string{"new": {"logs.*", "b"}, "old": {"other.*", "b"}} {
		_, err := n.Subscribe(within(t), append(topics, gone.Topic.String()), router.SubscribeOptions{Durable: name})
		refused(t, err, engine.ErrTopicDeleted)
		equal(t, "the readers after "+name+" failed", n.Durables(), before)
	}
}

// choosy opens as many cursors as it has left.
type choosy struct {
	engine.PubSub
	left atomic.Int64
}

func (p *choosy) OpenCursor(ctx context.Context, options engine.CursorOptions) (engine.Cursor, error) {
	if p.left.Add(-1) < 0 {
		return nil, messages.ErrLimit
	}
	return p.PubSub.OpenCursor(ctx, options)
}

func TestAFailedJoinDeliversNothing(t *testing.T) {
	key := identity.NewKey()
	inner, err := pubsub.New(pubsub.Config{Key: identity.NewKey(), NodeKey: key})
	check(t, err)
	defer func() { check(t, inner.Close()) }()
	n, p := node{t: t}, &choosy{PubSub: inner}
	n.Router, err = router.New(router.Config{Key: key, PubSub: p})
	check(t, err)
	defer n.Close()
	n.publish("logs.a", "a")
	n.publish("logs.b", "b")

	p.left.Store(2)
	sub, err := n.Subscribe(within(t), []string{"other"}, router.SubscribeOptions{Start: messages.Start{Beginning: true}})
	check(t, err)
	refused(t, sub.Join(within(t), "logs.*"), messages.ErrLimit)
	equal(t, "more after the failure", sub.More(), false)
	p.left.Store(2)
	check(t, sub.Join(within(t), "logs.*"))
	equal(t, "events waiting", sub.Stats().Queued, 2)
}
