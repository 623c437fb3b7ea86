package protocol

import (
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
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

// portion is how much to take from a log: about so many bytes, in runs no larger than largest.
type portion struct {
	bytes   int
	largest int64
}

// collected is what was taken from a log for another node.
type collected struct {
	frames []wire.Frame
	// next is the position to go on from.
	next uint64
	// cut, unless nil, stands there. Unread says that this is only because the store failed, which may pass.
	cut    *wire.Cut
	unread bool
	// needsRoom, unless 0, is the size of the run that stands there.
	needsRoom int64
}

// entries returns the frames that were collected for a Fetch, which wants no forks.
func (c *collected) entries() []*wire.Entry {
	entries := make([]*wire.Entry, len(c.frames))
	for i, frame := range c.frames {
		entries[i] = frame.(*wire.Entry)
	}
	return entries
}

// collect takes the frames that v wants of log from pos on, until it has its portion or meets a Cut.
func (v *view) collect(log *journal.Log, pos uint64, p portion) (got collected) {
	t := v.t
	var entries []*journal.Entry
	for got.next = pos; got.next < log.End && p.bytes > 0 && got.next < pos+maxSteps; got.next, entries = got.next+1, entries[1:] {
		if len(entries) == 0 {
			var err error
			if entries, err = log.Entries(got.next); err != nil {
				// Not knowing what the entry was, this node can vouch for nothing after it.
				got.next, got.cut = log.End, v.cut(log, t.causeOfUnread(err), t.n.now, marksOf(log, syncedMark))
				break
			}
		}
		e := entries[0]
		if !v.wantsEntry(e) {
			continue
		}
		if t.withheld(log, e) {
			break
		}
		if e.Size > p.largest {
			got.needsRoom = e.Size
			break
		}
		var frame wire.Frame
		if frame, got.cut = v.frameOf(log, e); got.cut != nil {
			break
		}
		if frame != nil {
			got.frames = append(got.frames, frame)
			p.bytes -= wire.Weight(frame)
		}
	}
	got.unread = got.cut != nil && got.cut.Cause == wire.Skipped
	return got
}

// collectFirst takes about so many bytes of the first runs that v wants of log and the fills within it, and says which log has them.
func (v *view) collectFirst(log *journal.Log, bytes int) (*journal.Log, collected) {
	inFill := func(pos uint64) (*journal.Log, collected, bool) {
		f := v.t.fills.over(log, pos)
		if f == nil {
			return nil, collected{}, false
		}
		inner, got := v.collectFirst(f.log, bytes)
		return inner, got, len(got.frames) > 0 || got.cut != nil
	}
	if inner, got, ok := inFill(0); ok {
		return inner, got
	}
	pos, cut := v.seek(log)
	if cut != nil {
		return log, collected{cut: cut}
	}
	got := v.collect(log, pos, portion{bytes: bytes, largest: never})
	if len(got.frames) == 0 && got.cut != nil {
		if inner, got, ok := inFill(got.next); ok {
			return inner, got
		}
	}
	return log, got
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

// Without a transfer, a fetch moves one Page for each round trip. Its size starts small, and follows what the path can carry.
const (
	minPageBytes = 32 << 10
	maxPageBytes = 1 << 20
)

// page answers a Fetch that asks for no transfer. While the events cannot be read it returns nil, since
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
	switch _, got := v.collectFirst(t.log, min(max(fetch.MaxBytes, 1), maxPageBytes)); {
	case len(got.frames) > 0:
		page.Entries = got.entries()
	case got.unread:
		return nil
	default:
		page.Cut = got.cut
	}
	return page
}
