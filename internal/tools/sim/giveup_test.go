package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// stranded has c read "1", miss "2" and "3", and come back when only a has those and a is down. The relay b has the later payloads.
func stranded(t *testing.T, reader protocol.Config, later ...string) (*story, *inbox) {
	s := tale(t, "a-b b-c b-d c-child", map[string]protocol.Config{"c": reader, "b": {Retention: engine.Retention{RelayBytes: 1}}})
	c, d := s.subscribe("c", fromStart), s.subscribe("d", fromNow)
	s.say("a", "1")
	c.expect("1")
	s.links["b-c"].sever()
	s.say("a", "2", "3")
	s.say("a", "filler") // a relay keeps its newest run
	d.expect("1", "2", "3", "filler")
	if len(later) > 0 {
		s.say("a", later...)
		d.expect(later...)
	}
	s.run(2 * second)
	s.named["d"].crash()
	s.named["a"].crash()
	s.run(2 * second)
	s.links["b-c"].heal()
	return s, c
}

func TestLaterEventsWaitForAHolder(t *testing.T) {
	for wait, gapAfter := range map[time.Duration]time.Duration{time.Minute: 0, 5 * second: 5 * second, 10 * time.Minute: 10 * time.Minute} {
		s, c := stranded(t, protocol.Config{GapAfter: gapAfter}, "later")
		s.run(wait - second)
		c.expect()
		awaited := c.cursor.Awaited()
		equal(t, "ranges that the reader awaits", len(awaited), 1)
		equal(t, "ranges in the status", len(s.entry("c").Awaited), 1)
		a := s.named["a"]
		if got := awaited[0]; got.Publisher != a.cfg.Key.Engine() || got.Node != a.id || got.First != 2 || got.Last != 4 || got.Until.Sub(got.Since).Round(second) != wait {
			t.Fatalf("it awaits %+v", got)
		}
		within(t, "the gap, after its wait", c.expect("gap 2-4 unavailable", "later"), 3*second)
	}
}

func TestAHolderThatReturnsInTimeCausesNoGap(t *testing.T) {
	for outage, gapAfter := range map[time.Duration]time.Duration{50 * second: 0, 3 * time.Hour: forever} {
		s, c := stranded(t, protocol.Config{GapAfter: gapAfter}, "later")
		s.run(outage)
		s.named["a"].start()
		within(t, "catching up", c.expect("2", "3", "filler", "later"), second)
		equal(t, "events given up", s.entry("c").Counters.Missed, 0)
	}
}

func TestNoTimerRunsWhileNoLaterEventWaits(t *testing.T) {
	for _, gapAfter := range []time.Duration{0, 30 * second} {
		s := tale(t, "a-b b-c", map[string]protocol.Config{"": {SkipBytes: 1}, "c": {GapAfter: gapAfter}})
		s.say("a", "1", "2")
		s.run(20 * second)
		s.subscribe("b", fromNow)
		s.run(second)
		s.named["a"].crash()
		c := s.subscribe("c", fromStart)
		s.run(time.Hour)
		if gapAfter > 0 { // a program that sets it keeps its wait
			c.expect("gap 1-2 unavailable")
			continue
		}
		c.expect()
		equal(t, "whether a timer runs", !c.cursor.Awaited()[0].Until.IsZero(), false)
		s.named["a"].start()
		c.expect("1", "2")
	}
}

func TestAWaitHoldsUpNobodyWhoDoesNotNeedTheEvents(t *testing.T) {
	s, c := stranded(t, protocol.Config{GapAfter: forever}, "later")
	s.run(10 * second)
	here, child := s.subscribe("c", fromNow), s.subscribe("child", fromNow)
	s.say("b", "live")
	within(t, "an event for a reader on the node", here.expect("live"), 2*second)
	within(t, "an event for a child", child.expect("live"), 2*second)
	c.expect()
	s.named["a"].start()
	c.expect("2", "3", "filler", "later", "live")
}

func TestAGapIsFinalOnlyForThoseWhoWereTold(t *testing.T) {
	s, told := stranded(t, protocol.Config{GapAfter: 5 * second}, "later")
	told.expect("gap 2-4 unavailable", "later")
	saved := told.items[1].At
	within(t, "telling a reader while the holder is still away", s.subscribe("c", fromStart).expect("1", "gap 2-4 unavailable", "later"), second)

	c := s.named["c"]
	c.crash()
	s.named["a"].start()
	c.start()
	all := []string{"1", "2", "3", "filler", "later"}
	s.subscribe("c", fromStart).expect(all...)
	s.subscribe("c", messages.Start{After: saved}).expect("later")

	// What was filled in is kept, and served.
	s.named["a"].crash()
	c.crash()
	c.start()
	s.subscribe("c", fromStart).expect(all...)
	s.subscribe("child", fromStart).expect(all...)
}

