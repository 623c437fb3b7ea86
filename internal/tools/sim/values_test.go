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
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// table waits for a node's first fetch.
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
	b.do(func() { b.core.Reconfigure(engine.Retention{}, 0) })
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
	s.links["a-b"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if routed, ok := frame.(*wire.Routed); ok {
			if page, ok := routed.Body.(*wire.ValuesPage); ok {
				page.Data = bytes.ReplaceAll(page.Data, []byte("cheap"), []byte("steep"))
			}
		}
		return frame
	}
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
