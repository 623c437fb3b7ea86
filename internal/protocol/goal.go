package protocol

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// goal is a cut that a log must get past, by fetching or by a gap.
type goal struct {
	marks     []wire.Mark
	cause     wire.Cause
	born      int64
	horizon   int64
	forgotten uint64
	// optional says that nothing waits for it, so that it is dropped and not given up as a gap.
	optional bool
	// publisherOffline is its sender's word that a publisher of marks may return.
	publisherOffline bool
	madeAt           int64
}

func (t *topic) goalOf(cut *wire.Cut) *goal {
	g := &goal{marks: cut.Marks, cause: cut.Cause, born: t.n.now - cut.Age, madeAt: t.n.now, publisherOffline: cut.PublisherOffline}
	// A horizon is not signed, so it is believed only as far back as an honest one can be, give or take clocks.
	if horizon := min(cut.Horizon, t.n.oldEnough()+int64(t.n.cfg.ForgetAfter)/2); cut.Forgotten > 0 && horizon > t.log.Horizon {
		g.horizon, g.forgotten = horizon, cut.Forgotten
	}
	for _, mark := range cut.Marks {
		g.born = max(g.born, min(mark.Time, t.n.now))
		t.heard.note(mark.Head.Ref, identity.Node{}, false)
	}
	return g
}

func (g *goal) seqOf(publisher identity.Engine) uint64 {
	if g != nil {
		for _, mark := range g.marks {
			if mark.Head.Publisher == publisher {
				return mark.Seq
			}
		}
	}
	return 0
}

// lacking returns the marks of g that log has not reached.
func (t *topic) lacking(log *journal.Log, g *goal) (marks []wire.Mark) {
	for _, mark := range g.marks {
		if t.lacks(log, mark.Ref()) {
			marks = append(marks, mark)
		}
	}
	return marks
}

// countUpTo returns how many events lie between log and marks.
func countUpTo(log *journal.Log, marks []wire.Mark) (count uint64) {
	for _, mark := range marks {
		count = min(count+mark.Seq-log.Top(mark.Head.Publisher), 1<<63)
	}
	return count
}

func byPublisher(marks []wire.Mark) map[identity.Engine]wire.Mark {
	index := make(map[identity.Engine]wire.Mark, len(marks))
	for _, mark := range marks {
		index[mark.Head.Publisher] = mark
	}
	return index
}

// intersect returns the lower of the marks that a and b both have. Of two closed cuts, that too is closed.
func intersect(a, b []wire.Mark) (marks []wire.Mark) {
	others := byPublisher(b)
	for _, mark := range a {
		if other, ok := others[mark.Head.Publisher]; ok {
			if other.Seq < mark.Seq {
				mark = other
			}
			marks = append(marks, mark)
		}
	}
	return marks
}
