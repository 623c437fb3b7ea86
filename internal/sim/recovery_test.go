package sim

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/internal/wire"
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
	s.until(40*second, "c is told of the gap", func() bool { return slices.Contains(c.got, "gap 1-2 unavailable") || prev.Seq > 100 })
	if prev.Seq == 0 || prev.Seq > 100 {
		t.Fatalf("b was asked %d times", prev.Seq)
	}
}

func TestATopicTakesAllItsDurableReadersWhileTheyAreOpen(t *testing.T) {
	s := tale(t, "a", nil)
	a := s.named["a"]
	a.do(func() {
		open := func(i int) error {
			_, err := a.core.OpenCursor(engine.CursorOptions{Topic: chat.id, Durable: fmt.Sprint(i)}, func(error) {})
			return err
		}
		for i := range 1024 {
			must(t, open(i))
		}
		wantError(t, open(1024), messages.ErrLimit)
	})
}
