package journal

import (
	"errors"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

// query names one stored record.
type query struct {
	log       *Log
	kind      byte
	number    uint64 // a position, or in the index a seq
	publisher identity.Engine
}

func entryQuery(l *Log, pos uint64) query { return query{log: l, kind: keyMeta, number: pos} }
func bodyQuery(l *Log, pos uint64) query  { return query{log: l, kind: keyBody, number: pos} }

func indexQuery(l *Log, publisher identity.Engine, seq uint64) query {
	return query{l, keyIndex, seq, publisher}
}

// answer is what the store gave for a query.
type answer struct {
	query
	entry *Entry
	body  Body
	pos   uint64
	err   error
	size  int64
	used  bool
}

// cache holds the latest answers, first in, first out.
type cache struct {
	answers map[query]*answer
	order   []*answer
	// bytes is what it holds, of at most limit.
	bytes, limit int64
	// failed are the queries whose error may pass.
	failed []query
	// cutBack is taken from readAheadBytes. It grows while bodies leave the cache unused, as when many
	// readers take turns, and shrinks otherwise. It settles where about a sixteenth is read in vain.
	cutBack int64
}

func (c *cache) get(q query) (*answer, bool) {
	a, ok := c.answers[q]
	if ok {
		a.used = true
	}
	return a, ok
}

// add takes answers about a log of so many publishers. A caller may need one about each at once, so the cache grows to hold that.
func (c *cache) add(answers []answer, publishers int) {
	c.limit = max(c.limit, int64(publishers*2*spanOverhead))
	if c.answers == nil {
		c.answers = map[query]*answer{}
	}
	for _, a := range answers {
		a.size += spanOverhead
		c.answers[a.query], c.order, c.bytes = &a, append(c.order, &a), c.bytes+a.size
		if a.err != nil && !errors.Is(a.err, engine.ErrDamaged) {
			c.failed = append(c.failed, a.query)
		}
	}
	for c.bytes > c.limit && len(c.order) > len(answers) {
		oldest := c.order[0]
		if c.answers[oldest.query] == oldest {
			delete(c.answers, oldest.query)
		}
		if oldest.kind == keyBody && oldest.used {
			c.cutBack = max(c.cutBack-oldest.size/64, 0)
		} else if oldest.kind == keyBody {
			c.cutBack = min(c.cutBack+oldest.size/4, readAheadBytes)
		}
		c.order[0], c.order, c.bytes = nil, c.order[1:], c.bytes-oldest.size
	}
}

func (c *cache) forgetFailures() {
	for _, q := range c.failed {
		delete(c.answers, q)
	}
	c.failed = nil
}
