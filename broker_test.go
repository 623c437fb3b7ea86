package hearsay_test

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

func TestPostOffice(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		post := func(topic, data string, reaches ...reader) {
			t.Helper()
			names, before := []string{}, []uint64{}
			for _, r := range reaches {
				names, before = append(names, r.Name()), append(before, r.Stats().Delivered)
			}
			if receipt := from.publish(topic, data); from == to {
				equal(t, "who took "+data, receipt.Accepted, names)
			}
			for i, r := range reaches {
				r.awaitDelivered(before[i] + 1)
			}
		}
		bob := to.subscribe("weather", hearsay.Named("bob"), hearsay.Also("weather"))
		alice := to.subscribe("weather", hearsay.Named("alice"))
		check(t, alice.Join(within(t), "weather"))
		check(t, bob.Join(within(t), "sports"))
		post("weather", "rain", bob, alice)
		carol := to.subscribe("sports", hearsay.Named("carol"))
		post("sports", "goal", bob, carol)
		check(t, bob.Leave("weather"))
		refused(t, bob.Leave("weather"), hearsay.ErrNotSubscribed)
		post("weather", "sun", alice)
		post("news", "none")

		var snapshot []string
		for _, s := range to.Status().Subscriptions {
			snapshot = append(snapshot, fmt.Sprint(s.Name, s.Topics, s.Queued))
		}
		equal(t, "the snapshot", snapshot, []string{"alice[weather] 2", "bob[sports] 2", "carol[sports] 1"})
		alice.expect("rain", "sun")
		bob.expect("rain", "goal")
		carol.expect("goal")
		for _, r := range []reader{alice, bob, carol} {
			r.expectNothing()
		}
	})
}

func TestThreeSpeeds(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		fast := to.subscribe("logs.error", hearsay.Named("fast"), hearsay.MaxEvents(100, hearsay.DropOldest))
		wild := to.subscribe("logs.*", hearsay.Named("wild"), hearsay.MaxEvents(100, hearsay.DropOldest))
		slow := to.subscribe("logs.error", hearsay.Named("slow"), hearsay.MaxEvents(4, hearsay.DropOldest))
		from.publish("logs.error.detail", "too deep")
		from.publishRange("logs.error", 0, 20)
		from.publishRange("logs.info", 20, 25)
		fast.expect(numbers(0, 20)...)
		wild.awaitDelivered(25)
		slow.awaitDelivered(20)

		equal(t, "fast", fast.Stats().Counts, router.Counts{Delivered: 20, Read: 20})
		equal(t, "wild", wild.Stats().Counts, router.Counts{Delivered: 25, Queued: 25})
		equal(t, "slow", slow.Stats().Counts, router.Counts{Delivered: 20, Dropped: 16, Queued: 4})
		equal(t, "logs.error", to.topic("logs.error").Counts, router.Counts{Delivered: 60, Dropped: 16, Read: 20, Queued: 24})
		equal(t, "logs.info", to.topic("logs.info").Counts, router.Counts{Delivered: 5, Queued: 5})
		equal(t, "published", from.topic("logs.error").Published, 20)
		equal(t, "the gap", slow.expectGap(messages.GapOverflow, 16),
			messages.Gap{Publisher: from.PublisherID(), First: 1, Last: 16, Count: 16, Reason: messages.GapOverflow})
		slow.expect(numbers(16, 20)...)
	})
}

func TestTwoInboxes(t *testing.T) {
	for name, options := range map[string][]hearsay.PublishOption{"logged": nil, "local": {hearsay.Local()}} {
		t.Run(name, func(t *testing.T) {
			n := open(t)
			activity := n.subscribe("notes", hearsay.Named("Activity"), hearsay.MaxEvents(2, hearsay.RejectNew))
			badge := n.subscribe("notes", hearsay.Named("Badge"), hearsay.MaxEvents(2, hearsay.RejectNew))
			n.publish("notes", "note-1", options...)
			equal(t, "who took note-2", n.publish("notes", "note-2", options...).Accepted, []string{"Activity", "Badge"})
			activity.expect("note-1")
			receipt := n.publish("notes", "note-3", options...)
			equal(t, "the report", [][]string{receipt.Accepted, receipt.Dropped}, [][]string{{"Activity"}, {"Badge"}})
			badge.expect("note-1", "note-2")
			badge.expectGap(messages.GapOverflow, 1)

			late := n.subscribe("notes")
			late.expectNothing()
			activity.Close()
			_, err := activity.Next(within(t))
			refused(t, err, hearsay.ErrClosed)
			equal(t, "the topic", n.topic("notes").Counts, router.Counts{Delivered: 6, Read: 3, Dropped: 3})

			n.publish("notes", "", options...)
			n.publish("notes", "", options...)
			late.expect("", "")
			late.expectNothing()
			_, err = n.Publish(within(t), "", nil, options...)
			refused(t, err, hearsay.ErrBadName, "empty")
		})
	}
}

