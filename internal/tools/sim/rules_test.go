package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/rules"
	"github.com/hearsay/hearsay/messages"
)

var (
	sales      = named("sales.north")
	sensors    = named("sensors")
	archiveAll = engine.Rule{Match: ">", Archive: true}
	kilobyte   = strings.Repeat("x", 1000)
)

// setRules replaces the node's rules, as a reload does.
func (n *node) setRules(list ...engine.Rule) {
	n.cfg.Rules = rules.Set{}
	must(n.w.t, n.cfg.Rules.Add(list...))
	n.do(func() { n.core.Reconfigure(n.cfg.Retention, n.cfg.GapAfter, n.cfg.Rules) })
}

func (n *node) reboot() {
	n.crash()
	n.start()
}

func (s *story) awaitEvents(name string, t topic, want uint64) {
	s.t.Helper()
	s.until(30*second, fmt.Sprintf("%s holds %d events", name, want), func() bool { return s.named[name].entry(t.id).Events == want })
}

func (s *story) reached(name, limit string) bool {
	return slices.ContainsFunc(s.table(name).Limits, func(l engine.Limit) bool { return l.Name == limit })
}

// sayForCopies publishes on chat, and returns how long the answer took.
func (s *story) sayForCopies(name string, copies int) (time.Duration, error) {
	var receipt *engine.Receipt
	batch := engine.Batch{Messages: make([]messages.EngineMessage, 1), Copies: copies, Deadline: s.time().Add(2 * second)}
	s.named[name].sendBatch(chat, batch, func(r engine.Receipt) { receipt = &r })
	took := s.until(3*second, "the answer", func() bool { return receipt != nil })
	return took, receipt.Err
}

func (s *story) tryToForget(name string) (err error) {
	n := s.named[name]
	n.do(func() {
		err = n.try(func() error {
			_, _, err := n.core.ForgetTopic(chat.id, func(error) {})
			return err
		})
	})
	return err
}

func TestAnOfflineNodeWithCopiesLosesNothingPastItsRetentionAge(t *testing.T) {
	s := tale(t, "shop-relay relay-office", map[string]protocol.Config{"": {Retention: engine.Retention{Age: time.Minute}, CacheBytes: 1}})
	shop := s.named["shop"]
	shop.setRules(engine.Rule{Match: "sales.>", Copies: 1})
	s.named["office"].setRules(engine.Rule{Match: "sales.>", Archive: true, RetainAge: env.Forever})
	s.links["shop-relay"].sever()
	must(t, s.publish("shop", sales, numbered(1, 50)...))
	must(t, s.publish("shop", sensors, "warm"))
	s.run(20 * time.Minute)
	shop.reboot()
	s.run(time.Minute)
	equal(t, "sales at the shop", shop.entry(sales.id).Events, 50)
	equal(t, "readings at the shop", shop.entry(sensors.id).Events, 0)

	s.links["shop-relay"].heal()
	s.awaitEvents("office", sales, 50)
	s.awaitEvents("shop", sales, 0)
	equal(t, "trimmed with no copy", shop.entry(sales.id).Counters.TrimmedUnconfirmed, 0)
	s.open("office", engine.CursorOptions{Topic: sales.id, Start: fromStart}).expect(numbered(1, 50)...)
}

func TestAPatternStillAppliesAfterARestartWithNoAdvertAround(t *testing.T) {
	s := tale(t, "shop-office", map[string]protocol.Config{"": {Retention: engine.Retention{Age: time.Minute}}})
	office := s.named["office"]
	office.setRules(engine.Rule{Match: "sales.*", Archive: true, RetainAge: env.Forever})
	must(t, s.publish("shop", sales, "1", "2"))
	s.awaitEvents("office", sales, 2)
	s.named["shop"].crash()
	s.run(15 * time.Minute)
	office.reboot()
	s.run(time.Minute)
	equal(t, "sales at the office", office.entry(sales.id).Events, 2)
	equal(t, "the office's role", office.entry(sales.id).Role, engine.RoleSubscriber)

	office.setRules()
	s.awaitEvents("office", sales, 0)
}

