package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

func TestTenThousandShortLivedPublishers(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a lot of signatures")
	}
	const publishers = 10_000
	t.Parallel()
	s := tale(t, "hub-reader late", map[string]protocol.Config{"": {Retention: engine.Retention{Events: 100}, ForgetAfter: 10 * time.Minute}})
	s.verify = false
	hub := s.named["hub"]
	s.subscribe("hub", fromNow)
	reader := s.subscribe("reader", fromStart)
	var stored []int
	for i, payload := range numbered(1, publishers) {
		n := s.add("cron", false, protocol.Config{Temporary: true}).start()
		c := s.connect(n, hub)
		done := false
		n.send(chat, 1, []string{payload}, func(r engine.Receipt) { must(t, r.Err); done = true })
		s.until(10*second, "the hub stores it", func() bool { return done })
		c.sever()
		n.crash()
		hub.cables = slices.DeleteFunc(hub.cables, func(other *cable) bool { return other == c })
		s.run(second)
		if i%1000 == 999 {
			stored = append(stored, hub.store.size())
		}
	}
	reader.expect(numbered(1, publishers)...)
	heads := len(s.entry("hub").Heads)
	t.Logf("%d publishers are remembered; bytes stored after each thousand: %v", heads, stored)
	if heads > 1400 || slices.Max(stored) > 3*stored[0]/2 {
		t.Fatal("the cost grows with the publishers")
	}

	s.say("reader", "still works")
	reader.expect("still works")
	s.verify = true
	s.connect(s.named["late"], hub)
	late := s.subscribe("late", fromStart)
	s.run(5 * second)
	var events, missed uint64
	for _, item := range late.items {
		events += uint64(item.Len())
		if item.Gap != nil {
			missed += item.Gap.Count
		}
	}
	equal(t, "events at a late joiner", events, 100)
	equal(t, "events it is told it missed", missed, publishers+1-100)
}

// forgetful keeps almost nothing, and forgets publishers after a minute.
func forgetful(retention engine.Retention) protocol.Config {
	return protocol.Config{Retention: retention, IdlePublishers: 1, ForgetAfter: time.Minute}
}

// cron publishes each payload under a new key, some time apart.
func (s *story) cron(name string, every time.Duration, payloads []string) {
	for _, payload := range payloads {
		n := s.named[name]
		n.crash()
		n.cfg.Key, n.store = identity.KeyFromSeed(s.seed()), &store{}
		n.start()
		s.say(name, payload)
		s.run(every)
	}
}

func (s *story) remembers(name, publisher string) bool {
	return slices.ContainsFunc(s.entry(name).Heads, func(ref messages.Ref) bool { return ref.Publisher == s.named[publisher].cfg.Key.Engine() })
}

func TestAForgottenPublisherCanReturnButNotBeReplayed(t *testing.T) {
	for skew, remembered := range map[time.Duration]bool{0: false, time.Hour: true} {
		s := tale(t, "a-hub cron-hub", map[string]protocol.Config{"hub": forgetful(engine.Retention{Events: 2})})
		a, in := s.named["a"], s.subscribe("hub", fromStart)
		a.skew = skew
		s.say("a", "old")
		in.expect("old")
		a.crash()
		s.cron("cron", 30*second, numbered(1, 8))
		in.expect(numbered(1, 8)...)
		equal(t, "whether a is remembered", s.remembers("hub", "a"), remembered)
		a.start()
		s.run(second)
		s.inject("a", "hub", entryOf(in.items[0].Run, chat.advert(a, messages.AdvertActive, 0)))
		s.say("a", "new")
		in.expect("new")
	}
}

func TestLateEventsAreNotTakenForThoseOfAForgottenPublisher(t *testing.T) {
	s := tale(t, "a-hub cron-hub", map[string]protocol.Config{"hub": forgetful(engine.Retention{Events: 2})})
	in := s.subscribe("hub", fromStart)
	s.cron("cron", 30*second, numbered(1, 6))
	s.links["a-hub"].sever()
	s.say("a", "late")
	s.cron("cron", 5*second, numbered(7, 14))
	s.links["a-hub"].heal()
	in.expect(append(numbered(1, 14), "late")...)
}

