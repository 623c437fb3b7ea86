package protocol

import (
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// A newcomer that reads from "now", or a relay, need not copy a long history
// before it gets to live events. Its parent offers a cut that is safely old, and
// the newcomer makes that its floor. What lies behind can still be fetched later.

const (
	// settleAfter is how old a cut must be to be offered, so that a child that was up to date a moment ago is past it.
	settleAfter = 5 * second
	// transitMargin allows for the time that the Subscribe and the Cut take.
	transitMargin = second
)

// settling keeps an old enough copy of the log's top.
type settling struct{ settled, unsettled *snapshot }

type snapshot struct {
	synced uint64
	born   int64
	marks  map[*journal.Chain]wire.Mark
}

func (t *topic) settle() {
	log := t.log
	if log.Bytes < t.n.cfg.SkipBytes {
		t.settling = settling{}
		return
	}
	if t.unsettled == nil && (t.settled == nil || t.settled.synced != log.Synced) {
		t.unsettled = &snapshot{synced: log.Synced, marks: make(map[*journal.Chain]wire.Mark, len(log.Chains))}
		for _, c := range log.Chains {
			t.unsettled.marks[c], t.unsettled.born = c.Synced, max(t.unsettled.born, c.Born)
		}
	}
	if t.unsettled != nil && t.when(t.unsettled.born+settleAfter) {
		t.settled, t.unsettled = t.unsettled, nil
		t.touch()
	}
}

// offerSkip returns the cut that f's child may start from, once, if it asked for one.
func (t *topic) offerSkip(f *feed) *wire.Cut {
	recent := f.recent
	if f.recent = nil; recent == nil || t.settled == nil {
		return nil
	}
	born := max(t.settled.born, t.log.FloorBorn)
	if t.n.now-born < int64(*recent)+transitMargin {
		return nil
	}
	return f.view.cut(t.log, wire.Optional, born, marksOf(t.log, func(c *journal.Chain) wire.Mark {
		if mark := t.settled.marks[c]; mark.Seq > c.Floor.Seq {
			return mark
		}
		return c.Floor
	}))
}

// needsSince returns the time before which nothing on this node needs the topic's
// events, if there is one. Readers that have gone count too: they may resume.
func (t *topic) needsSince() (since int64, ok bool) {
	if t.fills.past != nil || len(t.keepers) > 0 || t.follows() && t.log.Needed == never {
		return 0, false
	}
	since = min(t.n.now, t.log.Needed)
	return since, since > 0
}

// offerableSince is needsSince for what a parent could send, which a relay also takes for its children.
func (p *parent) offerableSince() (since int64, ok bool) {
	t := p.t
	since, ok = t.needsSince()
	if ok && t.log.Needed == never {
		since = t.childrenNeedSince(p.link)
	}
	return since, ok && since > 0
}

// skip makes g the floor if nothing on this node needs what lies behind it, and the log stays in order.
func (t *topic) skip(g *goal) bool {
	log := t.log
	since, ok := t.needsSince()
	if !ok || len(log.Chains)+len(g.marks) >= maxPublishers || t.n.Health() != nil {
		return false
	}
	latest, fits, passed := g.horizon, true, 0
	for _, mark := range g.marks {
		latest = max(latest, mark.Time)
		if c := log.Chain(mark.Head.Publisher); c != nil && !c.Empty() {
			fits = false
			passed++
		}
		if mark.Head.Publisher == t.n.engine {
			return false
		}
	}
	if log.Needed != never && max(g.born, latest) >= since {
		return false
	}
	// The marks may depend on events that the log holds, and those cannot come to
	// stand before them. Only a relay whose whole log is stale clears it out of the way.
	if log.First < log.End && !t.holdsOnlyOwnAfter(g.born) {
		if t.has(flagMember) || g.cause != wire.Optional || passed < len(log.Chains)-log.Retired || log.Synced < log.End {
			return false
		}
		for t.trimOldest(log, never) {
		}
		fits = log.First == log.End
	}
	if !fits {
		return false
	}
	for _, mark := range g.marks {
		if mark.Seq > log.Top(mark.Head.Publisher) {
			log.Skip(mark, g.born)
		}
	}
	log.SkipForgotten(g.horizon, g.forgotten)
	t.setFlag(flagShallow, true)
	for _, f := range t.children {
		f.pos = 0
	}
	t.touch()
	return true
}

// holdsOnlyOwnAfter reports whether the log has nothing but this node's events,
// all published after born, so that nothing from before then depends on them.
func (t *topic) holdsOnlyOwnAfter(born int64) bool {
	own := t.log.Chain(t.n.engine)
	return own != nil && !own.Empty() && len(t.log.Chains)-t.log.Retired == 1 && t.firstSealed > max(born, 0)
}
