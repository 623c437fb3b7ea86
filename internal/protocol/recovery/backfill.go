package recovery

import (
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// backfill opens a fill for all that an archived topic went past, as a reader from the beginning would, but reads no events.
type backfill struct {
	topic *topiclog.Topic
	// doneAt is one more than the topic's MapChanges when every gap last had a fill. A new carrier may hold one that has lost its fill since.
	doneAt uint64
}

func (b *backfill) update() {
	t := b.topic
	if !t.Archived() {
		b.doneAt = 0
		return
	}
	if t.Fills.Past == nil && t.Has(topiclog.Shallow) {
		t.Fills.OpenPast()
	}
	if b.doneAt > t.MapChanges {
		return
	}
	logs := []*journal.Log{t.Log}
	for _, f := range t.Fills.All {
		logs = append(logs, f.Log)
	}
	for _, log := range logs {
		for _, c := range log.Chains {
			if !b.reopenGaps(log, c) {
				return
			}
		}
	}
	b.doneAt = t.MapChanges + 1
}

// reopenGaps opens fills for one publisher's gaps in log. It reports false if it must wait for room or a read.
func (b *backfill) reopenGaps(log *journal.Log, c *journal.Chain) bool {
	t := b.topic
	for before := c.Synced.Seq; ; {
		missing := b.unfilled(log, c).Within(seqs.Range{First: 1, Last: before})
		if len(missing) == 0 {
			return true
		}
		if !t.Fills.HasRoom() {
			return false
		}
		last := missing[len(missing)-1]
		gaps, err := b.gapsAround(log, c, last.Last)
		if t.StartRead(err) {
			return false
		}
		if len(gaps) == 0 || t.Fills.Reopen(log, gaps) == nil { // a chain remembers only its latest gaps, so these may be held
			before = last.First - 1
		}
	}
}

// unfilled returns the publisher's events that log covers without holding them, and that have no fill.
func (b *backfill) unfilled(log *journal.Log, c *journal.Chain) seqs.Set {
	if c.HeldFrom <= c.Floor.Seq+1 {
		return nil
	}
	known := c.Stored()
	for _, f := range b.topic.Fills.All {
		if span := f.SpanOf(c.Publisher); f.Parent == log && span.From > 0 {
			known = known.With(seqs.Range{First: span.From, Last: span.To.Seq})
		}
	}
	return seqs.Set{}.With(seqs.Range{First: c.Floor.Seq + 1, Last: c.Synced.Seq}).Without(known)
}

// gapsAround returns the gaps to fill together, from the first of those that stand with that of seq. The error is a job.
func (b *backfill) gapsAround(log *journal.Log, c *journal.Chain, seq uint64) ([]*journal.Entry, error) {
	fills := &b.topic.Fills
	e, err := log.EntryOf(c, seq)
	if err != nil || e.Kind != journal.Gap {
		return nil, err
	}
	imported := func(e *journal.Entry) bool {
		return e.Kind == journal.Gap && e.Reason == messages.GapRetention && e.Forgotten == 0 && len(e.Spans) == 1
	}
	for imported(e) && e.Pos > log.First && fills.Over(log, e.Pos-1) == nil {
		earlier, err := log.Entry(e.Pos - 1)
		if job.Of(err) != nil {
			return nil, err
		}
		if err != nil || !imported(earlier) {
			break
		}
		e = earlier
	}
	return fills.GapsTogether(log, e.Pos)
}
