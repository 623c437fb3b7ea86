package router_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

func newTopic() messages.TopicRequest {
	return messages.TopicRequest{Topic: identity.OwnedTopic(identity.NewKey())}
}

func TestTopicCreateRequest(t *testing.T) {
	n := start(t)
	watcher := n.peer().client(64, router.EngineOptions{Notifications: true})
	c := n.plainClient()

	key := identity.NewKey()
	hidden := &messages.TopicAdvert{Topic: identity.OwnedTopic(key), Publisher: n.pubsub.Engine().ID()}
	refused(t, c.request(messages.TopicCreateRequest{Topic: hidden.Topic, Advert: hidden}), messages.ErrBadSignature)
	check(t, hidden.Sign(key))
	refused(t, c.request(messages.TopicCreateRequest{Topic: newTopic().Topic, Advert: hidden}), messages.ErrMalformed)
	refused(t, c.request(messages.TopicCreateRequest{}), messages.ErrMalformed)
	refused(t, c.request(messages.TopicCreateRequest{Topic: hidden.Topic, Scope: messages.ScopeDomain}), errors.ErrUnsupported)
	check(t, c.request(messages.TopicCreateRequest{Topic: hidden.Topic, Advert: hidden, Scope: messages.ScopeLocal}))
	refused(t, n.plainClient().request(messages.TopicCreateRequest{Topic: hidden.Topic}), messages.ErrTopicExists)

	topic, _ := c.create()
	equal(t, "the advertised topic", receive[messages.TopicAdvertReceived](watcher).Topic, topic.Topic)
	equal(t, "adverts of the Local topic", len(n.pubsub.TopicAdverts(hidden.Topic)), 0)
}

func TestTopicDeleteRequest(t *testing.T) {
	n := start(t)
	creator, other := n.plainClient(), n.plainClient()
	refused(t, creator.request(messages.TopicDeleteRequest{TopicRequest: newTopic()}), messages.ErrUnknownTopic)
	topic, _ := creator.create()
	check(t, other.request(messages.TopicSubRequest{TopicRequest: topic}))
	refused(t, other.request(messages.TopicDeleteRequest{TopicRequest: topic}), messages.ErrNotCreator)
	refused(t, other.request(messages.TopicDeleteRequest{TopicRequest: topic, Advert: n.pubsub.TopicAdverts(topic.Topic)[0]}), messages.ErrMalformed)

	check(t, creator.send(text(messages.ToTopic(topic.Topic), "last words")))
	check(t, creator.request(messages.TopicDeleteRequest{TopicRequest: topic}))
	other.expect("last words")
	refused(t, receive[*router.TopicError](other), engine.ErrTopicDeleted)
	refused(t, other.request(messages.TopicUnsubRequest{TopicRequest: topic}), messages.ErrNotSubscribed)
	equal(t, "follows", n.follows(topic.Topic), false)
	check(t, other.request(messages.TopicCreateRequest{Topic: topic.Topic}))
	check(t, creator.send(text(other.address(), "still registered")))
	other.expect("still registered")
}

func TestSubscribingAndUnsubscribing(t *testing.T) {
	there := start(t)
	n := there.peer()
	publisher, a, b := there.plainClient(), n.client(64, router.EngineOptions{Notifications: true}), n.plainClient()
	topic, _ := publisher.create()
	check(t, publisher.send(text(messages.ToTopic(topic.Topic), "early")))
	sub, unsub := messages.TopicSubRequest{TopicRequest: topic, Start: messages.Start{Beginning: true}}, messages.TopicUnsubRequest{TopicRequest: topic}

	stranger := client{engine.New(identity.NewKey(), 1), n}
	refused(t, stranger.request(sub), messages.ErrNoRoute)
	refused(t, stranger.request(unsub), messages.ErrNotSubscribed)
	refused(t, b.request(unsub), messages.ErrNotSubscribed)
	refused(t, b.request(messages.TopicSubRequest{TopicRequest: topic, Scope: messages.ScopeDomain}), errors.ErrUnsupported)
	check(t, b.request(sub))
	refused(t, b.request(sub), messages.ErrAlreadySubscribed)
	b.expect("early")
	equal(t, "the parent", receive[messages.TopicSubscribed](a).Peer, there.key.Node())

	c := n.plainClient()
	check(t, c.request(sub))
	check(t, b.request(unsub))
	equal(t, "follows while one is left", n.follows(topic.Topic), true)
	c.Close()
	equal(t, "the topic left", receive[messages.TopicUnsubscribed](a).Topic, topic.Topic)
	equal(t, "follows", n.follows(topic.Topic), false)
}

