// Package recovery gets the events that no parent can send. It asks the topic's other
// holders, at any distance, and gives events up only as docs/guarantees.md allows.
// What it gives up is one gap that is closed under causality, so order holds across it.
package recovery

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/causal"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/heard"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/readers"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

const (
	// unwantedAfter is how long a search goes on, with no holder in reach, once no parent's cut calls for it. The link may only have been reset.
	unwantedAfter = 60 * env.Second
	// setAsideAfter of a search bringing nothing, it holds up nobody else, though some carrier has yet to answer.
	setAsideAfter = 5 * env.Second
)

// Parents is what recovery must know of a topic's tree.
type Parents interface {
	Includes(identity.Node) bool
	// Cuts returns the cuts that parents wait for this node to get past, and DropCut asks one of those parents again.
	Cuts() []*topiclog.Goal
	DropCut(*topiclog.Goal)
	// HoldBeyond reports whether a parent that waits at a cut holds events beyond marks.
	HoldBeyond(marks map[identity.Engine]wire.Mark) bool
	// HoldUpChild reports whether waiting at a cut of that age holds up a child that need not wait.
	HoldUpChild(born int64) bool
}

// Recovery is that of one topic.
type Recovery struct {
	Restore Restore
	Survey  Survey

	topic   *topiclog.Topic
	gate    *causal.Gate
	heard   *heard.Heads
	readers *readers.Set
	parents Parents

	// search is for what the main log must get past. A cut last called for it at wantedAt.
	search   *search
	wantedAt int64
	fills    fillSearches
	backfill backfill
	// suppliedAt is when any of the topic's searches last got wanted bytes.
	suppliedAt int64
}

// New returns the recovery of gate's topic, to which it gives the runs that it finds.
func New(gate *causal.Gate, heads *heard.Heads, set *readers.Set, parents Parents) *Recovery {
	t := gate.Topic
	r := &Recovery{topic: t, gate: gate, heard: heads, readers: set, parents: parents, backfill: backfill{topic: t}}
	r.Restore = Restore{topic: t, heard: heads, cleared: t.Env.NewKey && !t.Map.Restarted}
	if !r.Restore.cleared {
		r.Restore.repeatsLeft = firstProbeRepeats
	}
	r.Survey.recovery, r.fills.recovery = r, r
	return r
}

// Update fetches what the topic's logs lack, and gives up what the rules allow. Publishing says that a publish waits to be signed.
func (r *Recovery) Update(publishing bool) {
	t := r.topic
	r.Restore.update(publishing)
	if t.Env.Storage.Health() != nil || t.Full { // no wait may run while nothing can be stored
		r.search, r.Survey.search = nil, nil
		r.fills.stop()
		return
	}
	r.Survey.update()
	g := r.nextGoal()
	if g != nil && !r.aimAt(g) {
		g = nil
	}
	if s := r.search; s != nil {
		looked := s.look()
		switch {
		case looked && g != nil:
			r.judge(s, publishing)
		case g == nil && (s.left == 0 || t.Due(max(r.wantedAt, s.reachedAt)+unwantedAfter)):
			r.search = nil
		}
	}
	r.backfill.update()
	r.fills.update()
}

// Fetching reports whether events are being fetched into the main log.
func (r *Recovery) Fetching() bool { return r.search != nil || r.Survey.search != nil }

func (r *Recovery) nextGoal() *topiclog.Goal {
	t, next := r.topic, r.Restore.goal
	for _, cut := range r.parents.Cuts() {
		switch {
		case cut.Horizon <= t.Log.Horizon && len(t.Lacking(t.Log, cut)) == 0:
			r.parents.DropCut(cut)
		case r.Survey.goesBefore(cut):
		case next == nil || r.search != nil && r.search.goal == cut:
			next = cut
		}
	}
	return next
}

// aimAt has the search look for g. It reports false if that must wait for a read.
func (r *Recovery) aimAt(g *topiclog.Goal) bool {
	r.wantedAt = r.topic.Env.Now
	if r.search != nil && r.search.goal == g {
		return true
	}
	if !r.giveUpForgotten(g) {
		return false
	}
	if r.search == nil || !r.search.retarget(g) {
		r.search = newSearch(r, r.topic.Log, g)
	}
	return true
}

