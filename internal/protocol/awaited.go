package protocol

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
)

// maxAwaited is how many ranges are listed for one topic.
const maxAwaited = 256

// awaited lists what searches lack, those of the longest wait first.
func awaited(searches ...*search) (list []engine.Awaited) {
	for _, s := range searches {
		if s == nil {
			continue
		}
		n := s.t.n
		a := engine.Awaited{TopicID: s.t.id, Since: time.Unix(0, s.startedAt)}
		if src := s.supplier; src != nil && src.pending() && !src.silent(n.now) && n.graph.Reaches(src.node) {
			a.Supplier, a.SupplierName = src.node, n.roster.Name(src.node)
		} else if at := s.giveUpAt(); at != never {
			a.Until = time.Unix(0, at)
		}
		for _, mark := range s.lacking() {
			a.Publisher, a.Node = mark.Head.Publisher, n.nodeOf(mark.Head.Publisher)
			a.Name = n.roster.PublisherName(a.Publisher, a.Node)
			a.First, a.Last = s.log.Top(a.Publisher)+1, mark.Seq
			list = append(list, a)
		}
	}
	slices.SortFunc(list, func(a, b engine.Awaited) int {
		return cmp.Or(a.Since.Compare(b.Since), bytes.Compare(a.Publisher[:], b.Publisher[:]))
	})
	return list[:min(len(list), maxAwaited)]
}

func (t *topic) searches() []*search {
	searches := []*search{t.search}
	for _, f := range t.fills.all {
		searches = append(searches, f.search)
	}
	return searches
}

// Awaited lists the events that the reader cannot go on without.
func (c *Cursor) Awaited() []engine.Awaited {
	if c.err != nil {
		return nil
	}
	if f := c.awaitedFill(); f != nil {
		return awaited(f.search)
	}
	if c.log == c.t.log && c.at.Entry >= c.log.Synced && c.end == never {
		return awaited(c.t.search)
	}
	return nil
}
