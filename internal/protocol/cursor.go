package protocol

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/journal"
	"github.com/hearsay/hearsay/internal/place"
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
	missed        missedList
	err           error

	wake    func()
	waiting bool
	durable
}

// OpenCursor opens a cursor. Done is called once a new durable reader is stored, and otherwise at once.
func (n *Node) OpenCursor(options engine.CursorOptions, done func(error)) (*Cursor, error) {
	if n.stopped {
		return nil, engine.ErrStopped
	}
	t, err := n.ownTopic(options.Topic)
	if err != nil {
		return nil, err
	}
	t.replan()
	t.retain(false)
	c := &Cursor{t: t, end: never, wake: options.Wake}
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
	return c, nil
}

func (c *Cursor) start(start messages.Start) error {
	t, after := c.t, place.Of(start.After)
	switch {
	case after.Count > 0 || after.Log == t.log.ID && !start.After.IsZero():
		return c.resume(after)
	case !start.After.IsZero(): // nothing had been read, so it does not matter from which log
		c.at.Since, c.at.ByTime = after.Since, after.ByTime
	case start.Beginning:
	case !start.Time.IsZero():
		c.at.Since, c.at.ByTime = nanos(start.Time), true
	case !start.NowAsOf.IsZero():
		c.at.Since = min(nanos(start.NowAsOf), t.n.now)
	default:
		c.log, c.at = t.log, place.Place{Log: t.log.ID, Entry: t.log.Synced, Count: t.log.SyncedCount, Since: t.n.now}
		return nil
	}
	needsPast := !c.skipsFloors(t.log)
	if needsPast && t.past == nil && t.has(flagShallow) {
		t.openPast()
	}
	if c.enter(t.log); needsPast && t.past != nil {
		c.enter(t.past)
	}
	log := c.log
	if !c.skips(log.FloorBorn, log.Horizon) {
		c.missed.add(messages.Gap{Count: log.FloorForgotten, Reason: messages.GapRetention})
	}
	for _, chain := range log.Chains {
		if !c.skipsFloor(chain) {
			c.miss(chain.Publisher, 1, chain.Floor.Seq, messages.GapRetention)
		}
	}
	if log == t.log && !slices.ContainsFunc(log.Chains, func(chain *journal.Chain) bool { return !c.skips(chain.Born, chain.Top.Time) }) {
		c.at.Entry, c.at.Count = log.Synced, log.SyncedCount
	}
	c.passOver()
	return nil
}

// passOver moves past events from before the reader's start as they come, so
// that they do not count as its lag. Those only in the store wait for Read.
func (c *Cursor) passOver() {
	for c.err == nil && c.at.Since > 0 && c.at.Entry < min(c.log.Synced, c.end) {
		e := c.log.Cached(c.at.Entry)
		if e == nil || e.Kind != journal.Events || !c.skips(e.Born, e.Spans[0].To.Time) {
			return
		}
		c.at.Entry, c.at.Seq, c.at.Count = e.Pos+1, 0, e.Count
		c.changed()
	}
}

// resume starts after a saved position. What retention has taken since is known
// by its number, and also by name if it can only be one publisher's.
func (c *Cursor) resume(at place.Place) error {
	t := c.t
	log := t.log
	if t.past != nil && at.Log == t.past.ID {
		log = t.past
	}
	if at.Log&^pastBits != t.log.ID || at.Log == log.ID && (at.Entry > log.Synced || at.Count > log.SyncedCount) {
		return fmt.Errorf("%w: it is from another node or topic, or this node's log has been replaced; start from the beginning or from now", engine.ErrForeignPosition)
	}
	if at.Log == log.ID && at.Tag != 0 && log.First <= at.Entry {
		var entries []*journal.Entry
		var err error
		if at.Entry < log.Synced {
			if entries, err = log.Entries(at.Entry); err != nil {
				return err
			}
		}
		if len(entries) == 0 || tagOf(entries[0]) != at.Tag {
			return fmt.Errorf("%w: this node's log has been restored from a backup since; start from the beginning, a time or now", engine.ErrForeignPosition)
		}
	}
	at.Tag = 0
	gone := marksOf(log, floorMark)
	floorCount := log.FloorCount
	if at.Log != log.ID { // of a past that has been dropped, and that counted from the topic's start
		floorCount = 0
		for _, mark := range gone {
			floorCount += mark.Seq
		}
	}
	c.log, c.at = log, at
	if at.Log != log.ID || at.Entry < log.First || at.Count < floorCount {
		count := floorCount - min(at.Count, floorCount)
		switch {
		case c.skipsFloors(log) && c.skips(log.FloorBorn, log.Horizon):
		case len(gone) == 1 && count <= gone[0].Seq:
			c.miss(gone[0].Head.Publisher, gone[0].Seq-count+1, gone[0].Seq, messages.GapRetention)
		default:
			c.missed.add(messages.Gap{Count: count, Reason: messages.GapRetention})
		}
		c.enter(log)
		return nil
	}
	if at.Seq == 0 && at.Entry < log.Synced {
		// The position may stand at a floor inside a run, which a crash has since moved back. Its gap stays final.
		entries, err := log.Entries(at.Entry)
		if err != nil {
			return err
		}
		if e := entries[0]; e.Kind == journal.Events && at.Count < e.Count && e.Count-at.Count < e.Len() {
			c.at.Seq = e.Spans[0].To.Seq - (e.Count - at.Count)
		}
	}
	return nil
}

