package sim

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/internal/protocol/values"
	"github.com/hearsay/hearsay/messages"
)

// values waits for a node to catch up.
func (s *story) values(name string, t topic) (view value.View) {
	s.t.Helper()
	s.until(time.Hour, name+" has its values", func() bool {
		view = s.named[name].view(t, true)
		return view != nil
	})
	return view
}

// put deletes the key if payload is empty. The version is named by the payload's first word.
func (s *story) put(name string, t topic, key, payload string, ttl time.Duration) {
	s.t.Helper()
	var receipt *engine.Receipt
	word, _, _ := strings.Cut(payload, " ")
	for receipt == nil {
		if view := s.named[name].view(t, true); view != nil {
			s.named[name].sendPut(t, view, key, word, payload, ttl, func(r engine.Receipt) { receipt = &r })
			s.until(5*second, "a put has its receipt", func() bool { return receipt != nil })
		}
		s.run(ms)
	}
	must(s.t, receipt.Err)
}

func (s *story) expectValues(name string, t topic, want string) {
	s.t.Helper()
	var got string
	for start := s.now; got != want || start == s.now; s.run(100 * ms) {
		got = describeRows(allRows(s.t, s.values(name, t)))
		if s.now-start > int64(15*time.Minute) {
			s.t.Fatalf("%s has %q, want %q", name, got, want)
		}
	}
}

var keepsLittle = map[string]protocol.Config{"": {Retention: engine.Retention{Events: 2}}}

func TestValuesOutliveRetentionAndTheirWriter(t *testing.T) {
	s := tale(t, "a-b b-relay relay-c", keepsLittle)
	s.open("b", engine.CursorOptions{Topic: prices.id}) // a plain reader keeps them too
	for i, key := range []string{"apple", "pear", "plum", "apple", "fig", "fig", "fig"} {
		s.put("a", prices, key, fmt.Sprint("v", i), 0)
	}
	s.put("a", prices, "plum", "", 0)
	s.run(second)
	s.named["a"].crash()
	s.run(second)

	view := s.values("c", prices)
	equal(t, "c's values", describeRows(allRows(t, view)), "apple=v3 fig=v6 pear=v1 plum=:deleted")
	equal(t, "its doubt", view.Doubt(), "")
	equal(t, "the relay's values", s.named["relay"].entry(prices.id).Values, nil)
}

func TestAConflictIsTheSameOnBothSidesUntilAPutSettlesIt(t *testing.T) {
	s := tale(t, "a-b", nil)
	s.put("a", prices, "apple", "first", 0)
	s.expectValues("b", prices, "apple=first")
	s.links["a-b"].sever()
	s.run(second)
	s.put("a", prices, "apple", "a1", 0)
	s.put("b", prices, "apple", "b1", 0)
	equal(t, "b's doubt", s.values("b", prices).Doubt(), "no other node that holds the topic is within reach")
	s.links["a-b"].heal()
	s.expectValues("a", prices, "apple=b1,a1")
	s.expectValues("b", prices, "apple=b1,a1")
	equal(t, "a's conflicts", s.named["a"].entry(prices.id).Values.Conflicts, 1)
	s.put("a", prices, "apple", "agreed", 0)
	s.expectValues("b", prices, "apple=agreed")
}

func TestAClockThatIsFarAheadDoesNotKeepItsValue(t *testing.T) {
	s := tale(t, "a-b", nil)
	s.named["a"].skew = 24 * 365 * time.Hour
	s.put("a", prices, "apple", "future", 0)
	s.put("b", prices, "apple", "now", 0)
	s.expectValues("a", prices, "apple=now")
}

func TestADeletedKeyDoesNotReturnWithANodeThatWasAway(t *testing.T) {
	s := tale(t, "a-away away-late", keepsLittle)
	s.put("a", prices, "apple", "old", 0)
	s.expectValues("away", prices, "apple=old")
	s.named["away"].crash()
	s.put("a", prices, "apple", "", 0)
	for i := range 5 {
		s.put("a", prices, "pear", fmt.Sprint("v", i), 0)
	}
	s.run(30 * time.Minute)
	s.named["away"].start()
	for _, name := range []string{"away", "late", "a"} {
		s.expectValues(name, prices, "apple=:deleted pear=v4")
	}
}