func TestSensorsDoNotPushSalesOut(t *testing.T) {
	s := tale(t, "office", map[string]protocol.Config{"": {Retention: engine.Retention{TotalBytes: 100_000}, CacheBytes: 1}})
	office := s.named["office"]
	office.setRules(engine.Rule{Match: "sales.>", RetainBytes: 1 << 20})
	fill := func(t topic, events int) int64 {
		for range events {
			must(s.t, s.publish("office", t, kilobyte))
		}
		s.run(second)
		return office.entry(sales.id).Bytes + office.entry(sensors.id).Bytes
	}
	fill(sales, 40)
	if all := fill(sensors, 100); all < 98_000 || all > 100_000 {
		t.Fatalf("both hold %d bytes, and should fill the total", all)
	}
	fill(sales, 80)
	equal(t, "sales", office.entry(sales.id).Events, 120)
	if left := office.entry(sensors.id).Bytes; left < 23_000 || left > 25_000 {
		t.Fatalf("the sensors are left %d bytes, and should have a quarter of the total", left)
	}
}

func TestAFullTopicRefusesPublishesUntilItHasItsCopies(t *testing.T) {
	s := tale(t, "a-relay relay-b relay-c", map[string]protocol.Config{"": {CacheBytes: 1}})
	s.named["a"].setRules(engine.Rule{Match: "chat", RetainEvents: 10, Copies: 2})
	s.named["b"].setRules(archiveAll)
	s.say("a", numbered(1, 8)...)
	wantError(t, s.publish("a", chat, "x", "x", "x"), messages.ErrLimit)
	s.say("a", "9", "10")
	wantError(t, s.publish("a", chat, "x"), messages.ErrLimit)
	equal(t, "the limit is named", s.reached("a", "copies"), true)
	s.run(time.Minute)
	equal(t, "short of two copies", s.entry("a").Unconfirmed, 10)
	wantError(t, s.tryToForget("a"), engine.ErrInUse)

	s.named["c"].setRules(archiveAll)
	s.run(second)
	start := s.now
	for _, payload := range numbered(11, 100) {
		s.say("a", payload)
	}
	s.say("a", numbered(101, 150)...) // more than the topic retains
	within(t, "publishing through the limit", time.Duration(s.now-start), 3*second)
	s.subscribe("c", fromStart).expect(numbered(1, 150)...)
	s.awaitEvents("a", chat, 10)

	// A follower that is there and stores nothing is waited for once.
	s.named["c"].store.full = true
	s.run(second)
	s.say("a", numbered(151, 160)...)
	start = s.now
	wantError(t, s.publish("a", chat, "x"), messages.ErrLimit)
	wantError(t, s.publish("a", chat, "x"), messages.ErrLimit)
	equal(t, "the wait", time.Duration(s.now-start).Round(second), 5*second)
	equal(t, "the last seq", s.entry("a").Heads[0].Seq, 160)
}

func TestTheTotalSkipsAHeldTopicAndRefusesItsPublishes(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"": {Retention: engine.Retention{TotalBytes: 50_000}, CacheBytes: 1}})
	a := s.named["a"]
	a.setRules(engine.Rule{Match: "sales.>", Copies: 1})
	for range 10 {
		must(t, s.publish("a", sensors, kilobyte))
	}
	var sold uint64
	for ; sold < 100 && s.publish("a", sales, kilobyte) == nil; sold++ {
	}
	equal(t, "readings, when the larger topic is refused", a.entry(sensors.id).Events, 10)
	for range 50 {
		must(t, s.publish("a", sensors, kilobyte))
	}
	s.run(second)
	equal(t, "sales", a.entry(sales.id).Events, sold)
	if all := a.entry(sales.id).Bytes + a.entry(sensors.id).Bytes; all < 48_000 || all > 50_000 {
		t.Fatalf("both hold %d bytes, and should fill the total", all)
	}
}

