package sim

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// The stories here are of members that know different things.

// editNotes changes the notes that one end of the link a-b sends.
func (s *story) editNotes(from string, edit func(*work.Note)) {
	s.links["a-b"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if r, ok := frame.(*wire.Routed); ok && r.Path[0] == s.named[from].cfg.NodeKey.Node() {
			if m, ok := r.Body.(*wire.QueueMail); ok && len(m.Note) > 0 {
				n, err := work.ParseNote(m.Note, s.now)
				must(s.t, err)
				edit(n)
				m.Note = n.Marshal(s.now)
			}
		}
		return frame
	}
}

// eachWay runs a story twice, so that each of its two parts is once the arbiter's.
func eachWay(t *testing.T, run func(t *testing.T, one, other string)) {
	t.Run("a", func(t *testing.T) { run(t, "a", "b") })
	t.Run("b", func(t *testing.T) { run(t, "b", "a") })
}

func TestWordOfUnpublishedJobsLosesNone(t *testing.T) {
	eachWay(t, func(t *testing.T, one, other string) {
		for _, c := range []struct {
			last  uint64
			pause time.Duration
		}{{1 << 40, 0}, {1 << 40, time.Hour}, {10, time.Hour}} {
			s := tale(t, "a-b", nil)
			publisher := s.named[one].cfg.Key.Engine()
			s.editNotes(other, func(n *work.Note) {
				n.Done = work.Set{publisher: {{First: 2, Last: c.last}}}
				n.Tries = map[work.Ref]work.Tries{{Publisher: publisher, Seq: 1}: {Version: 1, NotBefore: s.now + int64(work.MaxDelay)}}
			})
			shop, benches := s.shop(map[string]time.Duration{"a": ms, "b": ms})
			benches[other].size = 0
			s.named[other].crash()
			s.run(c.pause)
			shop.publish(s.named[one], 10, "ok", "")
			shop.expectAllOnce(time.Minute)
		}
	})
}

func TestAMemberWhoseLogIsBehindRepeatsNoJob(t *testing.T) {
	eachWay(t, func(t *testing.T, one, other string) {
		for _, behind := range []time.Duration{2 * second, 2 * time.Minute} {
			s := tale(t, "a-b", nil)
			shop, _ := s.shop(map[string]time.Duration{"a": ms, "b": ms})
			s.links["a-b"].filter = func(_ *node, frame wire.Frame) wire.Frame {
				switch frame := frame.(type) {
				case *wire.Entry:
					return nil
				case *wire.Routed:
					if _, isMail := frame.Body.(*wire.QueueMail); !isMail {
						return nil
					}
				}
				return frame
			}
			shop.publish(s.named[one], 50, "flaky", "")
			s.run(behind)
			s.links["a-b"].filter = nil
			shop.publish(s.named[one], 1, "ok", "")
			s.run(2 * time.Minute)
			shop.expectAllOnce(time.Minute)
			equal(t, "the lag", s.named[other].core.Durables.List()[0].Lag, 0)
		}
	})
}

func TestNoNoteStopsAQueueForGood(t *testing.T) {
	eachWay(t, func(t *testing.T, one, other string) {
		s := tale(t, "a-b", map[string]protocol.Config{one: {Retention: engine.Retention{Events: 20}}})
		publishers := []identity.Engine{s.named["a"].cfg.Key.Engine(), s.named["b"].cfg.Key.Engine(), {1}}
		seq := func() uint64 { return pick(s.world, []uint64{1, 1 + s.random.Uint64N(2000), 1 << 40, 1<<63 - 1}) }
		set := func() work.Set {
			jobs := work.Set{}
			for range s.random.IntN(4) {
				jobs.Add(pick(s.world, publishers), seqs.Range{First: seq(), Last: seq()})
			}
			return jobs
		}
		lock := func() work.Lock {
			return work.Lock{Ref: work.Ref{Publisher: pick(s.world, publishers), Seq: seq()}, Key: s.random.Uint64N(3)}
		}
		edits := []func(*work.Note){
			func(*work.Note) {},
			func(n *work.Note) { n.Done = set() },
			func(n *work.Note) { n.Session, n.More = s.random.Uint64()|1, s.chance(0.5) },
			func(n *work.Note) { n.YourNumber, n.WantsAnswer = seq(), true },
			func(n *work.Note) {
				n.Tries = map[work.Ref]work.Tries{lock().Ref: {Version: seq(), NotBefore: s.now + int64(second)}}
			},
			func(n *work.Note) {
				n.Report = &work.Report{Held: []work.Lock{lock()}, Offer: []work.Lock{lock(), lock()}, Want: 2, Working: true, Seeks: set(), Lacks: set()}
			},
			func(n *work.Note) {
				n.Ruling = &work.Ruling{Examined: 9, Granted: []uint32{0, 8}, Share: s.random.Uint32N(3), Shares: s.random.Uint32N(3), Sought: set(), Lost: set()}
			},
		}
		s.editNotes(other, func(n *work.Note) { pick(s.world, edits)(n) })
		shop, benches := s.shop(map[string]time.Duration{"a": ms, "b": ms})
		for range 300 {
			shop.publishAny(pick(s.world, s.nodes))
			s.run(pick(s.world, []time.Duration{ms, 100 * ms, second}))
		}
		benches[other].size = 0
		s.named[other].crash()
		s.run(time.Minute)
		shop.published, shop.told = nil, work.Set{}
		shop.publish(s.named[one], 10, "ok", "")
		s.run(second)
		must(t, shop.finish(time.Minute))
	})
}