func TestPastTheBoundOnDeletionsOnlyANodeThatWasAwayKeepsTheKey(t *testing.T) {
	s := tale(t, "a-away", map[string]protocol.Config{"a": {Retention: engine.Retention{Events: 2, ValueBytes: 4000}}})
	s.put("a", prices, "apple", "old", 0)
	s.expectValues("away", prices, "apple=old")
	s.named["away"].crash()
	for _, key := range append([]string{"apple"}, numbered(1, 9)...) {
		s.put("a", prices, key, "", 0)
	}
	s.run(second)
	equal(t, "a's limit", s.table("a").Limits[0].Name, "deletions")
	s.named["away"].start()
	s.run(time.Minute)
	apple := func(name string) bool {
		row, err := s.values(name, prices).Row("apple")
		must(t, err)
		return len(row.Versions) > 0
	}
	equal(t, "which have the key", [2]bool{apple("a"), apple("away")}, [2]bool{false, true})
}

func TestATablePastItsHeadroomSaysThatItIsIncomplete(t *testing.T) {
	s := tale(t, "a-b", map[string]protocol.Config{"b": {Retention: engine.Retention{ValueBytes: 2000}}})
	s.values("b", prices)
	for _, key := range numbered(10, 29) {
		s.put("a", prices, key, "v", 0)
	}
	s.run(second)
	status := s.named["b"].entry(prices.id).Values
	if !status.Incomplete || !strings.Contains(status.Doubt, "no room") || status.Bytes > 3000 || status.Bytes < 2000 {
		t.Fatalf("b says %+v", status)
	}
	b := s.named["b"]
	b.do(func() { b.core.Reconfigure(engine.Retention{}, 0, b.cfg.Rules) })
	s.until(11*time.Minute, "b has them all", func() bool { return !b.entry(prices.id).Values.Incomplete })
	equal(t, "b's keys", b.entry(prices.id).Values.Keys, 20)
}

func TestARevokedPutIsADeletionAlsoWhereItNeverCame(t *testing.T) {
	s := tale(t, "thief-near near-owner owner-far", nil)
	key := identity.KeyFromSeed(s.seed())
	id := identity.OwnedTopic(key)
	owned := topic{id: id, key: key}
	advertise := func(a *messages.TopicAdvert) {
		owner := s.named["owner"]
		owner.do(func() { must(t, owner.core.StartAdvert(id, a, func(error) {})) })
		s.run(second)
	}
	advertise(owned.advert(s.named["owner"], messages.AdvertActive, 0))
	advertise(owned.advert(s.named["thief"], messages.AdvertActive, 0))
	s.put("owner", owned, "apple", "good", 0)
	s.put("owner", owned, "pear", "good", 0)
	for _, name := range []string{"thief", "near", "far"} {
		s.expectValues(name, owned, "apple=good pear=good")
	}

	s.links["near-owner"].sever()
	s.put("thief", owned, "apple", "bad", 0)
	s.put("thief", owned, "pear", "bad", 0)
	s.expectValues("near", owned, "apple=bad pear=bad")
	revocation := &messages.TopicAdvert{Topic: id, Publisher: s.named["thief"].cfg.Key.Engine(), Created: s.time(), State: messages.AdvertRevoked}
	must(t, revocation.Sign(key))
	advertise(revocation)
	s.put("owner", owned, "pear", "restored", 0)
	s.named["thief"].crash()
	s.links["near-owner"].heal()
	for _, name := range []string{"near", "owner", "far"} {
		s.expectValues(name, owned, "apple=bad:revoked pear=restored,bad:revoked")
	}
}

func TestAnExpiredPutIsADeletionOnEveryNode(t *testing.T) {
	s := tale(t, "a-b", nil)
	s.put("a", prices, "apple", "old", 0)
	s.put("a", prices, "apple", "brief", time.Minute)
	s.expectValues("b", prices, "apple=brief")
	s.named["a"].crash()
	s.run(time.Minute)
	s.named["a"].start()
	s.run(second)
	for _, name := range []string{"a", "b"} {
		status := s.named[name].entry(prices.id).Values
		equal(t, name+"'s keys and deletions", [2]uint64{status.Keys, status.Deletions}, [2]uint64{0, 1})
		s.expectValues(name, prices, "apple=brief:expired")
	}
}

func TestALargeValueCrossesASlowLinkThatKeepsBreaking(t *testing.T) {
	s := tale(t, "a-relay relay-b", keepsLittle)
	noise := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8(s.seed()).Read(noise)
	s.put("a", prices, "map", "large "+string(noise), 0)
	for range 3 {
		s.put("a", prices, "small", "small", 0)
	}
	c := s.links["relay-b"]
	c.rate = 256_000 / 8
	var flap func()
	flap = func() { c.reset(); s.after(5*second, flap) }
	s.after(5*second, flap)
	start := s.now
	s.expectValues("b", prices, "map=large small=small")
	within(t, "the fetch", time.Duration(s.now-start), 4*c.timeFor(len(noise)))
}

