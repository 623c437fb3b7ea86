package protocol

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/wire"
)

// headsEvery is how often a child is told the heads that have moved.
const headsEvery = 250 * millisecond

// feed is one child's subscription at this node: a cursor on the log, which the link's writer drives.
type feed struct {
	t    *topic
	link *link
	mode wire.SubscribeMode
	id   uint64
	view *view
	// pos is the next entry to look at. Behind the log's first, as 0 is, it calls for a seek.
	pos    uint64
	recent *time.Duration
	// paused says that a Cut was sent. The child subscribes again when it is past it.
	paused  bool
	queued  bool
	relayed bool
	// reminded says that it has had its turn at repeatFork.
	reminded bool

	told   uint64 // the log's Synced when heads were last sent
	tellAt int64
	tell   bool
}

func (t *topic) child(l *link) *feed {
	for _, f := range t.children {
		if f.link == l {
			return f
		}
	}
	return nil
}

func (l *link) onSubscribe(s *wire.Subscribe) {
	ack := &wire.SubscribeAck{TopicRequest: s.TopicRequest, ID: s.ID}
	t, err := l.n.topicFor(l, s.Topic)
	if err != nil {
		ack.Refusal = err.Error()
		l.send(ack)
		return
	}
	f := t.child(l)
	if f == nil {
		f = &feed{t: t, link: l, relayed: !t.has(flagMember)}
		if t.children = append(t.children, f); f.relayed {
			l.relayed++
		}
	}
	f.mode, f.id, f.view, f.recent, f.pos, f.paused = s.Mode, s.ID, t.viewOfSubscribe(s), s.Recent, 0, false
	t.suspectRestore(s.Have)
	l.send(ack)
	if len(s.Have) > 0 && !f.reminded { // once, since a proof can be large
		f.reminded = true
		t.repeatFork(l)
	}
	t.replan()
}

func (l *link) onUnsubscribe(u *wire.Unsubscribe) {
	if t := l.n.byTopic[u.Topic]; t != nil {
		if f := t.child(l); f != nil {
			f.close()
		}
	}
	l.send(&wire.UnsubscribeAck{TopicRequest: u.TopicRequest, ID: u.ID})
}

func (f *feed) close() {
	if f.relayed {
		f.link.relayed--
	}
	if f.queued {
		f.link.feeds = slices.DeleteFunc(f.link.feeds, func(other *feed) bool { return other == f })
	}
	f.t.children = slices.DeleteFunc(f.t.children, func(other *feed) bool { return other == f })
	f.t.replan()
}

// flowing reports whether the feed is sending runs.
func (f *feed) flowing() bool { return f.mode != wire.Watch && !f.paused }

// prompt queues the feed at its link if it has something to send.
func (f *feed) prompt() {
	t := f.t
	if !f.tell && f.told != t.log.Synced && t.when(f.tellAt) {
		f.tell = true
	}
	if f.queued || !f.tell && !f.hasEntries() {
		return
	}
	f.queued, f.link.feeds = true, append(f.link.feeds, f)
	f.link.wakeWriter()
}

// hasEntries first steps over what the child itself sent, which spares its writer a wake for each run.
func (f *feed) hasEntries() bool {
	log := f.t.log
	for ; f.flowing() && f.pos < log.End; f.pos++ {
		e := log.Cached(f.pos)
		if e == nil {
			return true
		}
		if f.view.wantsEntry(e) {
			return !f.t.withheld(log, e)
		}
	}
	return false
}

// next appends the feed's share of a turn.
func (f *feed) next(frames []wire.Frame, budget int) ([]wire.Frame, int) {
	t := f.t
	if f.flowing() {
		var cut *wire.Cut
		if f.pos < t.log.First {
			if cut = t.offerSkip(f); cut == nil {
				f.pos, cut = f.view.seek(t.log)
			}
		}
		if cut == nil {
			f.pos, frames, cut = f.view.collect(t.log, f.pos, frames, &budget)
		}
		if cut != nil {
			cut.ID, f.paused = f.id, true
			frames = append(frames, cut)
		}
	}
	if f.tell {
		frames = f.appendHeads(frames)
	}
	f.prompt()
	if t.heldUp {
		t.touch() // sealing or trimming waits for this feed
	}
	return frames, budget
}

func (f *feed) appendHeads(frames []wire.Frame) []wire.Frame {
	heads := &wire.Heads{Topic: f.t.id}
	for _, c := range f.t.log.Chains {
		if c.Moved > f.told && c.Synced.Seq > 0 {
			heads.Heads = append(heads.Heads, c.Synced.Ref())
		}
	}
	f.tell, f.told, f.tellAt = false, f.t.log.Synced, f.t.n.now+headsEvery
	if len(heads.Heads) == 0 {
		return frames
	}
	return append(frames, heads)
}
