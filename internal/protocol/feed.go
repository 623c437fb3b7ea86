package protocol

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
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
	// since is the time before which the child needs no events, or 0.
	since int64
	// needsRoom is the size of the next run, if that did not fit in the link's outbox.
	needsRoom int64
	// preview says that more has come of the run that is arriving.
	preview bool
	// resting says that the child was fed up to pos and now only watches, as a relay does to let its own children catch up.
	resting bool
	// paused says that a Cut was sent. The child subscribes again when it is past it.
	paused  bool
	queued  bool
	relayed bool
	// reminded says that it has had its turn at repeatFork.
	reminded bool

	// told and toldNews are the log's Synced, and the version of what the node has heard, when heads were last sent.
	told, toldNews uint64
	tellAt         int64
	tell           bool
	toldRefusal    string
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
	f.resting = s.Mode == wire.Watch && (f.resting || f.id != 0 && f.mode == wire.Feed)
	if !f.resting {
		f.pos = 0
	}
	f.mode, f.id, f.view, f.recent, f.paused, f.needsRoom, f.since = s.Mode, s.ID, t.viewOfSubscribe(s), s.Recent, false, 0, 0
	if s.Recent != nil {
		f.since = max(l.n.now-int64(*s.Recent), 0)
	}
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
	if !f.tell && (f.told != t.log.Synced || f.takesNews() && f.toldNews != t.heard.version) && t.when(f.tellAt) {
		f.tell = true
	}
	if f.queued || !f.tell && !f.preview && !f.hasEntries() {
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

// fill gives the outbox the feed's next frames, and returns their weight.
func (f *feed) fill(out Outbox, p portion) (weight int) {
	t := f.t
	var got collected
	if f.flowing() {
		if f.pos < t.log.First {
			if got.cut = t.offerSkip(f); got.cut == nil {
				f.pos, got.cut = f.view.seek(t.log)
			}
		}
		if got.cut == nil {
			got = f.view.collect(t.log, f.pos, p)
			f.pos = got.next
		}
	}
	for _, frame := range got.frames {
		out.Add(frame)
		weight += wire.Weight(frame)
	}
	f.needsRoom = got.needsRoom
	if got.cut != nil {
		got.cut.ID, f.paused = f.id, true
		if fill := t.fills.over(t.log, f.pos); fill != nil && !fill.lostBefore() { // it has not been given up
			got.cut.Cause = wire.Skipped
		}
		out.Add(got.cut)
	}
	if f.preview && len(got.frames) == 0 { // or it would replace the preview that one of those runs goes on from
		f.preview = false
		if f.flowing() && f.pos == t.log.End && t.arriving != nil && t.arrivingFrom.link != f.link {
			out.Add(t.arriving)
		}
	}
	if f.tell {
		f.sendHeads(out)
	}
	f.prompt()
	if t.heldUp {
		t.touch() // sealing, trimming or a parent waits for this feed
	}
	return weight
}

// takesNews reports whether the child is told what this node has only heard. That goes along the tree alone, so it never comes back.
func (f *feed) takesNews() bool { return f.mode == wire.Feed && f.link.version >= 2 }

func (f *feed) sendHeads(out Outbox) {
	t := f.t
	heads := &wire.Heads{Topic: t.id}
	for _, c := range t.log.Chains {
		if c.Moved > f.told && c.Synced.Seq > 0 {
			heads.Heads = append(heads.Heads, c.Synced.Ref())
		}
	}
	if f.takesNews() {
		heads.Ahead, heads.Refusal = t.heard.newsFor(f), t.refusalFor(f.link)
		f.toldNews = t.heard.version
	}
	f.tell, f.told, f.tellAt = false, t.log.Synced, t.n.now+headsEvery
	if len(heads.Heads)+len(heads.Ahead) > 0 || heads.Refusal != f.toldRefusal {
		f.toldRefusal = heads.Refusal
		out.Add(heads)
	}
}