func TestADurableReaderGoesOnWithinAFilledGap(t *testing.T) {
	s, told := stranded(t, protocol.Config{GapAfter: 5 * second}, "later")
	told.expect("gap 2-4 unavailable", "later")
	s.named["a"].start()
	s.run(second)
	c, options := s.named["c"], engine.CursorOptions{Topic: chat.id, Start: fromStart, Durable: "worker"}
	all := []string{"1", "2", "3", "filler", "later"}
	for acked := range all {
		in := s.open("c", options)
		in.expect(all[acked:]...)
		equal(t, "the lag", c.core.Durables.List()[0].Lag, uint64(len(all)-acked))
		c.do(func() { in.cursor.Ack(in.items[0].Cut(in.items[0].From, in.items[0].From+1)) })
		s.run(second)
		c.crash()
		c.start()
	}
	s.open("c", options).expect()
}

func TestRetentionTakesAFilledGapInItsTurn(t *testing.T) {
	s, told := stranded(t, protocol.Config{GapAfter: 5 * second, Retention: engine.Retention{Events: 5}}, "later")
	told.expect("gap 2-4 unavailable", "later")
	s.named["a"].start()
	s.run(second)
	c, options := s.named["c"], engine.CursorOptions{Topic: chat.id, Start: fromStart, Durable: "sleeper"}
	in := s.open("c", options)
	in.expect("1", "2", "3", "filler", "later")
	saved := messages.Start{After: in.items[1].Cut(0, 1).At}
	c.do(in.cursor.Close)

	s.say("a", "6", "7")
	s.run(second)
	rest := []string{"3", "filler", "later", "6", "7"}
	s.subscribe("c", fromStart).expect(append([]string{"gap 1-1 retention", "gap 2-2 retention"}, rest...)...)
	s.subscribe("c", saved).expect(rest...)

	s.say("a", "8", "9", "10")
	s.run(second)
	c.crash()
	c.start()
	s.subscribe("c", saved).expect(append([]string{"gap 3-5 retention"}, numbered(6, 10)...)...)
	s.open("c", options).expect(append([]string{"gap 1-5 retention"}, numbered(6, 10)...)...)
}

func TestAGapFromAnImportIsFilledInByPeers(t *testing.T) {
	s := tale(t, "a-b c", nil)
	b := s.subscribe("b", fromStart)
	s.say("a", "question")
	b.expect("question")
	s.say("b", "answer")
	s.say("a", "last")
	b.expect("answer", "last")
	c, last := s.named["c"], b.items[2].Run
	c.do(func() { // the answer's gap comes first, so it is closed under causality only with the question's
		for _, item := range []engine.Item{b.items[1], b.items[0]} {
			publisher := s.byPublisher(item.Run)
			must(t, c.core.Imports.Gap(chat.id, chat.advert(publisher, messages.AdvertActive, 0), item.Run.Head(), 1, func(error) {}))
		}
		_, err := c.core.Imports.Run(chat.advert(s.named["a"], messages.AdvertActive, 0), last, func(error) {})
		must(t, err)
	})
	s.subscribe("c", fromStart).expect("gap 1-1 retention", "gap 1-1 retention", "last")
	s.connect(c, s.named["b"])
	s.run(second)
	s.subscribe("c", fromStart).expect("question", "answer", "last")
}

func (s *story) byPublisher(run *messages.Run) *node {
	return s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.cfg.Key.Engine() == run.Publisher() })]
}

func TestAHolderThatSendsNothingCountsAsOutOfReach(t *testing.T) {
	s := skipped(t, "a-b b-c")
	s.links["a-b"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if _, ok := frame.(*wire.Routed); ok {
			return nil
		}
		return frame
	}
	c := s.subscribe("c", fromStart)
	s.run(55 * second)
	within(t, "the gap, after its wait", c.expect("gap 1-2 unavailable", "3"), 10*second)
}

func TestAShortWaitDoesNotGiveUpOnASlowHolder(t *testing.T) {
	s := tale(t, "a-b b-c", map[string]protocol.Config{"": {SkipBytes: 1, GapAfter: second}})
	large := s.noise(messages.MaxPayload)
	s.say("a", large)
	s.run(20 * second)
	b := s.subscribe("b", fromNow)
	s.say("a", "later")
	b.expect("later")
	s.links["a-b"].rate, s.links["a-b"].delay = 32*kbit, second
	c := s.subscribe("c", fromStart)
	s.until(6*time.Minute, "both arrive", func() bool { return len(c.got) == 2 })
	c.expect(large, "later")
}

func TestAMemberThatHasTrimmedCausesNoGapWhileThePublisherIsBrieflyAway(t *testing.T) {
	s := tale(t, "a-b b-c", map[string]protocol.Config{"b": keeping(1)})
	b := s.subscribe("b", fromStart)
	for _, payload := range numbered(1, 3) {
		s.say("a", payload)
		b.expect(payload)
	}
	s.named["a"].crash()
	c := s.subscribe("c", fromStart)
	s.run(13 * second)
	s.named["a"].start()
	c.expect("1", "2", "3")
}