func TestLocalSubscription(t *testing.T) {
	n := start(t)
	c, topic := n.plainClient(), newTopic()
	sub := messages.TopicSubRequest{TopicRequest: topic, Scope: messages.ScopeLocal}
	refused(t, c.request(sub), messages.ErrUnknownTopic)
	check(t, c.request(messages.TopicCreateRequest{Topic: topic.Topic, Scope: messages.ScopeLocal}))
	check(t, c.request(sub))
	m := text(messages.ToTopic(topic.Topic), "between us")
	refused(t, c.send(m), messages.ErrNotGranted)
	m.RPrefs.Scope = messages.ScopeLocal
	check(t, c.send(m))
	c.expect("between us")
	equal(t, "follows", n.follows(topic.Topic), false)
}

func TestUnknownMailIsRefused(t *testing.T) {
	c := start(t).plainClient()
	for _, body := range []any{nil, "text", &messages.TopicSubRequest{}, messages.NodeConnected{}} {
		refused(t, c.request(body), messages.ErrMalformed)
	}
}

func TestFullMailboxHoldsUpNobodyAndLosesNoEvent(t *testing.T) {
	n := start(t)
	publisher, stuck, batched := n.plainClient(), n.client(1, router.EngineOptions{}), n.client(1, router.EngineOptions{Batches: true})
	topic, _ := publisher.create()
	check(t, stuck.request(messages.TopicSubRequest{TopicRequest: topic}))
	check(t, batched.request(messages.TopicSubRequest{TopicRequest: topic}))
	var bodies []string
	var batch engine.Batch
	for i := range 3000 {
		bodies = append(bodies, strconv.Itoa(i))
		batch.Messages = append(batch.Messages, text(messages.ToTopic(topic.Topic), bodies[i]))
	}
	check(t, publisher.post(batch).Err)

	var got []messages.EngineMessage
	mails := 0
	for ; len(got) < len(bodies); mails++ {
		got = append(got, receive[engine.Batch](batched).Messages...)
	}
	equal(t, "the messages", got, batch.Messages)
	equal(t, "pieces of mail", mails, 3)
	for i, m := range got {
		equal(t, "the ID", m.ID, got[0].ID+uint64(i))
	}
	stuck.expect(bodies...)
}

func TestAnEngineIsToldOfTheNotificationsThatItMissed(t *testing.T) {
	n := start(t)
	slow := n.client(1, router.EngineOptions{Notifications: true})
	attentive, deaf := n.client(64, router.EngineOptions{Notifications: true}), n.plainClient()
	peer := n.peer()
	equal(t, "who connected", receive[messages.NodeConnected](attentive).Node, peer.key.Node())
	peer.Close()
	check(t, peer.pubsub.Close())
	equal(t, "who left", receive[messages.NodeDisconnected](attentive).Node, peer.key.Node())
	eventually(t, "the drop is counted", func() bool { return n.Stats().Refusals.Notifications == 1 })
	equal(t, "what the slow engine missed", receive[engine.NotificationsDropped](slow).Count, 1)

	// What the Router itself missed, every engine missed, also one whose mailbox is full.
	n.peer()
	receive[messages.NodeConnected](attentive)
	eventually(t, "the mailbox is full", func() bool { return slow.Pending() == 1 })
	check(t, n.pubsub.Engine().Send(within(t), n.Engine(), engine.NotificationsDropped{Count: 7}))
	equal(t, "what the attentive engine missed", receive[engine.NotificationsDropped](attentive).Count, 7)
	equal(t, "what the slow engine missed", receive[engine.NotificationsDropped](slow).Count, 7)
	equal(t, "mail not asked for", deaf.Pending(), 0)
}

func TestEnginesAreBounded(t *testing.T) {
	n := start(t)
	first := n.plainClient()
	refused(t, n.Register(first.Engine, router.EngineOptions{}), router.ErrRegistered)
	refused(t, n.Register(n.Engine(), router.EngineOptions{}), router.ErrRegistered)
	for range 1024 - 1 {
		n.plainClient()
	}
	extra := engine.New(identity.NewKey(), 1)
	refused(t, n.Register(extra, router.EngineOptions{}), messages.ErrLimit)
	n.Unregister(first.ID())
	check(t, n.Register(extra, router.EngineOptions{}))
	n.Close()
	refused(t, n.Register(first.Engine, router.EngineOptions{}), engine.ErrClosed)
}
