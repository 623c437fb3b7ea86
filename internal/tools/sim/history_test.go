package sim

import (
	"bytes"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

func keeping(events uint64) protocol.Config {
	return protocol.Config{Retention: engine.Retention{Events: events}, CacheBytes: 1}
}

func TestTheFloorIsExactAlsoInsideARun(t *testing.T) {
	s := tale(t, "a-b b-c", map[string]protocol.Config{"a": keeping(1000)})
	s.say("a", numbered(1, 10_123)...)
	want := append([]string{"gap 1-9123 retention"}, numbered(9124, 10_123)...)
	within(t, "learning of the gap", s.subscribe("c", fromStart).expect(want...), second)
	s.named["a"].crash()
	s.named["a"].start()
	s.subscribe("a", fromStart).expect(want...)
}

func TestASmallRelayOrMemberCausesNoGap(t *testing.T) {
	for name, small := range map[string]protocol.Config{"relay": {Retention: engine.Retention{RelayBytes: 1}}, "member": keeping(5)} {
		t.Run(name, func(t *testing.T) {
			s := tale(t, "a-b b-c c-d c-e", map[string]protocol.Config{"b": small, "c": small})
			if name == "member" {
				s.subscribe("c", fromNow)
			}
			d := s.subscribe("d", fromStart)
			for _, payload := range numbered(1, 50) {
				s.say("a", payload)
			}
			d.expect(numbered(1, 50)...)
			s.named["d"].crash()
			s.subscribe("e", fromStart).expect(numbered(1, 50)...)
		})
	}
}

func TestNowSkipsThePastWhichCanStillBeRead(t *testing.T) {
	s := tale(t, "a-b b-c", map[string]protocol.Config{"": {SkipBytes: 1}})
	s.say("a", numbered(1, 100)...)
	s.run(20 * second)
	now := s.subscribe("c", fromNow)
	s.say("a", "101")
	now.expect("101")
	equal(t, "events copied to c", s.entry("c").Events, 1)
	for _, name := range []string{"c", "b"} {
		s.subscribe(name, fromStart).expect(numbered(1, 101)...)
	}
	s.named["a"].crash()
	s.named["b"].crash()
	s.named["c"].crash()
	s.named["c"].start()
	s.subscribe("c", fromStart).expect(numbered(1, 101)...)
}

func TestNowDoesNotTrustClocks(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		s := tale(t, "a-b", map[string]protocol.Config{"": {SkipBytes: 1}})
		a := s.named["a"]
		a.crash()
		a.skew = skew
		a.start()
		s.links["a-b"].sever()
		s.say("a", "old")
		s.run(20 * second)
		b := s.subscribe("b", fromNow)
		s.say("a", "new")
		s.run(20 * second)
		s.links["a-b"].heal()
		if skew < 0 {
			b.expect("new")
		} else {
			b.expect("old", "new") // in doubt it delivers more
		}
	}
}

func TestRetentionByAgeFreesTheStore(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"": {Retention: engine.Retention{Age: time.Minute}, CacheBytes: 1}})
	s.say("a", string(make([]byte, 100_000)))
	s.run(40 * second)
	s.say("a", "young")
	s.run(30 * second)
	s.subscribe("a", fromStart).expect("gap 1-1 retention", "young")
	if size := s.named["a"].store.size(); size > 3000 {
		t.Fatalf("%d bytes are still stored", size)
	}
}

func TestTheTotalTakesFromTheLargestTopic(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"": {Retention: engine.Retention{TotalBytes: 100_000}}})
	s.say("a", "small")
	for range 50 {
		must(t, s.publish("a", named("big"), string(make([]byte, 10_000))))
	}
	topics := s.table("a").Topics
	if total := topics[0].Bytes + topics[1].Bytes; total > 100_000 || total < 80_000 {
		t.Fatalf("%d bytes are retained", total)
	}
	s.subscribe("a", fromStart).expect("small")
}

func TestAPublisherIsSlowedForItsChildUpToADeadline(t *testing.T) {
	s := tale(t, "a-b", map[string]protocol.Config{"a": keeping(10)})
	s.links["a-b"].delay = 100 * ms
	b := s.subscribe("b", fromStart)
	s.say("a", "0")
	b.expect("0")
	s.say("a", numbered(1, 300)...)
	b.expect(numbered(1, 300)...)

	s.links["a-b"].stalled = true
	start := s.now
	s.say("a", numbered(1, 300)...)
	within(t, "publishing past a stalled child", time.Duration(s.now-start), 7*second)
}

func TestResumingCountsWhatWasLost(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"": keeping(500)})
	in := s.subscribe("a", fromStart)
	s.say("a", numbered(0, 399)...)
	in.expect(numbered(0, 399)...)
	item := in.items[0]
	saved := item.Cut(item.From, 100).At
	s.say("a", numbered(400, 800)...)
	s.subscribe("a", messages.Start{After: saved}).expect(append([]string{"gap 101-301 retention"}, numbered(301, 800)...)...)

	foreign := place.Of(saved)
	foreign.Log ^= 1 << 40
	saved = place.Seal[messages.Position](foreign)
	_, err := s.named["a"].open(engine.CursorOptions{Topic: chat.id, Start: messages.Start{After: saved}})
	wantError(t, err, engine.ErrForeignPosition)
}

