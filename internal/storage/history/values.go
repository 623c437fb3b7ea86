package history

import (
	"cmp"
	"context"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// valuesAtOnce is how many bytes of values are read, or merged, at a time.
const valuesAtOnce = 512 << 10

// table is a topic's values, and the events that they take account of.
type table struct {
	value.View
	covered []wire.Covered
}

// openTable returns nil for a topic with no values.
func openTable(ctx context.Context, tables value.Tables, topic identity.Topic) (*table, error) {
	view, covered, err := tables.HeldValues(ctx, topic)
	if view == nil {
		return nil, err
	}
	first, err := view.Rows("", "", 1)
	if len(first) == 0 {
		return nil, err
	}
	return &table{view, covered}, err
}

// values writes every version, also of a put that is in a run of the file, since an importer's log may be past that run.
func (e *exporter) values(ctx context.Context, t *table) error {
	if t == nil {
		return nil
	}
	for after, more := "", true; more; {
		rows, err := t.Rows("", after, valuesAtOnce)
		if err := cmp.Or(err, ctx.Err(), e.err); err != nil {
			return err
		}
		for _, row := range rows {
			for _, v := range row.Versions {
				e.write(line{Type: "value", Publisher: v.Publisher, First: v.Seq, Data: v.Proof, Grant: v.Grant})
				e.Values++
			}
			after = row.Key
		}
		more = len(rows) > 0
	}
	for _, c := range t.covered {
		for _, r := range c.Seqs {
			e.write(line{Type: "covered", Publisher: c.Publisher, First: r.First, Last: r.Last})
		}
	}
	return nil
}

// valueChecker is a checker's part for values.
type valueChecker struct {
	grants map[string]*messages.TopicAdvert
	// unmerged have passed, and are yet to be given to an importer's sink. So is covered, until the file has proved whole.
	unmerged []*pb.Versions_Version
	bytes    int
	covered  map[identity.Engine]seqs.Set
}

func (c *checker) value(l line) error {
	values, version := &c.values, &pb.Versions_Version{Event: l.Data, Grant: l.Grant}
	if len(values.grants) >= messages.MaxPublishers {
		clear(values.grants)
	}
	event, err := value.Check(c.TopicID, version, values.grants)
	switch {
	case err != nil:
		return invalid("%w", err)
	case event.Publisher != l.Publisher || event.Seq != l.First:
		return invalid("the value is seq %d of %s, which is not what the file says", event.Seq, event.Publisher)
	case event.Body.Protocol.Name != messages.SealedProtocol && !value.IsPut(event.Body.Attributes):
		return invalid("seq %d of %s stands among the values, and is no put", event.Seq, event.Publisher)
	}
	c.Values++
	if c.sink == nil {
		return nil
	}
	values.unmerged, values.bytes = append(values.unmerged, version), values.bytes+len(l.Data)
	if values.bytes >= valuesAtOnce {
		c.sink.values(c.TopicID, values.unmerged, nil)
		values.unmerged, values.bytes = nil, 0
	}
	return nil
}

func (c *checker) cover(l line) error {
	covered := c.values.covered
	if l.First == 0 || l.Last < l.First || l.Last > 1<<62 || len(covered) >= messages.MaxPublishers && covered[l.Publisher] == nil {
		return invalid("the table cannot cover seq %d-%d of %s", l.First, l.Last, l.Publisher)
	}
	covered[l.Publisher] = covered[l.Publisher].With(seqs.Range{First: l.First, Last: l.Last}).Latest(wire.MaxCoveredRanges)
	return nil
}

// endValues follows the end line of a file that is whole.
func (c *checker) endValues() {
	if c.sink == nil || c.Values == 0 {
		return
	}
	var covered []wire.Covered
	for publisher, set := range c.values.covered {
		covered = append(covered, wire.Covered{Publisher: publisher, Seqs: set})
	}
	c.sink.values(c.TopicID, c.values.unmerged, covered)
}
