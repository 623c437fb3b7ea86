package serve

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// Collected is what was taken from a log for another node, and why no more.
type Collected struct {
	Items []Item
	// Next is the position to go on from.
	Next uint64
	// Cut, unless nil, stands there. Unread says that this is only because the store failed, which may pass.
	Cut    *wire.Cut
	Unread bool
	// NeedsRoom, unless 0, is the size of the run that stands there.
	NeedsRoom int64
	// Read, unless nil, must be done before more can be collected.
	Read *job.Job
}

// Item is a run or a fork.
type Item struct {
	Frame wire.Frame
	// key names a run in its fragments.
	key wire.PartKey
}

// Seek returns the first position in log that the other node wants, or the Cut that stands before it. It collects nothing.
func (v *View) Seek(log *journal.Log) Collected {
	t := v.topic
	if cut := v.Cut(log, wire.Retention, log.FloorBorn, topiclog.MarksOf(log, topiclog.Floor)); cut != nil {
		// A node never skips its own events, so only retention can have taken those.
		ofOthers := func(mark wire.Mark) bool { return mark.Head.Publisher != t.Env.Publisher }
		if log == t.Log && t.Has(topiclog.Shallow) && (len(cut.Marks) == 0 || slices.ContainsFunc(cut.Marks, ofOthers)) {
			cut.Cause = wire.Skipped
		}
		return Collected{Cut: cut}
	}
	pos := log.End
	var reads job.Batch
	for _, c := range log.Chains {
		first, wanted := v.wants(c.Publisher, &c.Top)
		if !wanted || c.Empty() {
			continue
		}
		at, err := log.Find(c, max(first, c.Floor.Seq+1))
		if err != nil && !reads.Add(err) {
			t.ReadFailed(err)
		}
		pos = min(pos, max(at, log.First))
	}
	if read := job.Of(reads.Err()); read != nil {
		return Collected{Read: read}
	}
	return Collected{Next: pos}
}

// Collect takes what the other node wants of log from pos on: about so many bytes, in runs no larger than largest.
func (v *View) Collect(log *journal.Log, pos uint64, bytes int, largest int64) (got Collected) {
	t := v.topic
	for got.Next = pos; got.Next < log.End && bytes > 0 && got.Next < pos+wire.MaxPageEntries; got.Next++ {
		e, err := log.Entry(got.Next)
		got.Read = job.Of(err)
		switch {
		case got.Read != nil:
			return got
		case err != nil: // not knowing what the entry was, this node can vouch for nothing after it
			got.Next = log.End
			v.cutUnread(&got, log, err, t.Env.Now, topiclog.MarksOf(log, topiclog.Synced))
			return got
		case !v.Wants(e):
			continue
		case Withheld(t, log, e):
			return got
		case e.Size > largest:
			got.NeedsRoom = e.Size
			return got
		}
		bytes -= v.take(&got, log, e)
		if got.Cut != nil || got.Read != nil {
			return got
		}
	}
	return got
}

// Withheld reports whether e is this node's own run and not yet durable. Sent
// now, a crash could make the node sign something else under the same seq.
func Withheld(t *topiclog.Topic, log *journal.Log, e *journal.Entry) bool {
	return e.Pos >= log.Synced && e.Kind == journal.Events && e.Spans[0].Publisher() == t.Env.Publisher
}

// take adds one entry to got, and returns the weight that this adds.
func (v *View) take(got *Collected, log *journal.Log, e *journal.Entry) (weight int) {
	t := v.topic
	if e.Kind == journal.Gap {
		cause := wire.Unavailable
		if e.Reason == messages.GapRetention {
			cause = wire.Retention
		}
		got.Cut = v.Cut(log, cause, e.Born, marksOfEntry(e))
		return 0
	}
	body, err := log.Body(e)
	var item Item
	got.Read = job.Of(err)
	switch {
	case got.Read != nil:
		return 0
	case err != nil && e.Kind == journal.Fork:
		t.ReadFailed(err)
		return 0
	case err != nil:
		v.cutUnread(got, log, err, e.Born, marksOfEntry(e))
		return 0
	case e.Kind == journal.Fork:
		item.Frame = body.Fork
	default:
		last := e.Spans[0].To
		entry := &wire.Entry{Run: body.Run, Age: max(t.Env.Now-e.Born, 0)}
		c := v.raise(last.Head.Ref)
		if !c.introduced {
			entry.Advert = log.Chain(last.Head.Publisher).Advert
		}
		c.sent, c.introduced = &last, true
		t.Counters.Sent += e.Len()
		item = Item{entry, wire.PartKey(last.Head.ID[:])}
	}
	got.Items = append(got.Items, item)
	return wire.Weight(item.Frame)
}

func marksOfEntry(e *journal.Entry) []wire.Mark {
	marks := make([]wire.Mark, len(e.Spans))
	for i, span := range e.Spans {
		marks[i] = span.To
	}
	return marks
}

// cutUnread puts in got the Cut for events that the store did not give back.
// An error other than damage may pass, so the other node should then go on asking.
func (v *View) cutUnread(got *Collected, log *journal.Log, err error, born int64, marks []wire.Mark) {
	cause := wire.Skipped
	if v.topic.ReadFailed(err) {
		cause = wire.Unavailable
	}
	got.Cut = v.Cut(log, cause, born, marks)
	got.Unread = got.Cut != nil && cause == wire.Skipped
}

// collectFirst takes about so many bytes of the first runs that the other node wants of log and the fills within it, and says which log has them.
func (v *View) collectFirst(log *journal.Log, bytes int) (*journal.Log, Collected) {
	inFill := func(pos uint64) (*journal.Log, Collected, bool) {
		f := v.topic.Fills.Over(log, pos)
		if f == nil {
			return nil, Collected{}, false
		}
		inner, got := v.collectFirst(f.Log, bytes)
		return inner, got, len(got.Items) > 0 || got.Cut != nil || got.Read != nil
	}
	if inner, got, ok := inFill(0); ok {
		return inner, got
	}
	got := v.Seek(log)
	if got.Cut != nil || got.Read != nil {
		return log, got
	}
	got = v.Collect(log, got.Next, bytes, env.Never)
	if len(got.Items) == 0 && got.Cut != nil {
		if inner, got, ok := inFill(got.Next); ok {
			return inner, got
		}
	}
	return log, got
}