func tagOf(e *journal.Entry) uint64 {
	if e.Kind != journal.Events {
		return 0
	}
	return uint64(binary.BigEndian.Uint32(e.Spans[0].To.Head.ID[:]))
}

func (c *Cursor) enter(log *journal.Log) {
	c.log, c.at.Log, c.at.Entry, c.at.Seq, c.at.Count = log, log.ID, log.First, 0, log.FloorCount
	c.changed()
}

// skips reports whether an event is from before the reader's start. For "now",
// the publisher's clock and the age that peers measured must both say so.
func (c *Cursor) skips(born, published int64) bool {
	return published < c.at.Since && (c.at.ByTime || born < c.at.Since)
}

func (c *Cursor) skipsFloor(chain *journal.Chain) bool {
	return chain.Floor.Seq == 0 || c.skips(chain.FloorBorn, chain.Floor.Time)
}

func (c *Cursor) skipsFloors(log *journal.Log) bool {
	return !slices.ContainsFunc(log.Chains, func(chain *journal.Chain) bool { return !c.skipsFloor(chain) })
}

// readable reports whether Read has something to return or to look at.
func (c *Cursor) readable() bool {
	if c.log == c.t.past {
		return c.at.Entry < c.log.Synced || c.t.backfilled && c.at.Entry == c.log.End
	}
	return c.at.Entry < c.log.Synced || c.at.Entry >= c.end
}

func (c *Cursor) prompt() {
	c.passOver()
	if c.waiting && (c.err != nil || len(c.missed.gaps) > 0 || c.readable()) {
		if c.waiting = false; c.wake != nil {
			c.t.n.call(c.wake)
		}
	}
}

// Read returns the next items. With none, more says whether to call again at once;
// otherwise Wake is called when there may be some.
func (c *Cursor) Read(maxBytes int) (items []engine.Item, more bool, err error) {
	if c.err != nil {
		return nil, false, c.err
	}
	if len(c.missed.gaps) > 0 {
		for _, gap := range c.missed.take() {
			items = append(items, c.gapItem(gap))
		}
		items[len(items)-1].At = position(c.at)
		return items, true, nil
	}
	var entries []*journal.Entry
	for steps := 0; c.readable() && steps < maxSteps && (maxBytes > 0 || len(items) == 0); steps++ {
		switch {
		case c.log == c.t.past && c.at.Entry == c.log.End:
			c.enter(c.t.log)
			continue
		case c.log == c.t.log && c.at.Entry >= c.end:
			err = io.EOF
		case len(entries) == 0:
			if entries, err = c.log.Entries(c.at.Entry); err != nil {
				c.t.n.readFailed(c.t, err)
			}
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
	more = c.readable()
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
	main := c.t.log
	last := main.SyncedCount
	if c.end != never {
		last = c.endCount
	}
	if c.log == main {
		return c.missed.count + last - min(c.at.Count, last)
	}
	return c.missed.count + c.log.SyncedCount - min(c.at.Count, c.log.SyncedCount) + last - min(main.FloorCount, last)
}

// Stop makes the durable end of the log the cursor's end.
func (c *Cursor) Stop() {
	if c.err == nil && c.end == never {
		c.end, c.endCount = c.t.log.Synced, c.t.log.SyncedCount
		c.t.touch()
	}
}

// Close releases the cursor.
func (c *Cursor) Close() {
	if c.err == nil {
		c.waiting = false
		c.fail(engine.ErrStopped)
	}
}

func (c *Cursor) fail(err error) {
	c.err = err
	c.prompt()
	c.closeDurable()
	c.t.cursors = slices.DeleteFunc(c.t.cursors, func(other *Cursor) bool { return other == c })
	c.t.replan()
}
