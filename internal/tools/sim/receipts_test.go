package sim

import (
	"testing"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
)

func (s *story) awaitUnconfirmed(name string, want uint64) time.Duration {
	s.t.Helper()
	return s.until(30*second, "the count of unconfirmed events", func() bool { return s.entry(name).Unconfirmed == want })
}

func TestAReceiptComesFromAFollowerAtAnyDistance(t *testing.T) {
	s := tale(t, "a-b b-c c-d", nil)
	published := s.time()
	s.say("a", "1", "2")
	s.run(time.Minute)
	equal(t, "unconfirmed, with no follower", s.entry("a").Unconfirmed, 2)
	within(t, "the oldest one's time, from when it was published", s.entry("a").UnconfirmedSince.Sub(published).Abs(), 100*ms)

	s.subscribe("d", fromStart).expect("1", "2")
	within(t, "the receipt", s.awaitUnconfirmed("a", 0), 3*second)

	s.links["c-d"].sever()
	published = s.time()
	s.say("a", "3")
	s.run(time.Minute)
	equal(t, "unconfirmed, though relays have it", s.entry("a").Unconfirmed, 1)
	within(t, "the oldest one's time, from when it was published", s.entry("a").UnconfirmedSince.Sub(published).Abs(), 100*ms)
	equal(t, "how far d is behind", s.known("a", "d").Behind, 1)

	s.named["a"].crash()
	s.named["a"].start()
	equal(t, "unconfirmed after a restart", s.entry("a").Unconfirmed, 1)
	s.links["c-d"].heal()
	s.awaitUnconfirmed("a", 0)
	equal(t, "how far d is behind", s.known("a", "d").Behind, 0)
}

func TestOnlyWhatAFollowerHasOnDiskIsConfirmed(t *testing.T) {
	s := tale(t, "a-full a-late", map[string]protocol.Config{"": {SkipBytes: 1}})
	s.named["memory"] = s.add("memory", false, protocol.Config{}).start()
	s.connect(s.named["a"], s.named["memory"])
	s.subscribe("full", fromStart)
	inMemory := s.subscribe("memory", fromStart)
	s.run(second)
	s.named["full"].store.full = true
	s.say("a", "1", "2")
	inMemory.expect("1", "2")
	s.run(time.Minute)
	equal(t, "unconfirmed, with one follower in memory and one that cannot store", s.entry("a").Unconfirmed, 2)

	late := s.subscribe("late", fromNow)
	s.run(second)
	s.say("a", "3")
	late.expect("3")
	s.run(time.Minute)
	equal(t, "unconfirmed, with a follower that skipped the first two", s.entry("a").Unconfirmed, 2)

	s.named["full"].store.full = false
	s.until(2*time.Minute, "a receipt for all", func() bool { return s.entry("a").Unconfirmed == 0 })
}

func TestReceiptsAreCoalescedAndEndWithThePublishing(t *testing.T) {
	s := tale(t, "a-b", nil)
	b := s.subscribe("b", fromStart)
	receipts := 0
	s.links["a-b"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if routed, ok := frame.(*wire.Routed); ok {
			if _, ok := routed.Body.(*wire.Receipt); ok {
				receipts++
			}
		}
		return frame
	}
	for _, payload := range numbered(1, 600) {
		s.say("a", payload)
		s.run(100 * ms)
	}
	b.expect(numbered(1, 600)...)
	s.awaitUnconfirmed("a", 0)
	if receipts == 0 || receipts > 15 {
		t.Fatalf("%d receipts for a minute of events", receipts)
	}
	before := receipts
	s.run(time.Hour)
	equal(t, "receipts in a quiet hour", receipts-before, 0)
}

func TestAForgottenNodesCopiesCountNoMore(t *testing.T) {
	s := tale(t, "a-b", nil)
	s.subscribe("b", fromStart)
	s.say("a", "1")
	s.awaitUnconfirmed("a", 0)
	s.named["b"].crash()
	s.run(time.Minute)
	equal(t, "unconfirmed while b is only offline", s.entry("a").Unconfirmed, 0)
	must(t, s.forgetNode("a", "b"))
	equal(t, "unconfirmed", s.entry("a").Unconfirmed, 1)
}
