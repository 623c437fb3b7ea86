package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// This file alone decides when events are given up. docs/guarantees.md has the rules.

const (
	// defaultGapAfter is how long later events wait for ones that no holder can be reached for.
	defaultGapAfter = 60 * second
	// resetGrace is how long events that were given up before are awaited from a node that left while it was being asked.
	resetGrace = 15 * second
	// justLeft is how long after it went offline a publisher is worth the default wait.
	justLeft = 600 * second
)

// wait is what a search must remember in order to know when to give up.
type wait struct {
	// laterSince is when later events were first known to wait, or 0.
	laterSince int64
	// publisherLeft says that a publisher was known to be away while others said that they had trimmed its events.
	publisherLeft bool
	// confirmedAt is when the carriers were asked a last time.
	confirmedAt int64
}

// loss is a cut to give up.
type loss struct {
	marks  []wire.Mark
	reason messages.GapReason
	born   int64
	// whole says that it is all that the search lacks.
	whole bool
	// publisherOffline is a carrier's word that a publisher of marks may return.
	publisherOffline bool
}

// giveUpAt returns when the wait ends if no holder comes within reach, which may be never.
func (s *search) giveUpAt() int64 {
	switch set := int64(s.t.n.cfg.GapAfter); {
	case set >= forever:
		return never
	case set > 0:
		return s.reachedAt + set
	case s.wait.laterSince == 0:
		return never
	}
	return max(s.reachedAt, s.wait.laterSince) + defaultGapAfter
}

// verdict returns what to give up now, or nil. Later says that later events wait,
// and lostBefore that these have been given up once, so that there is no second wait.
func (s *search) verdict(later, lostBefore bool) *loss {
	now, w := s.t.n.now, &s.wait
	var least *loss
	if s.exhausted {
		least = s.leastLoss()
		later = later || !least.whole
	}
	if later && w.laterSince == 0 {
		w.laterSince = now
	}
	switch {
	case least == nil:
		return nil
	case lostBefore && (s.reachedAt == s.startedAt || now >= s.reachedAt+resetGrace), s.trimmedEverywhere(least):
		return least
	case !s.t.when(s.giveUpAt()):
		s.lookAt = min(s.lookAt, s.giveUpAt())
		return nil
	case w.confirmedAt < s.giveUpAt(): // some answers are old by now
		w.confirmedAt = now
		s.forgetAnswers()
		return nil
	}
	return least
}

// leastLoss returns the fewest events to give up that let some carrier go on supplying.
func (s *search) leastLoss() *loss {
	lacking := s.lacking()
	all := countUpTo(s.log, lacking)
	l, least, cuts := &loss{marks: lacking, reason: messages.GapUnavailable, born: s.goal.born}, all, []*goal{s.goal}
	for _, src := range s.carriers {
		if g := src.cut; src.answered && g != nil {
			cuts = append(cuts, g)
			lower := intersect(s.t.lacking(s.log, g), lacking)
			if count := countUpTo(s.log, lower); count > 0 && count < least {
				l.marks, l.born, least = lower, min(g.born, s.goal.born), count
			}
		}
	}
	trimmed := func(g *goal) bool {
		return g.cause == wire.Retention && countUpTo(s.log, intersect(l.marks, s.t.lacking(s.log, g))) == least
	}
	if slices.ContainsFunc(cuts, trimmed) {
		l.reason = messages.GapRetention
	}
	l.whole, l.publisherOffline = least == all, slices.ContainsFunc(cuts, func(g *goal) bool { return g.publisherOffline })
	return l
}

// trimmedEverywhere reports whether retention took the events and no node is known that may
// still have them. A publisher that may return is such a node.
func (s *search) trimmedEverywhere(l *loss) bool {
	n := s.t.n
	if l.reason != messages.GapRetention || slices.ContainsFunc(s.carriers, (*source).pending) {
		return false
	}
	present := true
	for _, mark := range l.marks {
		if publisher := mark.Head.Publisher; !n.graph.Reaches(n.nodeOf(publisher)) {
			present = false
			if n.mayReturn(publisher, l.publisherOffline) {
				s.wait.publisherLeft = true
				return false
			}
		}
	}
	return present || !s.wait.publisherLeft || s.wait.laterSince != 0
}

// mayReturn reports whether a publisher that is out of reach is worth the wait. The default
// minute is for one that has just left. A wait that was set is for any that is known to be offline.
func (n *Node) mayReturn(publisher identity.Engine, saidOffline bool) bool {
	home := n.offlineHome(publisher)
	justWent := n.directory.Node(n.nodeOf(publisher)) != nil || home != nil && n.now-home.Since < justLeft
	return justWent || n.cfg.GapAfter > 0 && (home != nil || saidOffline)
}

// appendLoss puts a gap in log, and returns its fill, if there is room for one.
func (t *topic) appendLoss(log *journal.Log, l *loss) *fill {
	e := log.AppendGap(l.marks, l.reason, l.born, 0, 0)
	t.n.retained += e.Size
	t.touch()
	return t.fills.open(log, []*journal.Entry{e})
}

// giveUp puts a gap in the search's log that the readers of this moment are told of.
func (s *search) giveUp(l *loss) {
	t := s.t
	if s.log == t.log && !t.roomForMarks(l.marks) {
		t.n.overLimit(limits.Publishers, tooManyPublishers)
		return
	}
	t.countMissed(countUpTo(s.log, l.marks), l.reason)
	if f := t.appendLoss(s.log, l); f != nil {
		f.giveUp(s, l.reason)
	}
	s.moved()
}

func (t *topic) countMissed(events uint64, reason messages.GapReason) {
	t.n.cfg.Log.Warn("giving up events", "topic", t.id, "events", events, "reason", reason)
	t.counters.Missed += events
}

// giveUpForgotten gives up at once what cannot be asked for, because it has no name.
func (t *topic) giveUpForgotten(g *goal) {
	if g.horizon <= t.log.Horizon {
		return
	}
	// The named publishers get their chains first, or the new horizon would shut out their older runs.
	t.roomForMarks(t.lacking(t.log, g))
	for _, mark := range t.lacking(t.log, g) {
		if len(t.log.Chains) < maxPublishers {
			t.log.Track(mark.Head.Publisher, mark.Advert)
		}
	}
	t.appendGap(t.log, nil, messages.GapRetention, g.born, g.horizon, g.forgotten)
}

// roomForMarks reports whether the log can track every publisher of marks. It forgets none of them to that end.
func (t *topic) roomForMarks(marks []wire.Mark) bool {
	spare, newcomers := map[*journal.Chain]bool{}, 0
	for _, mark := range marks {
		if c := t.log.Chain(mark.Head.Publisher); c != nil {
			spare[c] = true
		} else {
			newcomers++
		}
	}
	return t.roomForPublishers(newcomers, spare)
}