func TestOthersEventsDoNotPileUpBehindAHeldOne(t *testing.T) {
	s := tale(t, "a-b a-c", nil)
	s.named["a"].setRules(engine.Rule{Match: "chat", Archive: true, RetainBytes: 10_000, Copies: 1})
	s.say("a", "held")
	for range 60 {
		s.say("b", kilobyte)
	}
	s.run(2 * time.Minute)
	if bytes := s.entry("a").Bytes; bytes < 20_000 || bytes > 22_000 || !s.reached("a", "copies") {
		t.Fatalf("a holds %d bytes, and has reached %+v", bytes, s.table("a").Limits)
	}
	s.named["c"].setRules(archiveAll)
	s.awaitEvents("c", chat, 61)
	s.until(30*second, "a has the rest", func() bool { return progressOf(s.entry("a"), s.named["b"]).Held == 60 })
	equal(t, "missed", s.entry("a").Counters.Missed, 0)
}

func TestAPublishWaitsForCopiesAtAnyDistance(t *testing.T) {
	s := tale(t, "a-relay relay-b relay-c", nil)
	_, err := s.sayForCopies("a", 1)
	wantError(t, err, engine.ErrNotReplicated)
	s.named["b"].setRules(archiveAll)
	s.named["c"].setRules(archiveAll)
	s.awaitEvents("c", chat, 1)
	for range 20 {
		took, err := s.sayForCopies("a", 2)
		must(t, err)
		if took > 150*ms {
			t.Fatalf("two copies took %v", took)
		}
	}
	_, err = s.sayForCopies("a", 3)
	if wantError(t, err, engine.ErrNotReplicated); !strings.Contains(err.Error(), "2 of 3") {
		t.Fatal(err)
	}
}

func TestAnArchiveFetchesThePastOfWhatItRelayedAndStopsWithItsRule(t *testing.T) {
	s := tale(t, "a-r r-b", map[string]protocol.Config{"r": {Retention: engine.Retention{RelayBytes: 1}}})
	b := s.subscribe("b", fromStart)
	for _, payload := range numbered(1, 5) {
		s.say("a", payload)
	}
	b.expect(numbered(1, 5)...)
	s.awaitEvents("r", chat, 1)
	s.named["r"].setRules(archiveAll)
	s.awaitEvents("r", chat, 5)
	wantError(t, s.tryToForget("r"), engine.ErrInUse)
	s.named["r"].setRules()
	equal(t, "the role with no rule", s.entry("r").Role, engine.RoleRelay)
}

func TestAnArchiveAsksAgainForAGapWhenAHolderReturns(t *testing.T) {
	for _, ruleComesLate := range []bool{false, true} {
		s := tale(t, "shop-hub office", map[string]protocol.Config{"hub": keeping(1)})
		shop, office := s.named["shop"], s.named["office"]
		shop.setRules(engine.Rule{Match: "chat", Copies: 2})
		s.subscribe("hub", fromStart)
		s.say("shop", "1", "2")
		s.say("shop", "3")
		s.run(5 * second)
		s.links["shop-hub"].sever()

		waitBriefly := engine.Rule{Match: "chat", GapAfter: second, Archive: !ruleComesLate}
		office.setRules(waitBriefly)
		s.connect(office, s.named["hub"])
		if ruleComesLate {
			s.subscribe("office", fromStart).expect("gap 1-2 retention", "3")
			waitBriefly.Archive = true
			office.setRules(waitBriefly)
		}
		s.awaitEvents("office", chat, 1)
		office.reboot()
		s.run(time.Minute)

		s.links["shop-hub"].heal()
		s.awaitEvents("office", chat, 3)
		s.awaitUnconfirmed("shop", 0)
	}
}

func TestAnArchiveWithNoRoomSaysSoAndGoesOnWhenItHasSome(t *testing.T) {
	s := tale(t, "a-archive", cramped)
	n := s.named["archive"]
	ids := make([]identity.Topic, fewPlaces)
	n.do(func() {
		for i := range ids {
			ids[i] = identity.Topic{Key: s.seed()}
			must(t, n.core.Follow(ids[i], true))
		}
	})
	n.setRules(engine.Rule{Match: "chat", Archive: true})
	s.say("a", "1")
	s.run(2 * second)
	equal(t, "the limit is named", s.reached("archive", "topics"), true)
	n.do(func() { must(t, n.core.Follow(ids[0], false)) })
	s.run(15 * second)
	equal(t, "events", n.entry(chat.id).Events, 1)
}