func TestJobsThatOneMemberHasTrimmedAreNoGapAndKeepTheirOrder(t *testing.T) {
	eachWay(t, func(t *testing.T, one, other string) {
		s := tale(t, "a-b", map[string]protocol.Config{other: {Retention: engine.Retention{Events: 5}}})
		shop, _ := s.shop(map[string]time.Duration{"a": 200 * ms, "b": 200 * ms})
		for range 40 {
			shop.publish(s.named[one], 1, "flaky", "k")
			s.run(10 * ms)
		}
		shop.expectAllOnce(5 * time.Minute)
		equal(t, "the jobs in a gap", shop.told.Len(), 0)
	})
}

func TestJobsThatEveryMemberHasTrimmedAreAGap(t *testing.T) {
	s := tale(t, "a-b b-c", map[string]protocol.Config{"": {Retention: engine.Retention{Events: 5}}, "b": {Retention: engine.Retention{Events: 10}}})
	shop, _ := s.shop(map[string]time.Duration{"a": second, "b": second, "c": second})
	for range 20 {
		shop.publish(s.named["a"], 1, "ok", "k")
		shop.publish(s.named["c"], 1, "ok", "k")
		s.run(10 * ms)
	}
	must(t, cmp.Or(shop.finish(time.Minute), shop.twice(), shop.disorder))
	equal(t, "whether there was a gap, and b's jobs were done", [2]bool{len(shop.told) > 0, len(shop.ended) >= 10}, [2]bool{true, true})
}

func TestAQueuesGapComesAgainUntilALaterJobIsDone(t *testing.T) {
	s := tale(t, "a", map[string]protocol.Config{"a": {Retention: engine.Retention{Events: 2}}})
	a := s.named["a"]
	shop, benches := s.shop(map[string]time.Duration{"a": ms})
	benches["a"].leave()
	for range 5 {
		shop.publish(a, 1, "ok", "")
		s.run(second)
	}
	for _, c := range []struct {
		pace time.Duration
		told uint64
	}{{time.Hour, 3}, {ms, 3}, {ms, 0}} {
		shop.told = work.Set{}
		b := shop.hire(a, 1, c.pace)
		s.run(5 * second)
		equal(t, "the jobs in a gap", shop.told.Len(), c.told)
		b.size = 0
		a.crash()
		a.start()
	}
}

func TestAQueuesWorkerIsToldOfAFork(t *testing.T) {
	s := tale(t, "a-b", nil)
	in, shop := s.subscribe("b", fromStart), newShop(s.world, chat)
	b := shop.hire(s.named["b"], 1, ms)
	s.say("a", "1")
	s.say("a", "2")
	in.expect("1", "2")
	forked := s.forge("a", chat, messages.RunHeader{Prev: in.items[0].Run.Head().Ref}, "another 2")
	b.do(func() { b.receive(s.named["a"].id, entryOf(forked, nil)) })
	s.run(second)
	equal(t, "the forks", b.forks, 1)
}

func TestADeadNodesJobGoesFirst(t *testing.T) {
	eachWay(t, func(t *testing.T, one, other string) {
		s := tale(t, "a-b", nil)
		shop, benches := s.shop(map[string]time.Duration{one: 40 * ms, other: time.Hour})
		shop.publish(s.named[one], 500, "ok", "")
		s.run(1200 * ms)
		job := shop.published[slices.IndexFunc(shop.published, func(job work.Ref) bool { return shop.ended[job] == 0 })]
		before := len(shop.ended)
		benches[other].size = 0
		s.named[other].crash()
		s.until(10*second, "its job is done", func() bool { return shop.ended[job] > 0 })
		if later := len(shop.ended) - before; later > 8 { // it may have taken a quarter of a second's worth already
			t.Errorf("%d later jobs went first", later)
		}
	})
}

func TestJobsThatWaitAreNotWrittenAgainAndSurviveACrash(t *testing.T) {
	s := tale(t, "a", nil)
	a, shop := s.named["a"], newShop(s.world, jobs)
	shop.retryAfter = time.Hour
	shop.hire(a, 50, ms)
	shop.publish(a, 2000, "poison", "")
	s.run(10 * second)
	for range 20 {
		shop.publish(a, 1, "poison", "")
		shop.publish(a, 1, "ok", "")
		s.run(100 * ms)
	}
	written := 0
	a.store.corrupt = func(key, value []byte) []byte {
		if key[0] == 'j' && len(value) < 300 {
			written++
		}
		return value
	}
	a.crash()
	a.start()
	s.run(time.Minute)
	equal(t, "whether each commit wrote only its own", written >= 20, true)
	equal(t, "the jobs that ran twice", slices.ContainsFunc(shop.published, func(job work.Ref) bool { return shop.runs[job] != 1 }), false)
	shop.expectAllOnce(3 * time.Hour)
}
