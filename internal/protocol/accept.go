package protocol

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// verdict is what became of a run.
type verdict uint8

const (
	// taken: it is in the log.
	taken verdict = iota
	// unwanted: the log has it, or never will.
	unwanted
	// unfit: it cannot go in yet, and should be asked for again.
	unfit
)

// accept appends what a verified run adds to log, if all that it depends on is
// there. This is the one place where causal order is enforced.
func (t *topic) accept(log *journal.Log, e *wire.Entry, from identity.Node) verdict {
	n, run := t.n, e.Run
	publisher, last := run.Publisher(), run.Last()
	fill := t.fills.of(log)
	if fill != nil {
		last = min(last, fill.spanOf(publisher).To.Seq)
	}
	advert := e.Advert
	if advert != nil {
		n.Learn(from, advert)
	} else if advert = t.grantOf(publisher); advert == nil {
		return t.refuse(&n.refusals.NotGranted, unfit, run, "no advert names its publisher")
	}
	if t.deleted || t.standing(publisher, last) < run.First() && last >= run.First() {
		return t.refuse(&n.refusals.NotGranted, unwanted, run, "its publisher has been revoked")
	}
	c := log.Chain(publisher)
	if c != nil && log == t.log {
		t.checkFork(c, run)
	}
	top := log.Top(publisher)
	switch {
	case c == nil && run.Time <= log.Horizon:
		return t.refuse(&n.refusals.Replayed, unwanted, run, "it is as old as the publishers that retention has forgotten")
	case last <= top:
		n.refusals.Replayed++
		t.counters.Duplicates += uint64(run.Len())
		return unwanted
	case n.Health() != nil:
		n.refusals.OverLimit++
		return unfit
	case !t.covers(log, run.Prev) || !t.coversAll(log, run.Deps):
		return t.refuse(&n.refusals.Unordered, unfit, run, "it came before an event that it depends on")
	case c == nil && (fill != nil || !t.roomForPublisher()):
		n.overLimit(limits.Publishers, tooManyPublishers)
		return unfit
	}
	// What a peer says of a run's age can only make it older than its publisher says.
	born := min(max(n.now-e.Age, run.Time), n.now)
	if fill != nil {
		born = min(born, fill.spanOf(publisher).born)
	}
	if run.Prev.Seq > top { // only the horizon let it in
		before := wire.Mark{Seq: run.Prev.Seq, Time: run.Prev.Time, Head: run.Head()}
		if c == nil {
			log.Recall(before)
		} else {
			t.appendGap(log, []wire.Mark{before}, messages.GapRetention, born, 0, 0)
		}
	}
	t.counters.Received += t.appendRun(log, log.Track(publisher, advert), run, last, born).Len()
	return taken
}

func (t *topic) refuse(counter *uint64, v verdict, run *messages.Run, why string) verdict {
	if *counter++; isPowerOfTwo(*counter) {
		t.n.cfg.Log.Warn("refused a run: "+why, "topic", t.id, "publisher", run.Publisher(), "seq", run.First())
	}
	return v
}

// covers reports whether ref's event is in log, in a gap of it, or past waiting for.
func (t *topic) covers(log *journal.Log, ref messages.Ref) bool {
	if f := t.fills.of(log); f != nil && log.Chain(ref.Publisher) == nil {
		return f.precedes(ref)
	}
	return log.Top(ref.Publisher) >= t.standing(ref.Publisher, ref.Seq) || log.Horizon > 0 && ref.Time <= log.Horizon
}

func (t *topic) coversAll(log *journal.Log, refs []messages.Ref) bool {
	for _, ref := range refs {
		if !t.covers(log, ref) {
			return false
		}
	}
	return true
}

// lacks reports whether log would take ref's event.
func (t *topic) lacks(log *journal.Log, ref messages.Ref) bool {
	seq := t.standing(ref.Publisher, ref.Seq)
	if c := log.Chain(ref.Publisher); c != nil {
		return seq > c.Top.Seq
	}
	return seq > 0 && ref.Time > log.Horizon
}

func (t *topic) appendRun(log *journal.Log, c *journal.Chain, run *messages.Run, last uint64, born int64) *journal.Entry {
	e := log.AppendRun(c, run, last, born, t.n.now)
	for _, dep := range run.Deps {
		if head, ok := t.frontier[dep.Publisher]; ok && head.Seq <= dep.Seq {
			delete(t.frontier, dep.Publisher)
		}
	}
	t.extendFrontier(c.Top.Ref())
	t.n.retained += e.Size
	t.activeAt, t.n.surveyor.activeAt = t.n.now, t.n.now
	t.touch()
	return e
}

func (t *topic) appendGap(log *journal.Log, marks []wire.Mark, reason messages.GapReason, born, horizon int64, forgotten uint64) {
	e := log.AppendGap(marks, reason, born, horizon, forgotten)
	t.countMissed(e.Len(), reason)
	t.n.retained += e.Size
	t.touch()
}

// Wasted counts the runs that were verified and then not taken.
func (n *Node) Wasted() uint64 {
	r := &n.refusals
	return r.NotGranted + r.Replayed + r.Unordered + r.Unasked
}