func TestBadSubscriptionsAreRefused(t *testing.T) {
	n := open(t)
	for _, topic := range []string{"", "a..*", "a.>.b", "a*", "a.b>", "* .a", "topic:nonsense"} {
		_, err := n.Subscribe(within(t), topic)
		refused(t, err, hearsay.ErrBadName)
	}
	for _, options := range [][]hearsay.SubscribeOption{
		{hearsay.MaxEvents(0, hearsay.RejectNew)},
		{hearsay.MaxEvents(-1, hearsay.RejectNew)},
		{hearsay.MaxEvents(0, hearsay.RejectNew), hearsay.MaxBytes(5, hearsay.RejectNew)},
		{hearsay.MaxEvents(1, "")},
		{hearsay.MaxEvents(1, hearsay.DropOldest), hearsay.Durable("d")},
		{hearsay.MaxUnacked(0)},
		{hearsay.Named("two\nlines")},
		{hearsay.Tagged("")},
		{hearsay.After(place.Seal[hearsay.Position](place.Place{Log: 1})), hearsay.Also("b")},
	} {
		_, err := n.Subscribe(within(t), "a", options...)
		refused(t, err, hearsay.ErrInvalid)
	}
	equal(t, "subscriptions left behind", len(n.Status().Subscriptions), 0)
}

func TestSlowReaderIsDisconnected(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		slow := to.subscribe("feed", hearsay.Named("slow"), hearsay.MaxBytes(32768, hearsay.Disconnect))
		other := to.subscribe("feed")
		kib := strings.Repeat("x", 1024)
		for range 32 {
			from.publish("feed", kib)
			other.expect(kib)
		}
		slow.awaitDelivered(32)
		check(t, slow.Err())
		if receipt := from.publish("feed", "!"); from == to {
			equal(t, "who dropped it", receipt.Dropped, []string{"slow"})
		}
		eventually(t, "the slow reader is gone", func() bool { return len(to.Status().Subscriptions) == 1 })
		_, err := slow.Next(within(t))
		refused(t, err, hearsay.ErrSlowReader, "32768 bytes")
		equal(t, "its counts", slow.Stats().Counts, router.Counts{Delivered: 33, Dropped: 33})
		from.publish("feed", "after")
		other.expect("!", "after")
	})
}

func TestAwayAndBack(t *testing.T) {
	for _, c := range []struct {
		name      string
		retain    uint64
		resume    bool
		lost      uint64
		firstBack int
	}{
		{"from now", 0, false, 0, 1501},
		{"with 500 retained", 500, true, 201, 1001},
		{"with everything retained", 0, true, 0, 800},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := open(t, hearsay.Retain(hearsay.Retention{Events: c.retain}))
			sub := n.subscribe("ticks")
			var position hearsay.Position
			for _, data := range numbers(0, 800) {
				n.publish("ticks", data)
				position = sub.expect(data)[0].Position()
			}
			sub.Close()
			n.publishRange("ticks", 800, 1501)
			if !c.resume {
				position = hearsay.Position{}
			}
			sub = n.subscribe("ticks", hearsay.After(position))
			sub.expectGap(messages.GapRetention, c.lost)
			sub.expect(numbers(c.firstBack, 1501)...)
			n.publishRange("ticks", 1501, 2000)
			sub.expect(numbers(1501, 2000)...)
			equal(t, "missed", sub.Stats().Missed, c.lost)
		})
	}
}

