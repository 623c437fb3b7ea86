package values

import (
	"bytes"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// claimsLast is how long a holder's word on events beyond this node's log is kept. It is not signed, so it must not hide later holes for good.
const claimsLast = 600 * env.Second

// coverage is the events that a table has taken account of: it has merged them, or a holder that had.
type coverage struct {
	topic *topiclog.Topic
	of    map[identity.Engine]*covered
	// changed have yet to be saved.
	changed []identity.Engine
	// claimed is what holders covered, until claimedUntil. It counts once the log has got that far.
	claimed      map[identity.Engine]seqs.Set
	claimedUntil int64

	// forgotten and skips are the log's, as they were last looked at.
	forgotten, skips uint64
	// lacksForgotten says that the log missed events of publishers that it cannot name.
	lacksForgotten bool
	// lacking counts the other events that the log has got past and the table lacks, unless it is stale.
	lacking uint64
	stale   bool
	// holes rises whenever more is lacking than before.
	holes uint64
}

type covered struct {
	seqs seqs.Set
	// reached is how far the applier has got.
	reached uint64
	changed bool
}

func newCoverage(t *topiclog.Topic) coverage {
	return coverage{topic: t, of: map[identity.Engine]*covered{}, stale: true}
}

func (c *coverage) touch(publisher identity.Engine) *covered {
	if c.of[publisher] == nil {
		c.of[publisher] = &covered{}
	}
	x := c.of[publisher]
	if !x.changed {
		x.changed, c.changed = true, append(c.changed, publisher)
	}
	return x
}

func (c *coverage) add(publisher identity.Engine, ranges ...seqs.Range) {
	x := c.touch(publisher)
	x.seqs = x.seqs.With(ranges...).Latest(wire.MaxCoveredRanges)
	c.stale = c.stale || len(x.seqs) != 1 || x.seqs[0].First != 1 || c.lacking > 0
}

func (c *coverage) reach(publisher identity.Engine, seq uint64) {
	x := c.touch(publisher)
	x.reached = max(x.reached, seq)
}

// claim takes a holder's word on what it covered, once all of its versions have been merged.
func (c *coverage) claim(list []wire.Covered) {
	if c.claimed == nil || len(c.claimed) > messages.MaxPublishers {
		c.claimed = map[identity.Engine]seqs.Set{}
	}
	for _, x := range list {
		c.claimed[x.Publisher] = c.claimed[x.Publisher].With(x.Seqs...).Latest(wire.MaxCoveredRanges)
	}
	c.claimedUntil, c.stale = c.topic.Env.Now+claimsLast, true
}

func (c *coverage) incomplete() bool {
	c.update()
	return c.lacking > 0 || c.lacksForgotten
}

func (c *coverage) update() {
	t, log := c.topic, c.topic.Log
	if c.claimed != nil && t.Due(c.claimedUntil) {
		c.claimed = nil
	}
	if c.forgotten != log.Forgotten {
		c.forget()
	}
	if !c.stale && c.skips == log.Skips {
		return
	}
	before := c.lacking
	c.lacking, c.skips = 0, log.Skips
	for _, chain := range log.Chains {
		var has covered
		if x := c.of[chain.Publisher]; x != nil {
			has = *x
		}
		if news := c.claimed[chain.Publisher].Within(seqs.Range{First: 1, Last: chain.Top.Seq}).Without(has.seqs); len(news) > 0 {
			c.add(chain.Publisher, news...)
			has.seqs = c.of[chain.Publisher].seqs
		}
		due := seqs.Range{First: 1, Last: t.LastValid(chain.Publisher, max(has.reached, chain.Floor.Seq))}
		c.lacking += due.Len() - has.seqs.Within(due).Len()
	}
	c.stale = false
	if c.lacking > before {
		c.holes++
		t.Touch()
	}
}

// forget drops the publishers that the log has forgotten, and notes whether those account for all that it cannot name.
func (c *coverage) forget() {
	log, accounted := c.topic.Log, c.forgotten
	for _, publisher := range c.publishers() {
		if log.Chain(publisher) == nil {
			accounted += c.touch(publisher).seqs.Len()
			delete(c.of, publisher)
		}
	}
	if accounted < log.Forgotten {
		c.lacksForgotten, c.holes = true, c.holes+1
		c.topic.Touch()
	}
	c.forgotten, c.stale = log.Forgotten, true
}

func (c *coverage) publishers() []identity.Engine { return sortedKeys(c.of) }

func sortedKeys[V any](m map[identity.Engine]V) []identity.Engine {
	return slices.SortedFunc(maps.Keys(m), func(a, b identity.Engine) int { return bytes.Compare(a[:], b[:]) })
}

// list returns what is covered, with or without what is only claimed.
func (c *coverage) list(withClaims bool) (list []wire.Covered) {
	all := map[identity.Engine]seqs.Set{}
	if withClaims {
		maps.Copy(all, c.claimed)
	}
	for publisher, x := range c.of {
		all[publisher] = x.seqs.With(all[publisher]...).Latest(wire.MaxCoveredRanges)
	}
	for _, publisher := range sortedKeys(all) {
		if len(all[publisher]) > 0 && len(list) < messages.MaxPublishers {
			list = append(list, wire.Covered{Publisher: publisher, Seqs: all[publisher]})
		}
	}
	return list
}

func (c *coverage) save() {
	for _, publisher := range c.changed {
		var raw []byte
		if x := c.of[publisher]; x != nil {
			x.changed, raw = false, append([]byte{}, pb.Marshal(&pb.StoredCoverage{Covered: wire.SeqsProto(x.seqs), Reached: x.reached})...)
		}
		c.topic.Env.Disk.Rows.Put(append(journal.NumberedKey(journal.KeyCoverage, c.topic.Log.ID), publisher[:]...), raw)
	}
	c.changed = c.changed[:0]
}

func (c *coverage) load(publisher, raw []byte) error {
	var p pb.StoredCoverage
	d := wire.Decoder{Err: proto.Unmarshal(raw, &p)}
	c.of[d.Key(publisher)] = &covered{seqs: d.Seqs(p.Covered), reached: p.Reached}
	if d.Err != nil {
		return journal.Damaged("the coverage of a table of values")
	}
	return nil
}
