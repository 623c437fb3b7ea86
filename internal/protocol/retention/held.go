package retention

import (
	"fmt"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/text/units"
)

// A rule with copies holds each event of this node in the log until enough other nodes have stored it.
// The floor cannot pass a held event, so all that follows it stays too.

// ownEntry is an entry with events of this node.
type ownEntry struct{ pos, lastSeq uint64 }

// firstHeld returns the seq of the first event that is held, or 0.
func (r *Retention) firstHeld() uint64 {
	if r.Topic.Rule.Copies == 0 {
		return 0
	}
	return r.FirstShort()
}

// noteOldest takes the main log's oldest entry, so that isHeld needs no read.
func (r *Retention) noteOldest(e *journal.Entry) {
	if e.Kind == journal.Events && e.Spans[0].Publisher() == r.Topic.Env.Publisher {
		r.ownOldest = ownEntry{e.Pos, e.Spans[0].To.Seq}
	}
}

// isHeld reports whether the main log's oldest entry is known to be held.
func (r *Retention) isHeld() bool {
	if r.ownOldest.pos != r.Topic.Log.First {
		return false
	}
	first := r.firstHeld()
	return first != 0 && first <= r.ownOldest.lastSeq
}

// checkFull keeps others' events from piling up behind a held one for ever.
func (r *Retention) checkFull() {
	t := r.Topic
	_, bytes := t.Size()
	full := bytes > 2*t.Retention.Bytes && r.isHeld()
	if full == t.Full {
		return
	}
	t.Full = full
	t.Replan()
	if full {
		t.Env.Limits.Note(limits.Copies, fmt.Sprintf("%s takes no more events from peers: it holds over twice its limit of %s, behind an event of this node that is short of its copies; "+
			"connect a node that archives the topic, or raise retain-bytes in its rule", t.Label(), units.Size(t.Retention.Bytes)))
	}
}

// FitsBesideHeld reports whether so many more events and bytes stay within the
// topic's limits, once retention has taken all that it may. The error may be a job.
func (r *Retention) FitsBesideHeld(events, size int) (bool, error) {
	t := r.Topic
	charge := t.Env.Disk.Charge(size, events)
	log, limit := t.Log, r.limitsWith(charge)
	fitsBeside := func(keptEvents uint64, keptBytes int64) bool {
		return keptEvents+uint64(events) <= limit.Events && keptBytes+charge <= limit.Bytes
	}
	if fitsBeside(log.Events, log.Bytes) {
		return true, nil
	}
	first := r.firstHeld()
	if first == 0 {
		return fitsBeside(0, 0), nil
	}
	e, err := log.EntryOf(log.Chain(t.Env.Publisher), first)
	if err != nil {
		return false, err
	}
	return fitsBeside(min(log.Count-e.Count+e.Len(), log.Events), log.Offset-e.Offset+e.Size), nil
}