func TestAForgedValueIsRefused(t *testing.T) {
	s := tale(t, "a-b", keepsLittle)
	for _, key := range []string{"apple", "pear", "plum"} {
		s.put("a", prices, key, "cheap", 0)
	}
	s.onPages("a-b", func(page *wire.ValuesPage) {
		page.Data = bytes.ReplaceAll(page.Data, []byte("cheap"), []byte("steep"))
	})
	s.values("b", prices)
	s.run(5 * second)
	equal(t, "b's values, which are from the log", describeRows(allRows(t, s.values("b", prices))), "pear=cheap plum=cheap")
	if table := s.table("b"); table.Refusals.Invalid == 0 || !table.Topics[0].Values.Incomplete {
		t.Fatalf("b counts %+v, and says %+v", table.Refusals, table.Topics[0].Values)
	}
	s.links["a-b"].filter = nil
	s.expectValues("b", prices, "apple=cheap pear=cheap plum=cheap")
}

func TestAGetThatFindsNothingFollowsForAnHour(t *testing.T) {
	s := tale(t, "a-b", nil)
	equal(t, "the doubt", s.values("a", prices).Doubt(), "no other node that holds the topic is within reach")
	equal(t, "the role", s.entry("a").Role, engine.RoleSubscriber)
	s.run(61 * time.Minute)
	equal(t, "topics after an hour", len(s.table("a").Topics), 0)
}

// expectFirst checks the first table that a node gives, and that it has no doubt of it.
func (s *story) expectFirst(name string, t topic, want string) {
	s.t.Helper()
	var view value.View
	for start := s.now; view == nil; s.run(ms) {
		view = s.named[name].view(t, true)
		if view == nil && s.named[name].entry(t.id).Values.Doubt == "" || s.now-start > int64(10*second) {
			s.t.Fatalf("%s waits with no doubt, or for too long", name)
		}
	}
	if got := describeRows(allRows(s.t, view)); got != want || view.Doubt() != "" {
		s.t.Fatalf("%s has %q and the doubt %q, want %q", name, got, view.Doubt(), want)
	}
}

// onPages lets a test change the pages of values that cross a link.
func (s *story) onPages(link string, change func(*wire.ValuesPage)) {
	s.links[link].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if routed, ok := frame.(*wire.Routed); ok {
			if page, ok := routed.Body.(*wire.ValuesPage); ok {
				change(page)
			}
		}
		return frame
	}
}

func padded(name string, size int) string { return name + strings.Repeat(" ", size) }

func TestANewcomerWaitsForAPutThatOnlyADistantRelayHas(t *testing.T) {
	s := tale(t, "a-relay b-relay relay-mid mid-late", nil)
	s.values("b", prices)
	s.put("a", prices, "apple", "v", 0)
	s.expectValues("b", prices, "apple=v")
	s.named["a"].crash()
	s.named["b"].crash()
	s.run(5 * second)
	s.expectFirst("late", prices, "apple=v")
}

func TestANodeThatWasAwayCatchesUpBeforeItGivesValues(t *testing.T) {
	for _, how := range []string{"stopped", "cut off"} {
		t.Run(how, func(t *testing.T) {
			s := tale(t, "a-relay relay-b", map[string]protocol.Config{"a": keepsLittle[""], "relay": keepsLittle[""], "b": {HasPeers: true}})
			b, link := s.named["b"], s.links["relay-b"]
			s.put("a", prices, "apple", "old", 0)
			s.expectValues("b", prices, "apple=old")
			s.run(5 * second)
			if how == "stopped" {
				b.crash()
			} else {
				link.sever()
			}
			for _, key := range []string{"apple", "pear", "pear", "pear"} {
				s.put("a", prices, key, "new", 0)
			}
			s.run(time.Minute)
			if how == "stopped" {
				b.start()
			} else {
				equal(t, "it waits while it is offline", b.view(prices, true) == nil, false)
				link.heal()
				for len(b.core.Map.Links.All) == 0 {
					s.run(ms)
				}
			}
			s.expectFirst("b", prices, "apple=new pear=new")
		})
	}
}

func TestSteadyPutsMakeNobodyWait(t *testing.T) {
	s := tale(t, "a-relay relay-b a-late", keepsLittle)
	s.values("b", prices)
	s.put("a", prices, "apple", "v", 0)
	s.run(second)
	for i := range 50 {
		if i == 10 {
			s.named["late"].view(prices, false)
		}
		s.put("a", prices, "apple", "v", 0)
		for _, n := range []*node{s.named["a"], s.named["b"]} {
			equal(t, n.name+" waits for others", n.view(prices, false) != nil && n.view(prices, true) == nil, false)
		}
	}
}

