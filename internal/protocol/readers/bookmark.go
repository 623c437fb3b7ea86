package readers

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// bookmark is where a reader stands in a topic, and what it has yet to be told that it missed.
type bookmark struct {
	topic *topiclog.Topic
	// log is the topic's, or that of a fill.
	log *journal.Log
	// at.Entry is the next entry to read, less its events, or gaps, up to at.Seq.
	at place.Place
	// end, once the reader is stopped, is its end in the main log, and endCount the events before that.
	end, endCount uint64
	missed        missedList
	// acked are events that the reader has dealt with already, so it does not miss them.
	acked work.Set
	// onMove, unless nil, follows each change that the reader did not make itself.
	onMove func()
}

// moveTo puts the bookmark before the entry at pos, which has count events before it.
func (b *bookmark) moveTo(log *journal.Log, pos, count uint64) {
	b.log, b.at.Log, b.at.Entry, b.at.Seq, b.at.Count = log, log.ID, pos, 0, count
	b.moved()
}

func (b *bookmark) moved() {
	if b.onMove != nil {
		b.onMove()
	}
}

func (b *bookmark) enter(log *journal.Log) { b.moveTo(log, log.First, log.FloorCount) }

func (b *bookmark) miss(publisher identity.Engine, first, last uint64, reason messages.GapReason) {
	for _, r := range b.acked.Missing(publisher, seqs.Range{First: first, Last: last}) {
		b.missed.add(gapOf(publisher, r.First, r.Last, reason))
	}
}

// skips reports whether an event is from before the reader's start. For "now",
// the publisher's clock and the age that peers measured must both say so.
func (b *bookmark) skips(born, published int64) bool {
	return published < b.at.Since && (b.at.ByTime || born < b.at.Since)
}

func (b *bookmark) skipsFloor(chain *journal.Chain) bool {
	return chain.Floor.Seq == 0 || b.skips(chain.FloorBorn, chain.Floor.Time)
}

func (b *bookmark) skipsFloors(log *journal.Log) bool {
	return !slices.ContainsFunc(log.Chains, func(chain *journal.Chain) bool { return !b.skipsFloor(chain) })
}

// passOver moves past events from before the reader's start as they come, so
// that they do not count as its lag. Those only in the store wait for a read.
func (b *bookmark) passOver() {
	for b.at.Since > 0 && b.at.Entry < b.log.Synced && (b.log != b.topic.Log || b.at.Entry < b.end) {
		e := b.log.Recent(b.at.Entry)
		if e == nil || e.Kind != journal.Events || !b.skips(e.Born, e.Spans[0].To.Time) {
			return
		}
		b.moveTo(b.log, e.Pos+1, e.Count)
	}
}

// gapsOf returns what a Gap entry means to this reader.
func (b *bookmark) gapsOf(e *journal.Entry) (gaps []messages.Gap) {
	if e.Forgotten > 0 && !b.skips(e.Born, e.Horizon) {
		gaps = append(gaps, messages.Gap{Count: e.Forgotten, Reason: e.Reason})
	}
	for i := range e.Spans {
		if span := &e.Spans[i]; !b.skips(e.Born, span.To.Time) {
			gaps = append(gaps, gapOf(span.Publisher(), span.From, span.To.Seq, e.Reason))
		}
	}
	return gaps
}

func (b *bookmark) lose(log *journal.Log, e *journal.Entry, count uint64) {
	if b.log != log || b.at.Entry > e.Pos {
		return
	}
	switch {
	case log == b.topic.Log && e.Pos >= b.end:
	case e.Kind == journal.Gap:
		for _, gap := range b.gapsOf(e) {
			gap.Reason = messages.GapRetention // or it could still have been filled in
			b.missed.add(gap)
		}
	case e.Kind == journal.Events && !b.skips(e.Born, e.Spans[0].To.Time):
		span := &e.Spans[0]
		b.miss(span.Publisher(), max(span.From, b.at.Seq+1), span.From+count-1, messages.GapRetention)
	}
	if count == e.Len() {
		b.moveTo(log, e.Pos+1, e.Count)
	} else if seq := e.Spans[0].From + count - 1; seq > b.at.Seq {
		b.at.Seq, b.at.Count = seq, log.FloorCount+count
		b.moved()
	}
}

// lag returns how many events are still to be read, or to be reported as missed.
func (b *bookmark) lag() uint64 {
	fills, last := &b.topic.Fills, b.topic.Log.SyncedCount
	if b.end != env.Never {
		last = b.endCount
	}
	lag, count := b.missed.count, b.at.Count
	for f := fills.Of(b.log); f != nil; f = fills.Of(f.Parent) {
		lag, count = lag+f.Log.SyncedCount-min(count, f.Log.SyncedCount), f.EndCount
	}
	return lag + last - min(count, last)
}

// needs reports whether any of a fill's events is due to the reader.
func (b *bookmark) needs(f *topiclog.Fill) bool {
	return (b.log == f.Log || b.topic.Fills.PathTo(f.Parent, f.First)[0] < b.end) &&
		slices.ContainsFunc(f.Spans, func(span topiclog.Missing) bool { return !b.skips(span.Born, span.To.Time) })
}

// isBefore reports whether the reader has yet to get past a fill.
func (b *bookmark) isBefore(f *topiclog.Fill) bool {
	return b.topic.Fills.Compare(b.log, b.at.Entry, f.Parent, f.End) < 0
}

// standsAt reports whether the reader's next step is into a fill.
func (b *bookmark) standsAt(f *topiclog.Fill) bool {
	return b.log == f.Parent && b.at.Entry == f.First && b.needs(f)
}

// enterFill tells the reader what retention has taken of a fill, and goes to the rest.
func (b *bookmark) enterFill(f *topiclog.Fill) {
	for _, span := range f.Spans {
		if chain := f.Log.Chain(span.Publisher()); !b.skipsFloor(chain) {
			b.miss(span.Publisher(), span.From, chain.Floor.Seq, messages.GapRetention)
		}
	}
	b.enter(f.Log)
}

// leaveFill goes on after a fill, and tells the reader that it misses the part that it has not come to.
func (b *bookmark) leaveFill(f *topiclog.Fill, reason messages.GapReason) {
	for _, span := range f.Spans {
		from, last := span.From, b.topic.LastValid(span.Publisher(), span.To.Seq)
		if chain := f.Log.Chain(span.Publisher()); chain != nil {
			reached := chain.Floor // if it is not at the end, retention has brought it here
			if b.log == f.Log && b.at.Entry == f.Log.End {
				reached = chain.Top
			}
			from = max(from, reached.Seq+1)
		}
		if !b.skips(span.Born, span.To.Time) {
			b.miss(span.Publisher(), from, last, reason)
		}
	}
	b.moveTo(f.Parent, f.End, f.EndCount)
}