func TestARelayThatHasForgottenCausesNoGap(t *testing.T) {
	s := tale(t, "cron-a a-r r-b r-c", map[string]protocol.Config{"r": forgetful(engine.Retention{RelayBytes: 1})})
	s.subscribe("a", fromStart)
	b := s.subscribe("b", fromStart)
	s.cron("cron", 30*second, numbered(1, 10))
	b.expect(numbered(1, 10)...)
	if heads := len(s.entry("r").Heads); heads > 5 {
		t.Fatalf("r remembers %d", heads)
	}
	s.subscribe("c", fromStart).expect(numbered(1, 10)...)
}

func TestAForgedHorizonLosesNoRecentEventAndPoisonsNothing(t *testing.T) {
	s := tale(t, "a-b x-b b-c", nil)
	s.links["a-b"].sever()
	s.say("a", "1", "2")
	b := s.subscribe("b", fromNow)
	s.subscribe("x", fromStart)
	s.links["x-b"].filter = func(from *node, frame wire.Frame) wire.Frame {
		if ack, ok := frame.(*wire.SubscribeAck); ok && from.name == "x" {
			return &wire.Cut{Topic: chat.id, ID: ack.ID, Horizon: s.now, Forgotten: 1<<62 - 1}
		}
		return frame
	}
	s.run(10 * second)
	s.links["x-b"].sever()
	s.links["a-b"].heal()
	c := s.subscribe("c", fromStart)
	s.run(5 * second)
	if len(b.got) == 0 || !strings.HasSuffix(strings.Join(c.got, " "), " 1 2") {
		t.Fatalf("b got %v, and c %v", b.got, c.got)
	}
}

func TestATopicsPlaceIsFreedAndItsSeqGoesOn(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"": {MaxTopics: fewPlaces, Retention: engine.Retention{Age: time.Minute}}})
	a := s.named["a"]
	s.say("a", "1", "2")
	s.run(2 * time.Minute)
	for _, name := range numbered(1, fewPlaces) {
		a.send(named(name), 0, []string{"x"}, func(r engine.Receipt) { must(t, r.Err) })
	}
	s.run(second)
	wantError(t, s.publish("a", chat, "no room"), messages.ErrLimit)
	s.run(2 * time.Minute)
	a.crash()
	a.start()
	s.say("a", "3")
	s.subscribe("a", fromStart).expect("gap 1-2 retention", "3")
}

func TestFollowingLapsesIfNoSubscriberReturnsAfterARestart(t *testing.T) {
	s := tale(t, "a-gone a-back", nil)
	s.say("a", "1")
	for _, name := range []string{"gone", "back"} {
		s.subscribe(name, fromStart).expect("1")
		s.run(second)
		s.named[name].crash()
		s.named[name].start()
	}
	s.run(59 * time.Minute)
	s.say("a", "2")
	s.run(second)
	equal(t, "events kept for the subscriber", s.entry("gone").Events, 2)
	back := s.subscribe("back", fromStart)
	s.run(2 * time.Minute)
	s.say("a", "3")
	back.expect("1", "2", "3")
	equal(t, "the role with no subscriber", s.entry("gone").Role, engine.RoleHolder)
	equal(t, "events with no subscriber", s.entry("gone").Events, 2)
	s.subscribe("gone", fromStart).expect("1", "2", "3")
}

func TestFollowingLapsesAtAStopIfNoSubscriberHasReturned(t *testing.T) {
	s := tale(t, "a", nil)
	a := s.named["a"]
	s.say("a", "1")
	s.subscribe("a", fromStart).expect("1")
	for _, want := range []engine.Role{engine.RoleSubscriber, engine.RoleHolder} {
		a.do(a.core.Stop)
		s.run(second)
		a.crash()
		a.start()
		equal(t, "the role", s.entry("a").Role, want)
	}
}

func TestEmptyTopicsFollowedBeforeARestartGiveUpTheirPlaces(t *testing.T) {
	s := tale(t, "a", cramped)
	a := s.named["a"]
	a.do(func() {
		for range fewPlaces {
			must(t, a.core.Follow(identity.Topic{Key: s.seed(), Owned: true}, true))
		}
	})
	a.do(func() { wantError(t, a.core.Follow(chat.id, true), messages.ErrLimit) })
	s.run(second)
	a.crash()
	a.start()
	equal(t, "topics after the restart", len(s.table("a").Topics), fewPlaces)
	a.do(func() { must(t, a.core.Follow(chat.id, true)) })
}
