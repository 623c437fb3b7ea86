package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
)

// planFlood gives a trial one slow node, and a burst of runs that it cannot keep up with.
func (tr *trial) planFlood() {
	pick(tr.world, tr.nodes).runCost = tr.between(2*ms, 5*ms)
	publisher, t, start := tr.anyOf(tr.nodes), pick(tr.world, tr.topics), tr.between(second, 3*second)
	for i := range 100 {
		tr.after(start+time.Duration(i)*2*ms, func() {
			if tr.faulty {
				tr.publish(publisher, t, 1, 16)
			}
		})
	}
}

// inMemory restarts the nodes with no store, whose syncs would space their runs.
func (s *story) inMemory() *story {
	for _, n := range s.nodes {
		n.restore(nil)
	}
	s.run(5 * second)
	return s
}

// offer has each node publish an event a millisecond, gathered as a Publisher does, and returns how many that was.
func (s *story) offer(lasting time.Duration, names ...string) (events int) {
	gathered, sending := map[string][]string{}, map[string]bool{}
	for end := s.now + int64(lasting); s.now < end || len(gathered) > 0; s.run(ms) {
		for _, name := range names {
			if s.now < end {
				events++
				gathered[name] = append(gathered[name], fmt.Sprint(s.now))
			}
			n := s.named[name]
			n.do(func() {})
			if batch := gathered[name]; batch != nil && !sending[name] && n.now() >= n.core.NextRunAt(chat.id) {
				sending[name] = true
				delete(gathered, name)
				n.send(chat, 0, batch, func(engine.Receipt) { sending[name] = false })
			}
		}
	}
	return events
}

// drain returns how long the reader takes to have got so many events.
func (in *inbox) drain(events int) time.Duration {
	start := in.s.now
	for len(in.got) < events && in.s.now-start < int64(60*second) {
		in.s.run(ms)
	}
	equal(in.s.t.(*testing.T), "the number of events", len(in.got), events)
	return time.Duration(in.s.now - start)
}

func TestPublishersSpaceTheirRunsForASlowReaderBehindARelay(t *testing.T) {
	s := tale(t, "a-hub b-hub hub-slow", map[string]protocol.Config{}).inMemory()
	s.named["slow"].runCost, s.named["a"].skew = 4*ms, time.Hour
	in := s.subscribe("slow", fromStart)
	s.run(second)
	events := s.offer(5*second, "a", "b") // eight times the runs that it can take
	if asked := s.entry("b").Spacing; asked < 0.004 || asked > 0.1 {
		t.Errorf("b was asked for %v s between runs, and about 0.008 is needed", asked)
	}
	within(t, "the last event", in.drain(events), 150*ms)

	s.run(5 * second)
	equal(t, "the spacing of a topic that has gone quiet", s.entry("b").Spacing, 0)
}

func TestWithoutSpacingTheSlowReaderFallsBehind(t *testing.T) {
	s := tale(t, "a-slow", map[string]protocol.Config{})
	s.links["a-slow"].version, s.links["a-slow"].filter = 1, func(_ *node, frame wire.Frame) wire.Frame {
		if _, ok := frame.(*wire.Spacing); ok {
			t.Error("a neighbour of version 1 was sent a Spacing")
		}
		return frame
	}
	s.inMemory().named["slow"].runCost = 4 * ms
	in := s.subscribe("slow", fromStart)
	s.run(second)
	if behind := in.drain(s.offer(second, "a")); behind < second {
		t.Errorf("it was only %v behind, so the other tests prove nothing", behind)
	}
}

func TestOverloadSlowsAPublisherThatWaitsForEachReceipt(t *testing.T) {
	s := tale(t, "a-slow", map[string]protocol.Config{}).inMemory()
	s.named["slow"].runCost = 800 * time.Microsecond
	in := s.subscribe("slow", fromStart)
	s.run(second)
	events, end := 0, s.now+int64(3*second)
	var next func(engine.Receipt)
	next = func(engine.Receipt) {
		if s.now < end {
			events++
			s.named["a"].later(0, func() { s.named["a"].send(chat, 0, []string{"x"}, next) })
		}
	}
	next(engine.Receipt{})
	s.run(3 * second)
	within(t, "the last event", in.drain(events), 150*ms)
	if events < 2000 {
		t.Errorf("it published %d events, and the reader can take 3,750", events)
	}
}

func TestAReaderOnASlowLinkSlowsNoPublisher(t *testing.T) {
	s := tale(t, "a-far", map[string]protocol.Config{}).inMemory()
	s.links["a-far"].rate = 64_000 / 8
	s.subscribe("far", fromStart)
	s.run(second)
	for range 20 {
		s.offer(200*ms, "a")
		equal(t, "the spacing", s.entry("a").Spacing, 0)
	}
}

func TestOnlyAChildCanAskForSpacingAndOnlyForSoMuch(t *testing.T) {
	s := tale(t, "a-child a-other", map[string]protocol.Config{})
	s.subscribe("child", fromStart)
	s.say("a", "1")
	s.run(second)
	a := s.named["a"]
	for _, c := range []struct {
		from string
		want float64
	}{{"other", 0}, {"child", 0.25}} {
		a.do(func() { a.receive(s.named[c.from].id, &wire.Spacing{Topic: chat.id, Interval: int64(time.Hour)}) })
		if got := s.entry("a").Spacing; got > c.want || got < c.want-0.01 {
			t.Errorf("%s asked for an hour and got %v s, want %v", c.from, got, c.want)
		}
	}
}
