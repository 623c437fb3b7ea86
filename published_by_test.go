package hearsay_test

import (
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

func (n node) createTagged(tag string) string {
	n.t.Helper()
	id, err := n.CreateTopic(within(n.t), hearsay.TopicTags(tag))
	check(n.t, err)
	return id.String()
}

func TestAReaderOfOnePublisherGetsNothingFromOthersWithItsTag(t *testing.T) {
	n := open(t)
	owner, stranger := n.peer(), n.peer()
	by := hearsay.PublishedBy(owner.PublisherID())
	anyone := n.subscribe(">", hearsay.Tagged("news"))
	readers := []reader{
		n.subscribe(">", hearsay.Tagged("news"), by),
		n.subscribe(">", hearsay.Tagged("news"), by, hearsay.MaxEvents(1, hearsay.Disconnect)),
		n.subscribe(">", by),
	}

	stranger.publish("lookalike", "on a named topic", hearsay.Tags("news"))
	anyone.expect("on a named topic")
	// Its own topic can name the owner as a publisher without asking.
	decoy := stranger.createTagged("news")
	check(t, stranger.Grant(within(t), decoy, owner.PublisherID()))
	eventually(t, "the readers have taken up the decoy", func() bool { return len(n.topic(decoy).Subscriptions) == 4 })
	stranger.publish(decoy, "on an owned topic")
	anyone.expect("on an owned topic")

	owner.publish(owner.createTagged("news"), "genuine")
	for _, r := range readers {
		r.expect("genuine")
		r.expectNothing()
		equal(t, "counts", r.Stats().Counts, router.Counts{Delivered: 1, Read: 1})
		equal(t, "publishers", r.Stats().Publishers, []identity.Engine{owner.PublisherID()})
	}
	equal(t, "the readers of the named topic", n.topic("lookalike").Subscriptions, []string{anyone.Name()})
}

func TestPublishedByNarrowsASharedTopic(t *testing.T) {
	n := open(t)
	a, b := n.peer(), n.peer()
	sub := n.subscribe("chat", hearsay.PublishedBy(a.PublisherID(), b.PublisherID()))
	check(t, sub.Join(within(t), "logs.*"))
	equal(t, "who took this node's event", n.publish("chat", "mine").Accepted, []string{})
	n.publish("chat", "local", hearsay.Local())
	n.publish("logs.mine", "mine")
	equal(t, "the readers of another's topic", len(n.topic("logs.mine").Subscriptions), 0)
	equal(t, "counts", sub.Stats().Counts, router.Counts{})
	a.publish("chat", "from a")
	sub.expect("from a")
	b.publish("logs.b", "from b")
	sub.expect("from b")
	sub.expectNothing()
}

func TestOnlyTheGapsOfTheChosenPublishersAreReported(t *testing.T) {
	owner := open(t)
	guest := owner.peer()
	topic := owner.createTagged("news")
	check(t, owner.Grant(within(t), topic, guest.PublisherID()))
	all := owner.subscribe(topic)
	guest.publish(topic, "revoked")
	all.expect("revoked")
	check(t, owner.Revoke(within(t), topic, guest.PublisherID(), 0))
	owner.publish(topic, "stands")

	owner.subscribe(topic, hearsay.FromStart(), hearsay.PublishedBy(guest.PublisherID())).expectGap(messages.GapRevoked, 1)
	sub := owner.subscribe(topic, hearsay.FromStart(), hearsay.PublishedBy(owner.PublisherID()))
	sub.expect("stands")
	equal(t, "missed", sub.Stats().Missed, 0)
}

func TestADurableReaderKeepsItsPublishersWhileAway(t *testing.T) {
	dir, owner := hearsay.Dir(t.TempDir()), open(t)
	options := []hearsay.SubscribeOption{hearsay.Durable("d"), hearsay.Tagged("news"), hearsay.PublishedBy(owner.PublisherID())}
	n := open(t, dir)
	n.subscribe(">", options...).Close()
	check(t, n.Close())

	n = owner.peer(dir)
	n.publish("lookalike", "other", hearsay.Tags("news"))
	owner.publish("shared", "genuine", hearsay.Tags("news"))
	eventually(t, "the event waits", func() bool { return n.Durables()[0].Lag > 0 })
	listed := n.Durables()[0]
	equal(t, "the reader", []any{len(listed.Topics), listed.Topics[0].Topic, listed.Publishers}, []any{1, "shared", []identity.Engine{owner.PublisherID()}})

	n.publish("shared", "other")
	sub := n.subscribe(">", options...)
	ack(t, sub.expect("genuine")...)
	sub.expectNothing()
	sub.Close()
	equal(t, "the lag", n.Durables()[0].Lag, 0)
}

func TestBadListsOfPublishersAreRefused(t *testing.T) {
	n := open(t)
	var many []identity.Engine
	for range 257 {
		many = append(many, identity.NewKey().Engine())
	}
	for phrase, list := range map[string][]identity.Engine{"is missing": nil, "PublisherID": {many[0], {}}, "at most 256": many} {
		_, err := n.Subscribe(within(t), "a", hearsay.PublishedBy(list...))
		refused(t, err, hearsay.ErrInvalid, phrase)
	}
	two := many[:2]
	n.subscribe("a", hearsay.Group("g"), hearsay.PublishedBy(two...))
	n.subscribe("a", hearsay.Group("g"), hearsay.PublishedBy(two[1], two[0], two[1]))
	_, err := n.Subscribe(within(t), "a", hearsay.Group("g"))
	refused(t, err, hearsay.ErrInvalid, "publishers")
}