func TestADurableReaderIsToldWhatRetentionTookWhileItWasAway(t *testing.T) {
	s := tale(t, "a-b", map[string]protocol.Config{"b": keeping(10)})
	options, b := engine.CursorOptions{Topic: chat.id, Durable: "worker"}, s.named["b"]
	in := s.open("b", options)
	s.say("a", numbered(1, 5)...)
	in.expect(numbered(1, 5)...)
	b.do(func() { in.cursor.Ack(in.items[0].Cut(0, 3)) })
	s.run(second)
	b.crash()
	b.start()
	s.say("a", numbered(6, 20)...)
	s.run(second)
	b.crash()
	b.start()
	equal(t, "lag", b.core.Durables.List()[0].Lag, 17)
	in = s.open("b", options)
	in.expect(append([]string{"gap 4-10 retention"}, numbered(11, 20)...)...)
	b.do(func() {
		in.cursor.Ack(in.items[0])
		in.cursor.Close()
	})
	s.open("b", options).expect(numbered(11, 20)...)
}

func TestDamageIsReportedAndFetchedElsewhere(t *testing.T) {
	s := tale(t, "a-b b-c", map[string]protocol.Config{"": keeping(100)})
	b := s.subscribe("b", fromStart)
	for _, payload := range []string{"first", "second", "third"} {
		s.say("a", payload)
	}
	b.expect("first", "second", "third")
	s.named["b"].store.corrupt = func(_, value []byte) []byte { return bytes.ReplaceAll(value, []byte("second"), []byte("sekond")) }
	s.subscribe("b", fromStart).expect("first", "gap 2-2 damaged", "third")
	s.subscribe("c", fromStart).expect("first", "second", "third")
}

func TestAFullDiskRefusesAndRecovers(t *testing.T) {
	s := tale(t, "a-b b-d a-c c-d", nil)
	d := s.subscribe("d", fromNow)
	s.say("a", "1")
	d.expect("1")
	s.named["a"].store.full = true
	s.run(second)
	wantError(t, s.publish("a", chat, "refused"), engine.ErrDiskFull)
	s.named["a"].store.full = false
	for i, relay := range []string{"b", "c"} {
		s.named[relay].store.full = true
		s.run(second)
		s.say("a", relay)
		d.expect([]string{"b", "c"}[i])
		s.named[relay].store.full = false
	}
}

// In both, a gap on b's word must take in the question as well as the answer, or the question could come second.
func TestACutCoversWhatItDependsOn(t *testing.T) {
	t.Run("a run that the child never took", func(t *testing.T) {
		s := tale(t, "q-b a-b b-c", map[string]protocol.Config{"a": keeping(1)})
		c, a := s.subscribe("c", fromStart), s.subscribe("a", fromStart)
		s.links["b-c"].filter = func(_ *node, frame wire.Frame) wire.Frame {
			switch frame.(type) {
			case *wire.Entry, *wire.Heads:
				return nil
			}
			return frame
		}
		s.say("q", "question")
		a.expect("question")
		s.links["a-b"].sever()
		s.say("a", "answer")
		s.say("a", "later")
		s.links["a-b"].heal()
		s.run(5 * second)
		s.links["b-c"].filter = nil
		s.say("a", "last")
		s.run(5 * second)
		equal(t, "c's first item", c.got[0], "question")
	})
	t.Run("the skipper's own events", func(t *testing.T) {
		s := tale(t, "q-a q-c", map[string]protocol.Config{"a": keeping(1)})
		a := s.subscribe("a", fromStart)
		s.say("q", "question")
		a.expect("question")
		s.say("a", "answer")
		s.say("a", "later")
		c := s.subscribe("c", fromStart) // which makes q a relay, behind a's floor
		s.run(15 * second)
		equal(t, "c's first item", c.got[0], "question")
	})
}

func TestASlowPathIsNotTakenForASilentOne(t *testing.T) {
	s := tale(t, "a-r r-c", map[string]protocol.Config{"": {SkipBytes: 1}})
	s.verify, s.links["r-c"].rate = false, 80_000
	for range 30 {
		s.say("a", string(make([]byte, 100_000)))
	}
	s.run(10 * second)
	c := s.subscribe("c", fromStart)
	s.until(50*second, "all arrive", func() bool { return len(c.got) == 30 })
	equal(t, "events given up", s.entry("c").Counters.Missed, 0)
}

func TestAPositionFromAfterABackupIsRefused(t *testing.T) {
	s := tale(t, "a", nil)
	a, in := s.named["a"], s.subscribe("a", fromStart)
	s.say("a", "1")
	backup := a.store.backup()
	s.say("a", "2")
	in.expect("1", "2")
	a.restore(backup)
	s.say("a", "another 2")
	_, err := a.open(engine.CursorOptions{Topic: chat.id, Start: messages.Start{After: in.items[1].At}})
	wantError(t, err, engine.ErrForeignPosition)
	s.subscribe("a", messages.Start{After: in.items[0].At}).expect("another 2")
}