func TestStalledReaderCostsNothingAndLosesNothing(t *testing.T) {
	if raceDetector() {
		t.Skip("a million events take half a minute under the race detector")
	}
	const events = 1_000_000
	n := open(t, hearsay.Dir(t.TempDir()))
	stalled, live := n.subscribe("flood"), n.subscribe("flood")
	read := func(r reader) error {
		next := uint64(0)
		for event, err := range r.Events(t.Context()) {
			if err != nil || binary.BigEndian.Uint64(event.Data) != next {
				return fmt.Errorf("read %x in place of event %d: %w", event.Data, next, err)
			}
			if next++; next == events {
				break
			}
		}
		return nil
	}
	done := make(chan error)
	go func() { done <- read(live) }()
	publisher, err := n.NewPublisher("flood")
	check(t, err)
	payload := make([]byte, 200)
	for i := range uint64(events) {
		binary.BigEndian.PutUint64(payload, i)
		if err := publisher.Publish(t.Context(), payload); err != nil {
			t.Fatal(err)
		}
	}
	check(t, publisher.Flush(t.Context()))
	check(t, <-done)

	equal(t, "the stalled reader", stalled.Stats().Counts, router.Counts{Delivered: events, Queued: events})
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	if backlog := uint64(events * len(payload)); memory.HeapAlloc > backlog*3/4 {
		t.Errorf("the heap holds %d MiB with a backlog of %d MiB", memory.HeapAlloc>>20, backlog>>20)
	}
	check(t, read(stalled))
}

func TestPatternsAndTagsTakeInLaterTopics(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		deep := to.subscribe("a.>")
		tagged := to.subscribe(">", hearsay.Tagged("red", "blue"))
		overlap := to.subscribe("a.*", hearsay.Also("*.b", "a.b"))
		from.publish("a", "bare")
		from.publish("a.b", "one")
		deep.expect("one")
		overlap.expect("one")
		from.publish("a.b.c", "two", hearsay.Tags("blue"))
		equal(t, "the topic", deep.expect("two")[0].Topic, "a.b.c")
		tagged.expect("two")
		owned, err := from.CreateTopic(within(t), hearsay.TopicTags("red"))
		check(t, err)
		from.publish(owned.String(), "three")
		equal(t, "the topic", tagged.expect("three")[0].Topic, owned.String())
		for _, r := range []reader{deep, tagged, overlap} {
			r.expectNothing()
		}
	})
}

func TestPatternFromNowSkipsThePastOfATopicItLearnsOfLater(t *testing.T) {
	from, to := open(t), open(t)
	from.publishRange("logs.old", 0, 5)
	// An event that is younger than its time in transit is in doubt, and so delivered.
	published := time.Now()
	eventually(t, "those are clearly past", func() bool { return time.Since(published) > time.Second })
	sub, near := to.subscribe("logs.*"), from.subscribe("logs.*")
	from.publish("logs.old", "new")
	check(t, to.AddPeer(from.Addrs()[0]))
	sub.expect("new")
	near.expect("new")
}

func TestRejoiningKeepsOrder(t *testing.T) {
	n := open(t)
	sub := n.subscribe("a")
	big := strings.Repeat("x", 400<<10)
	for range 4 {
		n.publish("a", big)
	}
	check(t, sub.Leave("a"))
	n.publish("a", "while away")
	check(t, sub.Join(within(t), "a"))
	n.publish("a", "back")
	sub.expect(big, big, big, big, "back")
	sub.expectNothing()
}

func TestSkipOwn(t *testing.T) {
	a := open(t)
	b := a.peer()
	sub := a.subscribe("chat", hearsay.SkipOwn())
	equal(t, "who took it", a.publish("chat", "mine").Accepted, []string{})
	a.publish("chat", "mine too", hearsay.Local())
	equal(t, "counts", sub.Stats().Counts, router.Counts{})
	b.publish("chat", "theirs")
	sub.expect("theirs")
	sub.expectNothing()
	equal(t, "counts", sub.Stats().Counts, router.Counts{Delivered: 1, Read: 1})

	// What is published after leaving, by either node, does not change what is left to read.
	all := a.subscribe("chat")
	b.publish("chat", "kept")
	all.expect("kept")
	a.publish("chat", "mine")
	check(t, sub.Leave("chat"))
	b.publish("chat", "too late")
	all.expect("mine", "too late")
	equal(t, "queued", sub.Stats().Queued, 1)
	a.publish("chat", "mine")
	equal(t, "queued", sub.Stats().Queued, 1)
	sub.expect("kept")
	sub.expectNothing()
}