func TestAPrivateTableHidesItsKeysAndIsFetchedOnJoining(t *testing.T) {
	s := tale(t, "a-b", keepsLittle)
	a, b, key := s.named["a"], s.named["b"], identity.KeyFromSeed(s.seed())
	secret, plans := private.New(key), topic{id: identity.OwnedTopic(key), key: key}
	advert := &messages.TopicAdvert{Topic: plans.id, Publisher: a.cfg.Key.Engine(), Created: s.time(), Private: true}
	must(t, advert.Sign(key))
	a.do(func() {
		a.core.Values.SetSecret(plans.id, secret)
		must(t, a.core.StartAdvert(plans.id, advert, func(error) {}))
	})
	deep := "dawn" + strings.Repeat(".x", 40)
	for _, key := range []string{"dawn", "dawn.north", "dawn.south", "dawning.east", deep + ".a", deep + ".b", "dusk"} {
		attributes, _ := messages.NewAttributes(key, nil)
		m := messages.EngineMessage{Body: make([]byte, 10_000), Attributes: record.WithPut(attributes, value.Row{}.NextPut(identity.Engine{})), Expiry: s.time().Add(time.Hour)}
		a.sendMessages(plans, 0, secret.SealEvents(a.cfg.Key.Engine(), []messages.EngineMessage{m}), func(r engine.Receipt) { must(t, r.Err) })
		s.run(100 * ms)
	}
	b.view(plans, false)
	s.run(20 * second)
	b.do(func() { b.core.Values.SetSecret(plans.id, secret) })
	s.until(second, "b has caught up", func() bool { return b.view(plans, true) != nil })
	view := s.values("b", plans)
	for prefix, want := range map[string]int{"": 7, "dawn.": 4, "dusk": 1, deep + ".": 2, deep + ".a": 1} {
		rows, err := view.Rows(prefix, "", 1<<20)
		must(t, err)
		equal(t, "the rows under "+prefix, len(rows), want)
	}
	must(t, a.store.Scan(nil, []byte{0xff}, func(key, value []byte) bool {
		equal(t, "the store shows a key", bytes.Contains(key, []byte("dawn")) || bytes.Contains(value, []byte("dawn")), false)
		return true
	}))
}

func TestRewritesDoNotCreepPastTheHeadroom(t *testing.T) {
	s := tale(t, "a-b", map[string]protocol.Config{"b": {Retention: engine.Retention{ValueBytes: 2000}}})
	s.values("b", prices)
	for i := range 12 {
		s.put("a", prices, "apple", padded("v", 700*i), 0)
	}
	s.run(second)
	if status := s.named["b"].entry(prices.id).Values; status.Bytes > 3000 || !strings.Contains(status.Doubt, "no room") {
		t.Fatalf("b says %+v", status)
	}
	s.put("a", prices, "pear", padded("v", 5000), 0)
	s.put("a", prices, "apple", padded("v", 2000), 0)
	s.run(second)
	if status := s.named["b"].entry(prices.id).Values; !strings.Contains(status.Doubt, "no room") {
		t.Fatalf("once a rewrite has freed too little, b says %+v", status)
	}
	s.run(time.Minute)
	b := s.named["b"]
	b.do(func() { b.core.Reconfigure(engine.Retention{}, 0, b.cfg.Rules) })
	s.until(second, "b has them all", func() bool { return !b.entry(prices.id).Values.Incomplete })
}

func TestAFullTableFetchesTheDeletionsThatFreeIt(t *testing.T) {
	s := tale(t, "a-b", map[string]protocol.Config{"a": keepsLittle[""], "b": {Retention: engine.Retention{ValueBytes: 30_000}}})
	s.values("b", prices)
	for _, key := range []string{"x", "y", "z"} {
		s.put("a", prices, key, padded("v", 20_000), 0)
	}
	s.expectValues("b", prices, "x=v y=v")
	s.run(second)
	s.links["a-b"].sever()
	for _, key := range []string{"x", "y", "z"} {
		s.put("a", prices, key, "", 0)
	}
	for _, key := range []string{"a", "b"} {
		s.put("a", prices, key, padded("v", 20_000), 0)
	}
	s.links["a-b"].heal()
	s.until(10*second, "b has them all", func() bool { return s.named["b"].entry(prices.id).Values.Deletions == 3 })
	s.expectValues("b", prices, "a=v b=v x=:deleted y=:deleted z=:deleted")
}

