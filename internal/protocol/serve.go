package protocol

import (
	"github.com/hearsay/hearsay/internal/journal"
	"github.com/hearsay/hearsay/internal/wire"
	"github.com/hearsay/hearsay/messages"
)

// maxSteps is the most entries that one turn of a feed, a page or a reader looks at.
const maxSteps = wire.MaxPageEntries

// seek returns the first position in log that v wants, or the Cut that stands before it.
func (v *view) seek(log *journal.Log) (uint64, *wire.Cut) {
	t := v.t
	cause := wire.Retention
	if log == t.log && t.has(flagShallow) {
		cause = wire.Skipped
	}
	if cut := v.cut(log, cause, log.FloorBorn, marksOf(log, floorMark)); cut != nil {
		return 0, cut
	}
	pos := log.End
	for _, c := range log.Chains {
		if first, ok := v.wants(c.Publisher, &c.Top); ok && !c.Empty() {
			at, err := log.Find(c, max(first, c.Floor.Seq+1))
			if err != nil {
				t.n.readFailed(t, err)
				at = log.First
			}
			pos = min(pos, at)
		}
	}
	return pos, nil
}

// collect appends the frames that v wants of log from pos on, until it has used
// up budget or meets a Cut. It returns the position to go on from.
func (v *view) collect(log *journal.Log, pos uint64, frames []wire.Frame, budget *int) (uint64, []wire.Frame, *wire.Cut) {
	t := v.t
	var entries []*journal.Entry
	for steps := 0; pos < log.End && *budget > 0 && steps < maxSteps; pos, steps, entries = pos+1, steps+1, entries[1:] {
		if len(entries) == 0 {
			var err error
			if entries, err = log.Entries(pos); err != nil {
				// Not knowing what the entry was, this node can vouch for nothing after it.
				return log.End, frames, v.cut(log, t.causeOfUnread(err), t.n.now, marksOf(log, syncedMark))
			}
		}
		e := entries[0]
		if !v.wantsEntry(e) {
			continue
		}
		if t.withheld(log, e) {
			break
		}
		frame, cut := v.frameOf(log, e)
		if cut != nil {
			return pos, frames, cut
		}
		if frame != nil {
			frames = append(frames, frame)
			*budget -= wire.Weight(frame)
		}
	}
	return pos, frames, nil
}

// causeOfUnread is what a peer is told of events that the store did not give back.
// An error other than damage may pass, so the peer should go on asking.
func (t *topic) causeOfUnread(err error) wire.Cause {
	if t.n.readFailed(t, err) {
		return wire.Unavailable
	}
	return wire.Skipped
}

// withheld reports whether e is this node's own run and not yet durable. Sent
// now, a crash could make the node sign something else under the same seq.
func (t *topic) withheld(log *journal.Log, e *journal.Entry) bool {
	return e.Pos >= log.Synced && e.Kind == journal.Events && e.Spans[0].Publisher() == t.n.engine
}

func (v *view) frameOf(log *journal.Log, e *journal.Entry) (wire.Frame, *wire.Cut) {
	t := v.t
	cause := wire.Unavailable
	switch e.Kind {
	case journal.Events:
		run, err := log.Run(e)
		if err != nil {
			cause = t.causeOfUnread(err)
			break
		}
		entry := &wire.Entry{Run: run, Age: max(t.n.now-e.Born, 0)}
		c := v.raise(e.Spans[0].To.Head.Ref)
		if c.sent = new(e.Spans[0].To); !c.introduced {
			entry.Advert, c.introduced = log.Chain(run.Publisher()).Advert, true
		}
		t.counters.Sent += e.Len()
		return entry, nil
	case journal.Fork:
		fork, err := log.Fork(e)
		if err != nil {
			t.n.readFailed(t, err)
			return nil, nil
		}
		return fork, nil
	case journal.Gap:
		if e.Reason == messages.GapRetention {
			cause = wire.Retention
		}
	}
	marks := make([]wire.Mark, len(e.Spans))
	for i, span := range e.Spans {
		marks[i] = span.To
	}
	return nil, v.cut(log, cause, e.Born, marks)
}

// A fetch moves one Page for each round trip. Its size starts small, and follows what the path can carry.
const (
	minPageBytes = 32 << 10
	maxPageBytes = 1 << 20
)

// page answers a Fetch. While the events cannot be read it returns nil, since
// any answer would let the asker give them up.
func (t *topic) page(fetch *wire.Fetch) *wire.Page {
	page := &wire.Page{Topic: fetch.Topic, ID: fetch.ID}
	v := t.viewOfFetch(fetch)
	if fetch.Probe {
		marks := marksOf(t.log, syncedMark)
		if page.Cut = v.cut(t.log, wire.Skipped, t.n.now, marks); page.Cut != nil && !fetch.Open {
			page.Cut = t.viewOfSubscribe(&wire.Subscribe{}).cut(t.log, wire.Skipped, t.n.now, marks)
		}
		return page
	}
	for _, log := range t.logs() {
		pos, cut := v.seek(log)
		var frames []wire.Frame
		if cut == nil {
			_, frames, cut = v.collect(log, pos, nil, new(min(max(fetch.MaxBytes, 1), maxPageBytes)))
			if len(frames) == 0 && cut != nil && cut.Cause == wire.Skipped {
				return nil
			}
		}
		for _, frame := range frames {
			page.Entries = append(page.Entries, frame.(*wire.Entry))
		}
		if len(frames) == 0 {
			page.Cut = cut
		}
		if len(frames) > 0 || cut != nil {
			break
		}
	}
	return page
}

// logs returns the topic's logs in reading order.
func (t *topic) logs() []*journal.Log {
	if t.past != nil {
		return []*journal.Log{t.past, t.log}
	}
	return []*journal.Log{t.log}
}
