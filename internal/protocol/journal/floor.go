package journal

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
)

// TrimEvents moves the floor over the first count events of the first entry, e, which is durable and holds more.
func (l *Log) TrimEvents(e *Entry, count uint64) {
	span := &e.Spans[0]
	span.From += count
	c := l.byPublisher[span.Publisher()]
	c.Floor = wire.Mark{Seq: span.From - 1, Time: span.To.Time, Head: span.To.Head}
	c.FloorBorn = e.Born
	l.Events -= count
	l.FloorCount += count
	l.FloorBorn = max(l.FloorBorn, e.Born)
	l.touchChain(c)
}

// Trim moves the floor over the first entry, e, which is durable.
func (l *Log) Trim(e *Entry) {
	for i := range e.Spans {
		c := l.byPublisher[e.Spans[i].Publisher()]
		c.Floor, c.FloorBorn = e.Spans[i].To, e.Born
		if c.Empty() {
			l.Idle++
		}
		l.touchChain(c)
		if l.disk.Durable() {
			l.disk.Delete(keys(l.ID).index(c.Publisher, c.Floor.Seq))
		}
	}
	if e.Kind == Events {
		l.Events -= e.Len()
	}
	l.evictThrough(e.Pos)
	l.First++
	l.Bytes -= e.Size
	l.disk.Bytes -= e.Size
	l.FloorCount = e.Count
	l.FloorForgotten += e.Forgotten
	l.FloorBorn = max(l.FloorBorn, e.Born)
	l.touch()
}

// Skip raises the floor of an Empty chain to mark, as if its events had come and been trimmed.
func (l *Log) Skip(mark wire.Mark, born int64) *Chain {
	c := l.Track(mark.Head.Publisher, mark.Advert)
	mark.Advert = nil
	c.skipTo(mark.Seq)
	l.Skips++
	c.Floor, c.Top, c.Synced, c.Moved = mark, mark, mark, l.Synced
	c.Born = max(c.Born, born)
	c.FloorBorn, l.FloorBorn = c.Born, max(l.FloorBorn, c.Born)
	l.touchChain(c)
	return c
}

// MaxForgotten is where the count of forgotten events stops, whatever peers claim.
const MaxForgotten = 1 << 60

// SkipForgotten puts behind the floor count events, no later than horizon, of publishers that cannot be named.
func (l *Log) SkipForgotten(horizon int64, count uint64) {
	l.Horizon = max(l.Horizon, horizon)
	count = min(count, MaxForgotten-l.Forgotten)
	l.Forgotten += count
	l.FloorForgotten += count
	l.touch()
}

// Recall gives a chain back to a forgotten publisher that has returned, with its floor at mark.
func (l *Log) Recall(mark wire.Mark) *Chain {
	l.Forgotten -= min(l.Forgotten, mark.Seq)
	l.FloorForgotten -= min(l.FloorForgotten, mark.Seq)
	return l.Skip(mark, 0)
}

// Forget drops the oldest Empty chains, unless spared, while more than keep are left and
// their last event is from before that time. It returns them. The horizon rises over them, which stops a replay.
func (l *Log) Forget(keep int, spared func(*Chain) bool, before int64, full bool) []*Chain {
	// A publisher whose clock is ahead is remembered until its time has passed. Only
	// when the table is full does this node's own clock decide, so that such ones cannot fill it for good.
	when := func(c *Chain) int64 {
		if full && c.Top.Time >= before {
			return c.Born
		}
		return c.Top.Time
	}
	gone := slices.DeleteFunc(slices.Clone(l.Chains), func(c *Chain) bool { return !c.Empty() || spared(c) || max(when(c), c.Born) >= before })
	slices.SortStableFunc(gone, func(a, b *Chain) int { return cmp.Compare(when(a), when(b)) })
	gone = gone[:min(max(l.Idle-keep, 0), len(gone))]
	for _, c := range gone {
		l.SkipForgotten(when(c), c.Top.Seq)
		delete(l.byPublisher, c.Publisher)
		l.disk.Delete(keys(l.ID).publisher(keyChain, c.Publisher))
	}
	l.Idle -= len(gone)
	l.Chains = slices.DeleteFunc(l.Chains, func(c *Chain) bool { return l.byPublisher[c.Publisher] != c })
	return gone
}