// giveUpForgotten gives up at once what cannot be asked for, because it has no name. It reports false if that must wait for a read.
func (r *Recovery) giveUpForgotten(g *topiclog.Goal) bool {
	t := r.topic
	if g.Horizon <= t.Log.Horizon {
		return true
	}
	// The named publishers get their chains first, or the new horizon would shut out their older runs.
	if t.StartRead(r.gate.Retention.RoomFor(t.Lacking(t.Log, g)...)) {
		return false
	}
	for _, mark := range t.Lacking(t.Log, g) {
		if len(t.Log.Chains) < messages.MaxPublishers {
			t.Log.Track(mark.Head.Publisher, mark.Advert)
		}
	}
	t.AppendGap(t.Log, &topiclog.Goal{Born: g.Born, Horizon: g.Horizon, Forgotten: g.Forgotten}, messages.GapRetention)
	return true
}

func (r *Recovery) judge(s *search, publishing bool) {
	// Later events are those that cannot come, or be published, until the log is past the goal.
	later := publishing
	if s.goal != r.Restore.goal {
		later = r.parents.HoldBeyond(byPublisher(s.goal.Marks))
	}
	if loss := s.verdict(later, false); loss != nil {
		r.giveUp(s, loss)
	} else if later && (s.exhausted || r.topic.Env.Now-s.reachedAt > setAsideAfter) && r.holdsUpOthers(s) {
		r.setAside(s)
	}
}

// holdsUpOthers reports whether anybody waits for the search's end who need not: a publish,
// a reader that started after its events, or a child, which can wait for them by its own rules.
func (r *Recovery) holdsUpOthers(s *search) bool {
	var latest int64
	for _, mark := range s.lacking() {
		latest = max(latest, mark.Time)
	}
	return s.goal == r.Restore.goal || r.readers.AnySkips(s.goal.Born, latest) || r.parents.HoldUpChild(s.goal.Born)
}

// setAside takes the log past a search's goal without giving anything up. The events get a
// gap's place in the log, and the search goes on into its fill, where only their readers wait.
func (r *Recovery) setAside(s *search) {
	t, lacking := r.topic, s.lacking()
	room := r.gate.Retention.RoomFor(lacking...)
	t.StartRead(room)
	if room != nil || !t.Fills.MakeRoom() {
		return
	}
	t.Env.Log.Info("waiting for events that no node within reach supplies", "topic", t.ID, "events", s.left)
	f := r.appendLoss(t.Log, &loss{marks: lacking, reason: messages.GapUnavailable, born: s.goal.Born})
	f.Goal.Cause = s.goal.Cause
	s.log, s.goal, r.search = f.Log, f.Goal, nil
	r.fills.set(f, s)
}

// giveUp puts a gap in the search's log that the readers of this moment are told of.
func (r *Recovery) giveUp(s *search, l *loss) {
	if s.log == r.topic.Log && !r.gate.CheckRoom(r.gate.Retention.RoomFor(l.marks...)) {
		return
	}
	r.topic.CountMissed(countUpTo(s.log, l.marks), l.reason)
	if f := r.appendLoss(s.log, l); f != nil {
		r.fills.giveUp(f, s, l.reason)
	}
	s.moved()
}

// appendLoss puts a gap in log, and returns its fill, if there is room for one.
func (r *Recovery) appendLoss(log *journal.Log, l *loss) *topiclog.Fill {
	r.topic.Touch()
	return r.topic.Fills.Open(log, []*journal.Entry{log.AppendGap(l.marks, l.reason, l.born, 0, 0)})
}

// OnPage takes an answer, which came by the reverse of path, to whatever asked for it. The error is a job.
func (r *Recovery) OnPage(path []identity.Node, page *wire.Page) error {
	from := path[len(path)-1]
	switch page.ID {
	case 0:
		return nil
	case r.Restore.probeID:
		r.Restore.onAnswer(from, page)
		return nil
	case r.Survey.id:
		r.Survey.onAnswer(page)
		return nil
	}
	for _, s := range append(r.fills.all(), r.search, r.Survey.search) {
		if s == nil || !s.sources[from].wasAsked(page.ID) {
			continue
		}
		useful, err := s.onPage(s.sources[from], path, page)
		if f := r.topic.Fills.Of(s.log); useful && f != nil {
			f.Revive()
		}
		return err
	}
	return nil
}

// Idle reports whether nothing is being looked for or asked.
func (r *Recovery) Idle() bool {
	return !r.Fetching() && r.Survey.found == nil && r.Restore.probeID == 0 && !r.Restore.suspected
}
