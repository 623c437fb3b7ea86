package protocol

import (
	"io"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// Cursor is a reader's place in a topic.
type Cursor struct {
	t   *topic
	log *journal.Log
	// at.Entry is the next entry to read, less its events, or gaps, up to at.Seq.
	at place.Place
	// end, once the cursor is stopped, is its end in the main log, and endCount the events before that.
	end, endCount uint64
	openedAt      int64
	missed        missedList
	err           error
	// snapshot says that it was stopped before it had begun to read, as an export is. It accounts for its whole log.
	begun, snapshot bool

	wake    func()
	waiting bool
	durable
}

// OpenCursor opens a cursor. Done is called once a new durable reader is stored, and otherwise at once.
func (n *Node) OpenCursor(options engine.CursorOptions, done func(error)) (*Cursor, error) {
	if n.stopped {
		return nil, engine.ErrClosed
	}
	t, err := n.ownTopic(options.Topic, toRead)
	if err != nil {
		return nil, err
	}
	t.replan()
	t.retain(false)
	c := &Cursor{t: t, end: never, openedAt: n.now, wake: options.Wake}
	if options.Durable != "" {
		err = c.openDurable(options, done)
	} else if err = c.start(options.Start); err == nil {
		done(nil)
	}
	if err != nil {
		return nil, err
	}
	t.log.Need(c.at.Since)
	t.cursors = append(t.cursors, c)
	if t.refused != "" {
		t.tellRefusal()
	}
	return c, nil
}

func (c *Cursor) enter(log *journal.Log) {
	c.log, c.at.Log, c.at.Entry, c.at.Seq, c.at.Count = log, log.ID, log.First, 0, log.FloorCount
	c.changed()
}

// readable reports whether Read has something to return or to look at.
func (c *Cursor) readable() bool {
	atEnd := c.at.Entry >= c.end
	if c.log != c.t.log {
		atEnd = c.at.Entry == c.log.End
	}
	return (c.at.Entry < c.log.Synced || atEnd) && c.awaitedFill() == nil
}

func (c *Cursor) prompt() {
	c.passOver()
	if c.waiting && (c.err != nil || len(c.missed.gaps) > 0 || c.readable() || c.stranded()) {
		if c.waiting = false; c.wake != nil {
			c.t.n.call(c.wake)
		}
	}
}

// Read returns the next items. With none, more says whether to call again at once;
// otherwise Wake is called when there may be some. It needs a Flush only if MustFlush says so.
func (c *Cursor) Read(maxBytes int) (items []engine.Item, more bool, err error) {
	if c.err != nil {
		return nil, false, c.err
	}
	c.begun = true
	if len(c.missed.gaps) > 0 {
		for _, gap := range c.missed.take() {
			items = append(items, c.gapItem(gap))
		}
		items[len(items)-1].At = position(c.at)
		return items, true, nil
	}
	if c.stranded() {
		return nil, false, io.EOF
	}
	var entries []*journal.Entry
	for steps := 0; len(c.missed.gaps) == 0 && c.readable() && steps < maxSteps && (maxBytes > 0 || len(items) == 0); steps++ {
		switch {
		case c.log != c.t.log && c.at.Entry == c.log.End:
			f := c.t.fills.of(c.log)
			c.leave(f, topMark, f.reason)
			continue
		case c.log == c.t.log && c.at.Entry >= c.end:
			err = io.EOF
		case len(entries) == 0:
			if entries, err = c.log.Entries(c.at.Entry); err != nil {
				c.t.n.readFailed(c.t, err)
			}
		}
		if err == nil && entries[0].Kind == journal.Gap && c.detour(entries[0]) {
			entries = nil
			continue
		}
		if err == nil {
			items, err = c.readEntry(items, entries[0])
		}
		if err != nil {
			if len(items) > 0 {
				err = nil // it comes again on the next call
			}
			return items, false, err
		}
		maxBytes -= int(entries[0].Size)
		c.at.Entry, c.at.Seq, c.at.Count, entries = entries[0].Pos+1, 0, entries[0].Count, entries[1:]
	}
	more = len(c.missed.gaps) > 0 || c.readable() || c.stranded()
	c.waiting = !more
	return items, more, nil
}

func (c *Cursor) readEntry(items []engine.Item, e *journal.Entry) ([]engine.Item, error) {
	at := c.at
	at.Count, at.Tag = e.Count, tagOf(e)
	switch e.Kind {
	case journal.Events:
		return c.readEvents(items, e, at)
	case journal.Gap:
		gaps := c.gapsOf(e)
		for i, gap := range gaps {
			items = append(items, c.gapItem(gap))
			if i == len(gaps)-1 {
				at.Entry, at.Seq = e.Pos+1, 0
				items[len(items)-1].At = position(at)
			}
		}
	case journal.Fork:
		if c.skips(e.Born, e.Born) {
			break
		}
		fork, err := c.log.Fork(e)
		if err != nil {
			if c.t.n.readFailed(c.t, err) {
				break
			}
			return items, err
		}
		at.Entry, at.Seq = e.Pos+1, 0
		items = append(items, engine.Item{Fork: fork, At: position(at)})
	}
	return items, nil
}

func (c *Cursor) readEvents(items []engine.Item, e *journal.Entry, at place.Place) ([]engine.Item, error) {
	span := &e.Spans[0]
	from, last := max(span.From, c.at.Seq+1), span.To.Seq
	if at.Seq = last; from > last || c.skips(e.Born, span.To.Time) {
		return items, nil
	}
	reason := messages.GapRevoked
	if standing := c.t.standing(span.Publisher(), last); standing >= from {
		run, err := c.log.Run(e)
		switch {
		case err == nil:
			item := engine.Item{Slice: engine.Slice{Run: run, To: int(last - run.Prev.Seq)}, At: position(at)}
			items = append(items, item.Cut(int(from-run.First()), int(standing-run.Prev.Seq)))
			from = standing + 1
		case c.t.n.readFailed(c.t, err):
			reason = messages.GapDamaged
		default:
			return items, err
		}
	}
	if from <= last {
		items = append(items, engine.Item{Gap: new(gapOf(span.Publisher(), from, last, reason)), At: position(at)})
	}
	return items, nil
}

func (c *Cursor) gapItem(gap messages.Gap) engine.Item {
	item := engine.Item{Gap: &gap}
	if chain := c.t.log.Chain(gap.Publisher); chain != nil && chain.Synced.Seq >= gap.Last {
		if item.Proof = new(chain.Synced.Head); chain.Floor.Seq >= gap.Last {
			item.Proof = new(chain.Floor.Head)
		}
	}
	return item
}

// gapsOf returns what a Gap entry means to this reader.
func (c *Cursor) gapsOf(e *journal.Entry) (gaps []messages.Gap) {
	if e.Forgotten > 0 && !c.skips(e.Born, e.Horizon) {
		gaps = append(gaps, messages.Gap{Count: e.Forgotten, Reason: e.Reason})
	}
	for i := range e.Spans {
		if span := &e.Spans[i]; !c.skips(e.Born, span.To.Time) {
			gaps = append(gaps, gapOf(span.Publisher(), span.From, span.To.Seq, e.Reason))
		}
	}
	return gaps
}

func position(at place.Place) messages.Position { return place.Seal[messages.Position](at) }

// Lag returns how many events are still to be read, or to be reported as missed.
func (c *Cursor) Lag() uint64 {
	if c.err != nil {
		return 0
	}
	last := c.t.log.SyncedCount
	if c.end != never {
		last = c.endCount
	}
	lag, count := c.missed.count, c.at.Count
	for f := c.t.fills.of(c.log); f != nil; f = c.t.fills.of(f.parent) {
		lag, count = lag+f.log.SyncedCount-min(count, f.log.SyncedCount), f.endCount
	}
	return lag + last - min(count, last)
}

// Stop makes the durable end of the log the cursor's end.
func (c *Cursor) Stop() {
	if c.err == nil && c.end == never {
		c.end, c.endCount = c.t.log.Synced, c.t.log.SyncedCount
		c.snapshot = !c.begun && c.stored == nil
		c.t.touch()
	}
}

// Close releases the cursor.
func (c *Cursor) Close() {
	if c.err == nil {
		c.waiting = false
		c.fail(engine.ErrClosed)
	}
}

func (c *Cursor) fail(err error) {
	c.err = err
	c.prompt()
	c.closeDurable()
	c.t.cursors = slices.DeleteFunc(c.t.cursors, func(other *Cursor) bool { return other == c })
	c.t.replan()
}