func TestExpiredEventIsAGapAndLeavesNoHole(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		sub := to.subscribe("news")
		_, err := from.Publish(within(t), "news", nil, hearsay.TTL(-time.Second))
		refused(t, err, hearsay.ErrExpired)
		const ttl = 300 * time.Millisecond
		from.publish("news", "brief", hearsay.TTL(ttl))
		expiry := time.Now().Add(ttl)
		from.publish("news", "lasting", hearsay.TTL(time.Hour))
		eventually(t, "it has expired", func() bool { return time.Now().After(expiry) })

		var got []string
		for event, err := range sub.Events(within(t)) {
			if got = append(got, fmt.Sprint(event.Seq, " ", err)); len(got) == 2 {
				sub.Close()
			}
		}
		equal(t, "the iteration", got, []string{fmt.Sprintf("0 news: missed 1 event, seq 1-1 of %s (expired)", from.PublisherID()), "2 <nil>"})
		equal(t, "counts", sub.Stats().Counts, router.Counts{Delivered: 2, Read: 1, Expired: 1})
	})
}

func TestLocalMessagesStayAndKeepTheirPlace(t *testing.T) {
	a := open(t)
	here, there := a.subscribe("chat.*"), a.peer().subscribe("chat.room")
	equal(t, "seq", a.publish("chat.room", "first", hearsay.Local()).Seq, 0)
	a.publish("chat.room", "second")
	a.publish("chat.room", "third", hearsay.Local())
	equal(t, "seq", a.publish("chat.room", "fourth").Seq, 2)
	here.expect("first", "second", "third", "fourth")
	there.expect("second", "fourth")
}

func TestUnreadLocalMessagesAreBounded(t *testing.T) {
	n := open(t)
	sub := n.subscribe("a", hearsay.Named("idle"))
	mib := strings.Repeat("x", hearsay.MaxPayload)
	for range 32 {
		equal(t, "who took it", n.publish("a", mib, hearsay.Local()).Accepted, []string{"idle"})
	}
	equal(t, "who dropped it", n.publish("a", mib, hearsay.Local()).Dropped, []string{"idle"})
	for range 32 {
		sub.expect(mib)
	}
	sub.expectGap(messages.GapOverflow, 1)
}

func TestEventDescribesAndProvesItself(t *testing.T) {
	a := open(t)
	b := a.peer()
	atA, atB := a.subscribe("chat"), b.subscribe("chat")
	question := a.publish("chat", "question")
	atB.expect("question")
	before := time.Now()
	answer := b.publish("chat", "answer", hearsay.Protocol("text", 2))
	event := atA.expect("question", "answer")[1]

	equal(t, "the event", []any{event.Topic, event.TopicID, event.Publisher, event.Seq, event.ID()}, []any{"chat", answer.TopicID, b.PublisherID(), uint64(1), answer.ID})
	equal(t, "its dep", event.Deps()[0].ID, question.ID)
	equal(t, "its protocol", event.Message().Protocol, messages.Protocol{Name: "text", Version: 2})
	equal(t, "its time is recent", event.Time.Before(before), false)
	proven, err := messages.ParseEvent(event.Signed().Bytes())
	check(t, err)
	equal(t, "the proven ID", proven.ID, answer.ID)
	_, err = b.Subscribe(within(t), "chat", hearsay.After(event.Position()))
	refused(t, err, hearsay.ErrForeignPosition)
	a.subscribe(answer.TopicID.String(), hearsay.FromTime(before)).expect("answer")
}

func TestOnePatternReadsAThousandTopics(t *testing.T) {
	from := open(t)
	sub, names := from.peer().subscribe("room.*"), map[string]bool{}
	for _, room := range numbers(0, 1000) {
		from.publish("room."+room, "hello")
	}
	for range 1000 {
		names[sub.expect("hello")[0].Topic] = true
	}
	equal(t, "topics", len(names), 1000)
	sub.Close()
}
