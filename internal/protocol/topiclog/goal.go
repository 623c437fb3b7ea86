package topiclog

import (
	"bytes"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// Goal is a cut that a log must get past, by fetching or by a gap.
type Goal struct {
	Marks []wire.Mark
	Cause wire.Cause
	// Born is the latest that its events can have been published, by this node's clock.
	Born int64
	// It also covers Forgotten events, no later than Horizon, of publishers that cannot be named.
	Horizon   int64
	Forgotten uint64
	// Optional says that nothing waits for it, so that it is dropped and not given up as a gap.
	Optional bool
	// PublisherOffline is its sender's word that a publisher of Marks may return.
	PublisherOffline, PublisherJustLeft bool
	MadeAt                              int64
}

// GoalOf returns the goal of getting t's log past a cut that has just come.
func GoalOf(t *Topic, cut *wire.Cut) *Goal {
	e := t.Env
	g := &Goal{Marks: cut.Marks, Cause: cut.Cause, Born: e.Now - cut.Age, MadeAt: e.Now, PublisherOffline: cut.PublisherOffline, PublisherJustLeft: cut.PublisherJustLeft}
	// A horizon is not signed, so it is believed only as far back as an honest one can be, give or take clocks.
	if horizon := min(cut.Horizon, e.ForgetBefore()+int64(e.ForgetAfter)/2); cut.Forgotten > 0 && horizon > t.Log.Horizon {
		g.Horizon, g.Forgotten = horizon, cut.Forgotten
	}
	for _, mark := range cut.Marks {
		g.Born = max(g.Born, min(mark.Time, e.Now))
	}
	return g
}

// SeqOf returns the seq of publisher's mark, or 0. The goal may be nil.
func (g *Goal) SeqOf(publisher identity.Engine) uint64 {
	if g != nil {
		for _, mark := range g.Marks {
			if mark.Head.Publisher == publisher {
				return mark.Seq
			}
		}
	}
	return 0
}

// MarksOf returns one mark of each of log's chains, leaving out the empty ones.
func MarksOf(log *journal.Log, pick func(*journal.Chain) wire.Mark) (marks []wire.Mark) {
	for _, c := range log.Chains {
		if mark := pick(c); mark.Seq > 0 {
			marks = append(marks, mark)
		}
	}
	return marks
}

// Floor picks a chain's floor.
func Floor(c *journal.Chain) wire.Mark { return c.Floor }

// Synced picks a chain's last durable event.
func Synced(c *journal.Chain) wire.Mark { return c.Synced }

// SortRefs sorts by publisher.
func SortRefs(refs []messages.Ref) {
	slices.SortFunc(refs, func(a, b messages.Ref) int { return bytes.Compare(a.Publisher[:], b.Publisher[:]) })
}

// Differs reports whether ref names another event than the last of c, under the same seq: a fork that has yet to be proved.
func Differs(c *journal.Chain, ref messages.Ref) bool {
	own := c.Top.Ref()
	return own.Seq == ref.Seq && own.Seq > 0 && own.ID != ref.ID && !own.ID.IsZero() && !ref.ID.IsZero() && c.Fork.Seq == 0
}
