package tree

import (
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/serve"
)

// headsEvery is how often a child is told the heads that have moved.
const headsEvery = 250 * env.Millisecond

// feed is one child's subscription at this node: a position in the log, which the link's writer moves.
type feed struct {
	tree *Tree
	link *link.Link
	mode wire.SubscribeMode
	id   uint64
	view *serve.View
	// relayed says that it counts in its link's Relayed.
	relayed bool

	// pos is the next entry to look at. If it is before the log's First, as 0 always is, collect seeks a new start.
	pos uint64
	// since is the time before which the child needs no events, or 0. recent is the same as an age, until the child has been offered a cut that skips them.
	since  int64
	recent *time.Duration
	// needsRoom is the size of the next run, if that did not fit in the link's outbox.
	needsRoom int64
	// queued says that it waits for its turn on the link, and needsRead that its last turn ended at an entry that is only in the store.
	queued, needsRead bool
	// paused says that a Cut was sent. The child subscribes again when it is past it.
	paused bool
	// yielding says that the child was fed up to pos and now only watches, as a relay does to let its own children catch up.
	yielding bool
	// preview says that more has come of the run that is arriving.
	preview bool
	// A child that is returning with events may start after the latest fork, so it is sent that once.
	returning, sentFork bool

	// toldSynced and toldVersion are the log's Synced, and the version of what the node has heard, when heads were last sent.
	toldSynced, toldVersion uint64
	toldSum                 uint64
	toldRefusal             string
	// tell says that heads are due, which they are not again before tellAt.
	tell   bool
	tellAt int64
}

// flowing reports whether the feed is sending runs.
func (f *feed) flowing() bool { return f.mode != wire.Watch && !f.paused }

// prompt queues the feed at its link if it has something to send.
func (f *feed) prompt() {
	t := f.tree.topic
	if f.returning && !f.sentFork {
		f.sendFork()
	}
	if !f.tell && (f.toldSynced != t.Log.Synced || f.takesNews() && f.toldVersion != f.tree.heard.Version) && t.Due(f.tellAt) {
		f.tell = true
	}
	if !f.queued && (f.tell || f.preview || f.hasEntries()) {
		f.queued = true
		f.link.Queue(f)
	}
}

func (f *feed) sendFork() {
	fork, err := f.tree.gate.Forks.Latest()
	f.sentFork = !f.tree.topic.StartRead(err)
	if fork != nil {
		f.link.Send(fork)
	} else if err != nil && f.sentFork {
		f.tree.topic.ReadFailed(err)
	}
}

// hasEntries reports whether an entry may be ready to send. It first moves pos past
// those that the child already has, which spares the link's writer a wake for each.
func (f *feed) hasEntries() bool {
	t := f.tree.topic
	for ; f.flowing() && f.pos < t.Log.End; f.pos++ {
		e := t.Log.Recent(f.pos)
		if e == nil {
			return true
		}
		if f.view.Wants(e) {
			return !serve.Withheld(t, t.Log, e)
		}
	}
	return false
}

func (f *feed) Lane() wire.Lane { return wire.TopicLane(f.tree.topic.ID) }

func (f *feed) NeedsRoom() int64 { return f.needsRoom }

func (f *feed) NeedsRead() bool { return f.needsRead }

// FillOutbox is the feed's turn on its link: it moves runs from the log to out. See link.Feed.
func (f *feed) FillOutbox(out link.Outbox, bytes int, largest int64) (weight int) {
	t := f.tree.topic
	got := f.collect(bytes, largest)
	f.queued, f.pos, f.needsRoom, f.needsRead = false, got.Next, got.NeedsRoom, got.Read != nil
	if f.needsRead && len(got.Items) == 0 {
		f.link.StartRead(f, got.Read)
	}
	for _, item := range got.Items {
		out.Add(item.Frame)
		weight += wire.Weight(item.Frame)
	}
	if got.Cut != nil {
		got.Cut.ID, f.paused = f.id, true
		if gapFill := t.Fills.Over(t.Log, f.pos); gapFill != nil && !gapFill.WasGivenUp() {
			got.Cut.Cause = wire.Skipped
		}
		out.Add(got.Cut)
	}
	if f.preview && len(got.Items) == 0 { // or it would replace the preview that one of those runs goes on from
		f.preview = false
		if f.flowing() && f.pos == t.Log.End && f.tree.arriving != nil && f.tree.arrivingFrom.Link != f.link {
			out.Add(f.tree.arriving)
		}
	}
	if f.tell {
		f.sendHeads(out)
	}
	f.prompt()
	if t.AwaitsChild {
		t.Touch()
	}
	return weight
}

func (f *feed) collect(bytes int, largest int64) serve.Collected {
	log, start := f.tree.topic.Log, serve.Collected{Next: f.pos}
	if !f.flowing() {
		return start
	}
	if f.pos < log.First {
		start.Cut = f.tree.skips.offer(f)
		if start.Cut == nil {
			start = f.view.Seek(log)
		}
	}
	if start.Cut != nil || start.Read != nil {
		return start
	}
	return f.view.Collect(log, start.Next, bytes, largest)
}

// takesNews reports whether the child is told of events that this node has heard of and lacks. That goes along the tree alone, so it never comes back.
func (f *feed) takesNews() bool { return f.mode == wire.Feed && f.link.Version >= 2 }

func (f *feed) sendHeads(out link.Outbox) {
	t := f.tree.topic
	heads := &wire.Heads{Topic: t.ID}
	for _, c := range t.Log.Chains {
		if c.Moved > f.toldSynced && c.Synced.Seq > 0 {
			heads.Heads = append(heads.Heads, c.Synced.Ref())
		}
	}
	if f.takesNews() {
		heads.Ahead, heads.Refusal = f.tree.heard.NewsFor(f.link.Peer, f.toldVersion, f.toldSynced), f.tree.refusalFor(f.link)
		f.toldVersion = f.tree.heard.Version
	}
	f.tell, f.toldSynced, f.tellAt = false, t.Log.Synced, t.Env.Now+headsEvery
	if f.link.Version >= 2 {
		heads.Sum = f.tree.Sum()
	}
	if len(heads.Heads)+len(heads.Ahead) > 0 || heads.Refusal != f.toldRefusal || f.link.Version >= 2 && heads.Sum != f.toldSum {
		f.toldRefusal, f.toldSum = heads.Refusal, heads.Sum
		out.Add(heads)
	}
}
