package protocol

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// view is what another node has of a topic, as far as this node knows.
type view struct {
	t     *topic
	chain map[identity.Engine]*viewed
	// only says that it wants nothing of the publishers that chain does not name.
	only      bool
	horizon   int64
	forgotten uint64
	stuck     bool
}

type viewed struct {
	seq, until uint64
	time       int64
	// sent is the last run that this node sent it, and it has not said that it has.
	sent       *wire.Mark
	introduced bool // it has been sent the publisher's advert
}

func (t *topic) viewOfSubscribe(s *wire.Subscribe) *view {
	v := &view{t: t, chain: make(map[identity.Engine]*viewed, len(s.Have)), horizon: s.Horizon, forgotten: s.Forgotten, stuck: s.Stuck}
	for _, ref := range s.Have {
		if c := t.log.Chain(ref.Publisher); c != nil && !c.Empty() && differs(c, ref) {
			ref.Seq-- // so that it is sent this side of the fork, and can prove it
		}
		v.raise(ref)
	}
	return v
}

// differs reports whether ref names another event than the last of c, under the same seq.
func differs(c *journal.Chain, ref messages.Ref) bool {
	own := c.Top.Ref()
	return own.Seq == ref.Seq && own.Seq > 0 && own.ID != ref.ID && !own.ID.IsZero() && !ref.ID.IsZero() && c.Fork.Seq == 0
}

func (t *topic) viewOfFetch(fetch *wire.Fetch) *view {
	v := &view{t: t, chain: make(map[identity.Engine]*viewed, len(fetch.Ranges)), only: !fetch.Open, horizon: fetch.Horizon, forgotten: fetch.Forgotten}
	for _, r := range fetch.Ranges {
		v.chain[r.Publisher] = &viewed{seq: r.After, until: r.Until, time: r.Time}
	}
	return v
}

// raise notes that the other node has ref's event. Claims about unknown publishers are bounded.
func (v *view) raise(ref messages.Ref) *viewed {
	c := v.chain[ref.Publisher]
	if c == nil {
		c = &viewed{until: never}
		if len(v.chain) < 2*messages.MaxPublishers || v.t.log.Chain(ref.Publisher) != nil {
			v.chain[ref.Publisher] = c
		}
	}
	if ref.Seq >= c.seq {
		c.seq, c.time, c.sent = ref.Seq, ref.Time, nil
	}
	return c
}

// wants reports whether the other node lacks an event of publisher up to mark, and returns the first.
func (v *view) wants(publisher identity.Engine, mark *wire.Mark) (first uint64, ok bool) {
	last := v.t.standing(publisher, mark.Seq)
	if c := v.chain[publisher]; c != nil {
		return c.seq + 1, c.seq < min(last, c.until)
	}
	if last == 0 || v.only {
		return 1, false
	}
	// A recent event from a clock that is far behind is sent all the same, so that its refusal is counted.
	c := v.t.log.Chain(publisher)
	return 1, mark.Time > v.horizon || c != nil && !c.Empty() && mark.Seq > c.Floor.Seq && c.Born > v.t.n.oldEnough()
}

// wantsEntry reports whether an entry has anything for the other node.
func (v *view) wantsEntry(e *journal.Entry) bool {
	if e.Kind == journal.Fork {
		return !v.only
	}
	for i := range e.Spans {
		span := &e.Spans[i]
		if _, ok := v.wants(span.Publisher(), &span.To); ok {
			return true
		}
	}
	return !v.only && e.Horizon > v.horizon
}

// lacksForgotten returns how many events of publishers that log has forgotten
// the other node never had. Only counts can be compared, since the names are gone.
func (v *view) lacksForgotten(log *journal.Log) uint64 {
	if v.only || log.Horizon <= v.horizon {
		return 0
	}
	mine, theirs := log.Forgotten, v.forgotten
	for publisher, c := range v.chain {
		if c.time <= log.Horizon && log.Chain(publisher) == nil {
			theirs += c.seq
		}
	}
	for _, c := range log.Chains {
		if v.chain[c.Publisher] == nil && c.Top.Time <= v.horizon {
			mine += c.Top.Seq
		}
	}
	if mine <= theirs && v.stuck {
		return 1
	}
	return min(mine-min(mine, theirs), journal.MaxForgotten)
}

// cut returns a Cut of the marks that the other node lacks, or nil if it lacks nothing behind them.
func (v *view) cut(log *journal.Log, cause wire.Cause, born int64, marks []wire.Mark) *wire.Cut {
	cut := &wire.Cut{Topic: log.Topic, Cause: cause, Age: max(v.t.n.now-born, 0)}
	named := map[identity.Engine]bool{}
	for _, mark := range marks {
		if _, ok := v.wants(mark.Head.Publisher, &mark); ok {
			mark.Advert = v.t.grantOf(mark.Head.Publisher)
			cut.Marks, named[mark.Head.Publisher] = append(cut.Marks, mark), true
			cut.PublisherOffline = cut.PublisherOffline || v.t.n.offlineHome(mark.Head.Publisher) != nil
		}
	}
	if cut.Forgotten = v.lacksForgotten(log); cut.Forgotten > 0 {
		cut.Horizon = log.Horizon
	} else if len(cut.Marks) == 0 {
		return nil
	}
	// The marks may depend on runs that were sent, and the other node may have had to refuse those.
	for _, c := range log.Chains {
		if seen := v.chain[c.Publisher]; seen != nil && seen.sent != nil && !named[c.Publisher] {
			mark := *seen.sent
			mark.Advert = c.Advert
			cut.Marks, cut.Age = append(cut.Marks, mark), min(cut.Age, max(v.t.n.now-c.Born, 0))
		}
	}
	return cut
}

// marksOf returns one mark of each of log's chains, leaving out the empty ones.
func marksOf(log *journal.Log, pick func(*journal.Chain) wire.Mark) (marks []wire.Mark) {
	for _, c := range log.Chains {
		if mark := pick(c); mark.Seq > 0 {
			marks = append(marks, mark)
		}
	}
	return marks
}

func floorMark(c *journal.Chain) wire.Mark  { return c.Floor }
func topMark(c *journal.Chain) wire.Mark    { return c.Top }
func syncedMark(c *journal.Chain) wire.Mark { return c.Synced }