func TestAHolderThatNeverEndsLosesItsTurn(t *testing.T) {
	for name, change := range map[string]func(page *wire.ValuesPage, count int){
		"the same last": func(page *wire.ValuesPage, _ int) { page.Last = []byte("a") },
		"empty pieces":  func(page *wire.ValuesPage, _ int) { page.Size = 1 },
		"empty pages":   func(page *wire.ValuesPage, count int) { page.Last = fmt.Appendf(nil, "%09d", count) },
		"a key that keeps changing": func(page *wire.ValuesPage, count int) {
			page.Data, page.Offset, page.Size, page.Sum = []byte{0}, 1-count%2, 3, wire.PartKey{byte(count)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := tale(t, "a-near near-b a-relay relay-b", keepsLittle)
			s.values("near", prices)
			for _, key := range []string{"apple", "pear", "pear", "pear"} {
				s.put("a", prices, key, "v", 0)
			}
			s.expectValues("near", prices, "apple=v pear=v")
			s.links["a-near"].sever()
			s.links["near-b"].delay = 200 * ms
			s.run(5 * second)
			count := 0
			s.onPages("near-b", func(page *wire.ValuesPage) {
				count++
				*page = wire.ValuesPage{Topic: page.Topic, ID: page.ID}
				change(page, count)
			})
			s.until(2*time.Minute, "b has caught up", func() bool { return s.named["b"].view(prices, true) != nil })
			equal(t, "b's values", describeRows(allRows(t, s.values("b", prices))), "apple=v pear=v")
			equal(t, "it asked the nearest", count > 0, true)
		})
	}
}

func TestLargeRowsAreEditedAFewAtATime(t *testing.T) {
	s := tale(t, "a-b", keepsLittle)
	a, keys := s.named["a"], numbered(1, 8)
	for _, key := range keys {
		s.put("a", prices, key, padded("v", 600_000), 0)
	}
	s.values("b", prices)
	s.links["a-b"].sever()
	var deletions []messages.EngineMessage
	for _, key := range append(keys, "x", "y") {
		attributes, _ := messages.NewAttributes(key, nil)
		deletions = append(deletions, messages.EngineMessage{Protocol: messages.Protocol{Name: messages.DeletionProtocol}, Attributes: record.WithPut(attributes, value.Row{}.NextPut(identity.Engine{}))})
	}
	a.do(func() { a.core.Reconfigure(engine.Retention{Events: 16}, 0, a.cfg.Rules) }) // so that a run has 8
	a.sendMessages(prices, 0, deletions, func(engine.Receipt) {})
	s.run(second)
	a.do(func() { a.core.Reconfigure(engine.Retention{Events: 1}, 0, a.cfg.Rules) })
	s.links["a-b"].heal()
	for _, n := range s.named {
		s.until(time.Minute, n.name+" has every deletion", func() bool {
			status := n.entry(prices.id).Values
			return status.Deletions == 10 && !status.Incomplete
		})
	}
}

func TestAWatchThatIsNotReadKeepsFewLargeChanges(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"a": {Memory: 32 << 20}})
	a := s.named["a"]
	s.values("a", prices)
	var watch *values.Watch
	a.do(func() {
		keeper, _ := a.core.Values.Held(prices.id)
		watch = keeper.Watch("", func() {})
		_, _, _ = watch.Read(1)
	})
	for range 6 {
		s.put("a", prices, "map", padded("v", 500_000), 0)
	}
	s.run(second)
	news, _, err := watch.Read(1)
	must(t, err)
	equal(t, "the changes that it missed", news.Missed, 6)
}

func TestDedupeIDsPassTheirWindowOnANodeThatKeepsLosingPower(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"a": {Retention: engine.Retention{DedupeWindow: 5 * time.Minute}}})
	a := s.named["a"]
	m := messages.EngineMessage{Dst: messages.ToTopic(chat.id), ID: 1}
	batch := retry.Batch{Batch: engine.Batch{Messages: []messages.EngineMessage{m}, Advert: chat.advert(a, messages.AdvertActive, 0)}, Claims: []retry.Claim{retry.ClaimOf("once", &m)}}
	a.do(func() { must(t, a.try(func() error { return a.core.Publish(batch, func(engine.Receipt) {}) })) })
	for _, want := range []uint64{1, 1, 0} {
		s.run(130 * second)
		equal(t, "the IDs on record", a.core.Dedupe.Len(), want)
		a.crash()
		a.start()
	}
}
