package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// A log is only ever appended to, so events that it went past cannot be put in their place.
// They go in a fill: a second log, which stands for a gap, or for all that lies behind a shallow
// floor. Either is closed under causality, so a reader that turns into the fill there, and then
// comes back, reads in causal order. A reader that gives up on a fill is told the rest as a gap.

// flagGivenUp, on a fill's log, says that its wait has ended once, so that later readers do not wait again.
const flagGivenUp = 1 << 16

// fill is a log of what the entries of another, from first up to but excluding end, stand for.
type fill struct {
	t           *topic
	log, parent *journal.Log
	// first is 0 for what lies behind the parent's floor.
	first, end uint64
	// endCount is the parent's count of events at end.
	endCount uint64
	spans    []missing
	index    map[identity.Engine]int // in spans
	// reason is what readers are told of the events that they do not get.
	reason messages.GapReason

	goal     *goal
	search   *search
	complete bool
	// gaveUpAt, unless 0, frees the readers that had opened by then. exhaustedAt does that for snapshots, and ends other stopped readers.
	gaveUpAt, exhaustedAt int64
	// asked are the carriers that gaveUpAt rests on, less those that have left the map since. That was last seen as graph.
	asked []identity.Node
	graph *directory.Graph
}

// missing is one publisher's part of a fill.
type missing struct {
	journal.Span
	born int64
}

func (f *fill) addSpan(span journal.Span, born int64) {
	f.goal.born = max(f.goal.born, born)
	if i, ok := f.index[span.Publisher()]; ok {
		f.spans[i].To, f.spans[i].born, f.goal.marks[i] = span.To, born, span.To
		return
	}
	f.index[span.Publisher()] = len(f.spans)
	f.spans, f.goal.marks = append(f.spans, missing{span, born}), append(f.goal.marks, span.To)
}

// spanOf returns the part of a publisher, which is empty if it has none.
func (f *fill) spanOf(publisher identity.Engine) missing {
	if i, ok := f.index[publisher]; ok {
		return f.spans[i]
	}
	return missing{}
}

func (f *fill) isEmpty() bool { return f.log.End == 1 }

func (f *fill) lostBefore() bool { return f.log.Flags&flagGivenUp != 0 }

// frees reports whether a reader that has read all there is in the fill should go on without the rest.
func (f *fill) frees(c *Cursor) bool {
	return f.complete || f.gaveUpAt >= c.openedAt || c.snapshot && f.exhaustedAt >= c.openedAt ||
		f.lostBefore() && (c.isStored() || f.t.n.Health() != nil)
}

// giveUp takes the verdict of a search.
func (f *fill) giveUp(s *search, reason messages.GapReason) {
	if !f.lostBefore() || reason == messages.GapRetention {
		f.reason = reason
	}
	f.log.SetFlags(flagGivenUp)
	f.search, f.gaveUpAt, f.asked, f.graph = nil, f.t.n.now, nil, s.graph
	f.t.fills.silent, f.t.fills.silentAt = nil, f.t.n.now
	for _, src := range s.carriers {
		if f.asked = append(f.asked, src.node); src.pending() {
			f.t.fills.silent = append(f.t.fills.silent, src.node)
		}
	}
	f.t.touch()
}

// reconsider withdraws the verdict from the readers that have yet to be told, once there is a carrier that was not asked.
func (f *fill) reconsider() {
	graph := f.t.n.graph
	if f.gaveUpAt == 0 || f.graph == graph {
		return
	}
	carriers := graph.Carriers(wire.KeyOf(f.t.id))
	if slices.ContainsFunc(carriers, func(node identity.Node) bool { return !slices.Contains(f.asked, node) }) {
		f.gaveUpAt, f.exhaustedAt = 0, 0
	}
	f.asked, f.graph = carriers, graph
}

// revive notes that a holder is back. If it goes away again, the wait starts anew.
func (f *fill) revive() {
	f.log.SetFlags(0)
	f.gaveUpAt, f.exhaustedAt = 0, 0
}

// serve searches for as long as a reader waits. It reports whether any open reader has yet to get past the fill.
func (f *fill) serve() (ahead bool) {
	if f.complete {
		return false
	}
	f.reconsider()
	t, wanted := f.t, false
	for _, c := range t.cursors {
		if c.isBefore(f) && c.needs(f) {
			ahead, wanted = ahead || !c.isStored(), wanted || !f.frees(c)
		}
	}
	switch {
	case !wanted:
		f.search = nil
		return ahead
	case f.search == nil:
		f.search = t.newSearch(f.log, f.goal)
		if f.lostBefore() && t.n.now-t.fills.silentAt < silentAfter {
			f.search.doubted = t.fills.silent
		}
	}
	if f.search.look() {
		f.judgeSearch(f.search)
	} else if f.search.left == 0 {
		f.complete, f.search = true, nil
	}
	return ahead
}

func (f *fill) judgeSearch(s *search) {
	if s.exhausted {
		f.exhaustedAt = f.t.n.now
	}
	switch loss := s.verdict(f.hasLater(), f.lostBefore()); {
	case loss == nil:
	case !loss.whole:
		s.giveUp(loss)
	default:
		if !f.lostBefore() {
			f.t.countMissed(s.left, loss.reason)
		}
		f.giveUp(s, loss.reason)
	}
}

// hasLater reports whether anything follows the fill.
func (f *fill) hasLater() bool {
	outer := f.t.fills.of(f.parent)
	return f.end < f.parent.End || outer != nil && outer.hasLater()
}

// precedes reports whether the event that ref names stands before the fill, given that its publisher has no part in it.
func (f *fill) precedes(ref messages.Ref) bool {
	seq, c := f.t.standing(ref.Publisher, ref.Seq), f.parent.Chain(ref.Publisher)
	if outer := f.t.fills.of(f.parent); c == nil && outer != nil {
		return outer.precedes(ref)
	}
	if c == nil || seq > c.Top.Seq {
		return seq == 0 || ref.Time <= f.t.log.Horizon
	}
	if seq <= c.Floor.Seq {
		return true
	}
	pos, err := f.parent.Find(c, seq)
	return err == nil && pos < f.first
}

// startChains has the fill's log begin where each of its spans does.
func (f *fill) startChains() {
	for _, span := range f.spans {
		f.log.Track(span.Publisher(), f.t.grantOf(span.Publisher()))
		if span.From > 1 {
			f.log.Skip(wire.Mark{Seq: span.From - 1, Time: span.To.Time, Head: span.To.Head}, f.bornBefore(span))
		}
	}
}

// bornBefore returns the Born of the event before a span. The fill goes on from that,
// or a reader from "now" that got that event could skip the next.
func (f *fill) bornBefore(span missing) int64 {
	c := f.parent.Chain(span.Publisher())
	if span.From-1 <= c.Floor.Seq {
		return c.FloorBorn
	}
	if pos, err := f.parent.Find(c, span.From-1); err == nil {
		if entries, err := f.parent.Entries(pos); err == nil {
			return entries[0].Born
		}
	}
	return span.born
}
