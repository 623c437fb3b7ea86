package sim

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// skipped has b join chat at "3", so that only a has "1" and "2".
func skipped(t *testing.T, links string) *story {
	s := tale(t, links, map[string]protocol.Config{"": {SkipBytes: 1}})
	s.say("a", "1", "2")
	s.run(20 * second)
	b := s.subscribe("b", fromNow)
	s.say("a", "3")
	b.expect("3")
	return s
}

func TestAFullDiskDoesNotUseUpAFetchsTime(t *testing.T) {
	s := skipped(t, "a-b")
	s.links["a-b"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if _, ok := frame.(*wire.Routed); ok {
			return nil
		}
		return frame
	}
	b := s.subscribe("b", fromStart)
	s.run(second)
	s.named["b"].store.full = true
	s.run(60 * second)
	s.named["b"].store.full, s.links["a-b"].filter = false, nil
	b.expect("1", "2", "3")
}

func TestAReadErrorThatPassesCausesNoGapAtAPeer(t *testing.T) {
	s := tale(t, "a-b", nil)
	s.say("a", "1", "2")
	a := s.named["a"]
	a.crash()
	a.start()
	a.store.unread = errors.New("too many open files")
	b := s.subscribe("b", fromStart)
	s.run(5 * second)
	if s.table("a").Refusals.Damaged == 0 {
		t.Fatal("no read failed")
	}
	a.store.unread = nil
	b.expect("1", "2")
}

func TestRunsThatNobodyAskedForDoNotPutOffAGap(t *testing.T) {
	s := skipped(t, "a-b b-c")
	s.named["a"].crash()
	var prev messages.Ref
	s.links["b-c"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if routed, ok := frame.(*wire.Routed); ok {
			if page, ok := routed.Body.(*wire.Page); ok {
				run := s.forge("b", chat, messages.RunHeader{Prev: prev}, "filler")
				prev = run.Head().Ref
				filler := entryOf(run, chat.advert(s.named["b"], messages.AdvertActive, 0))
				return &wire.Routed{Path: routed.Path, Body: &wire.Page{Topic: page.Topic, ID: page.ID, Entries: []*wire.Entry{filler}}}
			}
		}
		return frame
	}
	c := s.subscribe("c", fromStart)
	s.until(70*second, "c is told of the gap", func() bool { return slices.Contains(c.got, "gap 1-2 unavailable") || prev.Seq > 100 })
	if prev.Seq == 0 || prev.Seq > 100 {
		t.Fatalf("b was asked %d times", prev.Seq)
	}
}

func TestATopicTakesAllItsDurableReadersWhileTheyAreOpen(t *testing.T) {
	s := tale(t, "a", nil)
	a := s.named["a"]
	a.do(func() {
		open := func(i int) error {
			_, err := a.open(engine.CursorOptions{Topic: chat.id, Durable: fmt.Sprint(i)})
			return err
		}
		const most = 16384
		for i := range most {
			must(t, open(i))
		}
		wantError(t, open(most), messages.ErrLimit)
	})
}

func TestARestoreOverASlowLinkNeitherForksNorGivesUp(t *testing.T) {
	s := tale(t, "a-b", nil)
	a := s.named["a"]
	s.subscribe("b", fromStart)
	s.say("a", "first")
	backup := a.store.backup()
	s.verify = false
	for range 60 {
		s.say("a", string(make([]byte, 100_000)))
	}
	s.run(5 * second)
	a.crash()
	a.store, s.links["a-b"].rate = backup, 80_000
	s.links["a-b"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if routed, ok := frame.(*wire.Routed); ok {
			if page, ok := routed.Body.(*wire.Page); ok && len(page.Entries) > 0 {
				return nil // as good as stuck behind the feed
			}
		}
		return frame
	}
	a.start()
	in := s.subscribe("a", fromStart)
	a.send(chat, 0, []string{"last"}, func(engine.Receipt) {})
	s.until(200*second, "the publish goes through", func() bool { return slices.Contains(in.got, "last") })
	equal(t, "events given up", s.entry("a").Counters.Missed, 0)
	equal(t, "events read", len(in.got), 62)
}

func TestAParentOnASlowLinkIsSeldomMadeToRepeatItself(t *testing.T) {
	s := tale(t, "a-b", nil)
	s.verify, s.links["a-b"].rate = false, 80_000
	for range 60 {
		s.say("a", string(make([]byte, 100_000)))
	}
	b := s.subscribe("b", fromStart)
	s.until(300*second, "all arrive", func() bool { return len(b.got) == 60 })
	if twice := s.entry("b").Counters.Duplicates; twice > 20 {
		t.Fatalf("%d of 60 events came twice", twice)
	}
}

func TestAReadErrorThatPassesAtADistantHolderCausesNoGap(t *testing.T) {
	s := tale(t, "a-h a-c", map[string]protocol.Config{"a": keeping(1), "h": {CacheBytes: 1}})
	h := s.subscribe("h", fromStart)
	for _, payload := range numbered(1, 3) {
		s.say("a", payload)
		h.expect(payload)
	}
	s.named["h"].store.unread = errors.New("too many open files")
	c := s.subscribe("c", fromStart)
	s.run(5 * second)
	if s.table("h").Refusals.Damaged == 0 {
		t.Fatal("no read failed")
	}
	s.named["h"].store.unread = nil
	c.expect("1", "2", "3")
}

func TestAPublishIsAnsweredIfItsCommitFailsAfterTheRoomRanOut(t *testing.T) {
	s := tale(t, "a", nil)
	a := s.named["a"]
	s.say("a", "1")
	s.run(second)
	var receipt *engine.Receipt
	a.send(chat, 0, []string{"2"}, func(r engine.Receipt) { receipt = &r })
	for a.committing == nil {
		s.run(ms / 100)
	}
	a.store.full = true
	a.do(a.checkRoom)
	s.until(100*ms, "the receipt comes", func() bool { return receipt != nil })
	wantError(t, receipt.Err, engine.ErrDiskFull)
	equal(t, "runs in doubt", len(receipt.Events), 1)
}

func TestAChildThatWasAwayHearsOfAFork(t *testing.T) {
	s, c := forking(t, "2")
	s.links["b-c"].sever()
	s.say("a", "another 2")
	s.links["a-b"].heal()
	s.until(10*second, "b knows", func() bool { return len(s.entry("b").Forks) == 1 })
	proofs := 0
	s.links["b-c"].filter = func(from *node, frame wire.Frame) wire.Frame {
		if _, ok := frame.(*messages.Fork); ok && from == s.named["b"] {
			proofs++
		}
		return frame
	}
	s.links["b-c"].heal()
	c.expect("fork 2")
	// A proof can be large, so a child that subscribes again on the same link is not sent it again.
	b, have := s.named["b"], []messages.Ref{c.items[1].Run.Head().Ref}
	b.do(func() {
		b.receive(s.named["c"].id, &wire.Subscribe{TopicRequest: messages.TopicRequest{Topic: chat.id}, ID: 1 << 20, Have: have})
	})
	s.run(second)
	equal(t, "proofs sent", proofs, 1)
}
