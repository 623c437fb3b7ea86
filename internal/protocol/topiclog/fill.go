package topiclog

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/netmap"
	"github.com/hearsay/hearsay/messages"
)

// A log is only ever appended to, so events that it went past cannot be put in their place.
// They go in a fill: a second log, which stands for a gap, or for all that lies behind a shallow
// floor. Either is closed under causality, so a reader that turns into the fill there, and then
// comes back, reads in causal order. A reader that gives up on a fill is told the rest as a gap.

// flagGivenUp, on a fill's log, says that its wait has ended once, so that later readers do not wait again.
const flagGivenUp = 1 << 16

// Fill is a log of what the entries of Parent, from First up to but excluding End, stand for.
type Fill struct {
	Log, Parent *journal.Log
	// First is 0 for what lies behind the parent's floor. Otherwise Gaps are those entries.
	First, End uint64
	Gaps       []*journal.Entry
	// EndCount is the parent's count of events at End.
	EndCount uint64
	// Spans and Goal both say what it must come to hold.
	Spans []Missing
	Goal  *Goal
	// Reason is what readers are told of the events that they do not get.
	Reason messages.GapReason
	// Searching says that its events are being looked for.
	Searching, Complete bool
	// GaveUpAt, unless 0, lets the readers that had opened by then go on without the rest.
	// ExhaustedAt, when no holder was last found, does that for snapshots, and ends other stopped readers.
	GaveUpAt, ExhaustedAt int64

	topic *Topic
	index map[identity.Engine]int // in Spans
	// asked are the carriers that GaveUpAt rests on, less those that have left the map since. They were last seen among carriers.
	asked    []identity.Node
	carriers *netmap.Carriers
}

// Missing is one publisher's part of a fill.
type Missing struct {
	journal.Span
	Born int64
}

func (f *Fill) addSpan(span journal.Span, born int64) {
	f.Goal.Born = max(f.Goal.Born, born)
	if i, ok := f.index[span.Publisher()]; ok {
		f.Spans[i].To, f.Spans[i].Born, f.Goal.Marks[i] = span.To, born, span.To
		return
	}
	f.index[span.Publisher()] = len(f.Spans)
	f.Spans, f.Goal.Marks = append(f.Spans, Missing{span, born}), append(f.Goal.Marks, span.To)
}

// SpanOf returns the part of a publisher, which is empty if it has none.
func (f *Fill) SpanOf(publisher identity.Engine) Missing {
	if i, ok := f.index[publisher]; ok {
		return f.Spans[i]
	}
	return Missing{}
}

// IsEmpty reports whether the fill has never had an entry.
func (f *Fill) IsEmpty() bool { return f.Log.End == 1 }

// WasGivenUp reports whether a wait for its events has ended, and no holder has returned since.
func (f *Fill) WasGivenUp() bool { return f.Log.Flags&flagGivenUp != 0 }

// GiveUp ends the wait, since none of the nodes asked, which were chosen from carriers, supplies the events.
func (f *Fill) GiveUp(reason messages.GapReason, asked []identity.Node, carriers *netmap.Carriers) {
	if !f.WasGivenUp() || reason == messages.GapRetention {
		f.Reason = reason
	}
	f.Log.SetFlags(flagGivenUp)
	f.GaveUpAt, f.asked, f.carriers = f.topic.Env.Now, asked, carriers
	f.topic.Touch()
}

// Reconsider has the readers that are yet to be told of the gap wait again, once there is a carrier that was not asked.
func (f *Fill) Reconsider() {
	if f.GaveUpAt == 0 || f.carriers == f.topic.Carriers(true) {
		return
	}
	f.carriers = f.topic.Carriers(true)
	holders := Holders(f.carriers)
	if slices.ContainsFunc(holders, func(node identity.Node) bool { return !slices.Contains(f.asked, node) }) {
		f.GaveUpAt, f.ExhaustedAt = 0, 0
	}
	f.asked = holders
}

// Revive notes that a holder is back. If it goes away again, the wait starts anew.
func (f *Fill) Revive() {
	f.Log.SetFlags(0)
	f.GaveUpAt, f.ExhaustedAt = 0, 0
}

// HasLater reports whether anything follows the fill.
func (f *Fill) HasLater() bool {
	outer := f.topic.Fills.Of(f.Parent)
	return f.End < f.Parent.End || outer != nil && outer.HasLater()
}

// Precedes reports whether the event that ref names stands before the fill, given that its publisher has no part in it.
// The error is that of reading the parent.
func (f *Fill) Precedes(ref messages.Ref) (bool, error) {
	seq, c := f.topic.LastValid(ref.Publisher, ref.Seq), f.Parent.Chain(ref.Publisher)
	switch outer := f.topic.Fills.Of(f.Parent); {
	case c == nil && outer != nil:
		return outer.Precedes(ref)
	case c == nil || seq > c.Top.Seq:
		return seq == 0 || ref.Time <= f.topic.Log.Horizon, nil
	case seq <= c.Floor.Seq:
		return true, nil
	}
	pos, err := f.Parent.Find(c, seq)
	return err == nil && pos < f.First, err
}

// startChains has the fill's log begin where each of its spans does. A chain goes on from the
// Born of the event before, or a reader from "now" that got that event could skip the next.
func (f *Fill) startChains() {
	for _, span := range f.Spans {
		f.Log.Track(span.Publisher(), f.topic.GrantOf(span.Publisher()))
		if span.From == 1 {
			continue
		}
		born := cmp.Or(span.BornBefore, span.Born)
		if c := f.Parent.Chain(span.Publisher()); span.From-1 <= c.Floor.Seq {
			born = c.FloorBorn
		}
		f.Log.Skip(wire.Mark{Seq: span.From - 1, Time: span.To.Time, Head: span.To.Head}, born)
	}
}
