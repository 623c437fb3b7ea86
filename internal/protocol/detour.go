package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// How a cursor turns into a fill, and comes back.

// needs reports whether any of a fill's events is due to the reader.
func (c *Cursor) needs(f *fill) bool {
	return (c.log == f.log || c.t.fills.pathTo(f.parent, f.first)[0] < c.end) &&
		slices.ContainsFunc(f.spans, func(span missing) bool { return !c.skips(span.born, span.To.Time) })
}

// isBefore reports whether the cursor has yet to get past a fill.
func (c *Cursor) isBefore(f *fill) bool {
	return c.t.fills.compare(c.log, c.at.Entry, f.parent, f.end) < 0
}

// standsAt reports whether the cursor's next step is into a fill.
func (c *Cursor) standsAt(f *fill) bool {
	return c.log == f.parent && c.at.Entry == f.first && c.needs(f)
}

// awaitedFill returns the fill that the cursor can neither read from nor go past just now, or nil.
// It waits outside an empty one, which may be dropped.
func (c *Cursor) awaitedFill() *fill {
	for _, f := range c.t.fills.all {
		if (c.log == f.log && c.at.Entry == f.log.End || f.isEmpty() && c.standsAt(f)) && !f.frees(c) {
			return f
		}
	}
	return nil
}

// stranded reports whether a stopped cursor ends here, before events that no holder within reach
// supplies. They have not been given up, so a reader that resumes may still get them.
func (c *Cursor) stranded() bool {
	if c.end == never {
		return false
	}
	f := c.awaitedFill()
	return f != nil && f.exhaustedAt >= c.openedAt
}

// detour is for a cursor that has come to gap. It reports whether a fill takes the gap's place.
func (c *Cursor) detour(gap *journal.Entry) bool {
	f := c.t.fills.at(c.log, gap.Pos)
	if f == nil {
		gaps := c.t.fills.gapsTogether(c.log, gap.Pos)
		if slices.ContainsFunc(gaps, func(e *journal.Entry) bool { return len(c.gapsOf(e)) > 0 }) {
			f = c.t.fills.reopen(c.log, gaps)
		}
	}
	switch {
	case f == nil || !c.needs(f):
		return false
	case !f.isEmpty():
		c.enterFill(f)
	case f.frees(c):
		c.leave(f, topMark, f.reason)
	}
	return true
}

// enterFill tells the reader what retention has taken of a fill, and goes to the rest.
func (c *Cursor) enterFill(f *fill) {
	for _, span := range f.spans {
		if chain := f.log.Chain(span.Publisher()); !c.skipsFloor(chain) {
			c.miss(span.Publisher(), span.From, chain.Floor.Seq, messages.GapRetention)
		}
	}
	c.enter(f.log)
}

// leave goes on after a fill, and tells the reader what it has missed beyond the marks that it has reached.
func (c *Cursor) leave(f *fill, reached func(*journal.Chain) wire.Mark, reason messages.GapReason) {
	for _, span := range f.spans {
		from, last := span.From, c.t.standing(span.Publisher(), span.To.Seq)
		if chain := f.log.Chain(span.Publisher()); chain != nil {
			from = max(from, reached(chain).Seq+1)
		}
		if !c.skips(span.born, span.To.Time) {
			c.miss(span.Publisher(), from, last, reason)
		}
	}
	c.log, c.at.Log, c.at.Entry, c.at.Seq, c.at.Count = f.parent, f.parent.ID, f.end, 0, f.endCount
	c.changed()
}
