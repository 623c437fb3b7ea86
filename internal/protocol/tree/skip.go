package tree

import (
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

const (
	// settleAfter is how old a cut must be to be offered, so that a child that was up to date a moment ago is past it.
	settleAfter = 5 * env.Second
	// transitMargin allows for the time that the Subscribe and the Cut take.
	transitMargin = env.Second
)

// skips spares a newcomer that reads from "now", or a relay, from copying a long history
// before it gets to live events. Its parent offers a cut that is safely old, and
// the newcomer makes that its floor. What lies behind can still be fetched later.
type skips struct {
	tree *Tree
	// settled is a copy of the log's top that is old enough to be offered, and unsettled the next.
	settled, unsettled *snapshot
}

type snapshot struct {
	synced uint64
	born   int64
	marks  map[*journal.Chain]wire.Mark
}

func (s *skips) update() {
	t := s.tree.topic
	if t.Log.Bytes < t.Env.SkipBytes {
		s.settled, s.unsettled = nil, nil
		return
	}
	if s.unsettled == nil && (s.settled == nil || s.settled.synced != t.Log.Synced) {
		s.unsettled = &snapshot{synced: t.Log.Synced, marks: make(map[*journal.Chain]wire.Mark, len(t.Log.Chains))}
		for _, c := range t.Log.Chains {
			s.unsettled.marks[c], s.unsettled.born = c.Synced, max(s.unsettled.born, c.Born)
		}
	}
	if s.unsettled != nil && t.Due(s.unsettled.born+settleAfter) {
		s.settled, s.unsettled = s.unsettled, nil
		t.Touch()
	}
}

// offer returns the cut that f's child may start from, once, if it asked for one.
func (s *skips) offer(f *feed) *wire.Cut {
	t, recent := s.tree.topic, f.recent
	f.recent = nil
	if recent == nil || s.settled == nil {
		return nil
	}
	born := max(s.settled.born, t.Log.FloorBorn)
	if t.Env.Now-born < int64(*recent)+transitMargin {
		return nil
	}
	return f.view.Cut(t.Log, wire.Optional, born, topiclog.MarksOf(t.Log, func(c *journal.Chain) wire.Mark {
		if mark := s.settled.marks[c]; mark.Seq > c.Floor.Seq {
			return mark
		}
		return c.Floor
	}))
}

// neededHere returns the time before which nothing on this node needs the topic's
// events, or 0 if all are needed. Readers that have gone count too: they may resume.
func (s *skips) neededHere() int64 {
	t := s.tree.topic
	if t.Fills.Past != nil || t.Archived() || len(s.tree.Keepers.all) > 0 || t.HasReaders() && t.Log.Needed == env.Never {
		return 0
	}
	return min(t.Env.Now, t.Log.Needed)
}

// neededFrom is neededHere for what a parent could send, which a relay also takes for its children.
func (s *skips) neededFrom(parent *link.Link) int64 {
	since := s.neededHere()
	if since > 0 && s.tree.topic.Log.Needed == env.Never {
		return s.tree.childrenNeedFrom(parent)
	}
	return since
}

// skip makes g the floor if nothing on this node needs what lies behind it, and the log stays in order. The error is a job.
func (s *skips) skip(g *topiclog.Goal) (skipped bool, err error) {
	t, since := s.tree.topic, s.neededHere()
	log := t.Log
	if since <= 0 || len(log.Chains)+len(g.Marks) >= messages.MaxPublishers || t.Env.Storage.Health() != nil {
		return false, nil
	}
	latest, held := g.Horizon, 0 // held counts the publishers of g that the log has entries of
	for _, mark := range g.Marks {
		latest = max(latest, mark.Time)
		if c := log.Chain(mark.Head.Publisher); c != nil && !c.Empty() {
			held++
		}
		if mark.Head.Publisher == t.Env.Publisher {
			return false, nil
		}
	}
	if log.Needed != env.Never && max(g.Born, latest) >= since {
		return false, nil
	}
	// The marks may depend on events that the log holds, and those cannot come to
	// stand before them. Only a relay whose whole log is stale clears it out of the way.
	if log.First < log.End && !s.holdsOnlyOwnAfter(g.Born) {
		if t.Has(topiclog.Own) || g.Cause != wire.Optional || held < len(log.Chains)-log.Idle || log.Synced < log.End {
			return false, nil
		}
		err := s.tree.retention.TrimAll(log)
		if log.First < log.End {
			return false, err
		}
	}
	for _, mark := range g.Marks {
		if mark.Seq > log.Top(mark.Head.Publisher) {
			log.Skip(mark, g.Born)
		}
	}
	log.SkipForgotten(g.Horizon, g.Forgotten)
	t.SetFlag(topiclog.Shallow, true)
	for _, f := range s.tree.Children.all {
		f.pos = 0
	}
	t.Touch()
	return true, nil
}

// holdsOnlyOwnAfter reports whether the log has nothing but this node's events,
// all published after born, so that nothing from before then depends on them.
func (s *skips) holdsOnlyOwnAfter(born int64) bool {
	t := s.tree.topic
	own := t.Log.Chain(t.Env.Publisher)
	return own != nil && !own.Empty() && len(t.Log.Chains)-t.Log.Idle == 1 && t.FirstPublishedAt > max(born, 0)
}
