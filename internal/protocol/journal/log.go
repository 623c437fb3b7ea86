package journal

import (
	"math"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Log is a topic's entries in an order that respects causality. Every prefix of
// it is therefore closed under causality, and so are its floor and its top.
// Only its methods change its fields.
type Log struct {
	ID    uint64
	Topic identity.Topic
	// Flags are defined by package topiclog, and only stored here.
	Flags uint32
	// Parent, unless 0, is the ID of another log, whose gaps from ParentFirst up to but excluding ParentEnd this one fills in.
	Parent, ParentFirst, ParentEnd uint64
	// Needed is the earliest time from which a reader has ever started, or math.MaxInt64.
	Needed int64
	// NotesArrival has the runs that are appended record their Arrived. It is not stored.
	NotesArrival bool

	// Entries stand at the positions from First up to but excluding End. Those before Synced are durable.
	First, Synced, End uint64
	// Bytes and Events are what it retains.
	Bytes  int64
	Events uint64
	// Offset and Count total the bytes and events ever appended, gaps included.
	Offset int64
	Count  uint64
	// FloorCount and SyncedCount are Count as it stood at the floor and at Synced.
	FloorCount, SyncedCount uint64
	// FloorBorn is the latest Born behind the floor.
	FloorBorn int64
	// Forgotten counts the events of publishers that have no chain any more, and
	// none of them is later than Horizon. FloorForgotten is the part that no Gap entry tells of.
	Horizon                   int64
	Forgotten, FloorForgotten uint64

	// Chains is in a fixed order, so that whatever walks it is repeatable.
	Chains []*Chain
	// Idle is the number of chains that are Empty.
	Idle int
	// Skips counts the times since the node's start that a floor rose over events that never came.
	Skips uint64

	disk        *Disk
	byPublisher map[identity.Engine]*Chain
	tail        []*Entry // the latest entries, up to End
	dirtyChains []*Chain
	storedFirst uint64 // entries before it have been deleted from the store
	dirty       bool
	dropped     bool
}

// NewLog returns an empty log. Nothing is stored until it changes.
func (d *Disk) NewLog(id uint64, topic identity.Topic) *Log {
	return &Log{ID: id, Topic: topic, Needed: math.MaxInt64, First: 1, Synced: 1, End: 1, storedFirst: 1, disk: d, byPublisher: map[identity.Engine]*Chain{}}
}

// StandFor has a new log fill in the gaps of parent from first up to but excluding end. It counts events on from count.
func (l *Log) StandFor(parent *Log, first, end, count uint64) {
	l.Parent, l.ParentFirst, l.ParentEnd = parent.ID, first, end
	l.Count, l.FloorCount, l.SyncedCount = count, count, count
	l.touch()
}

// Chain returns what the log knows of publisher, or nil.
func (l *Log) Chain(publisher identity.Engine) *Chain { return l.byPublisher[publisher] }

// Top returns the seq up to which the log covers publisher.
func (l *Log) Top(publisher identity.Engine) uint64 {
	if c := l.byPublisher[publisher]; c != nil {
		return c.Top.Seq
	}
	return 0
}

// SetFlags replaces Flags.
func (l *Log) SetFlags(flags uint32) {
	if l.Flags != flags {
		l.Flags = flags
		l.touch()
	}
}

// Need lowers Needed.
func (l *Log) Need(since int64) {
	if since < l.Needed {
		l.Needed = since
		l.touch()
	}
}

// Track returns publisher's chain, adding an empty one if need be. It keeps advert if the chain has none or an older.
func (l *Log) Track(publisher identity.Engine, advert *messages.TopicAdvert) *Chain {
	c := l.byPublisher[publisher]
	if c == nil {
		c = &Chain{Publisher: publisher, HeldFrom: 1}
		l.add(c)
		l.touchChain(c)
	}
	if advert != nil && (c.Advert == nil || advert.Version > c.Advert.Version) {
		c.Advert = advert
		l.touchChain(c)
	}
	return c
}

func (l *Log) add(c *Chain) {
	l.byPublisher[c.Publisher] = c
	l.Chains = append(l.Chains, c)
	if c.Empty() {
		l.Idle++
	}
}

// AppendRun adds the events of run that come after its chain's top, up to last.
func (l *Log) AppendRun(c *Chain, run *messages.Run, last uint64, born, now int64) *Entry {
	c.TopAt = now
	span := Span{From: c.Top.Seq + 1, To: wire.Mark{Seq: last, Time: run.Time, Head: run.Head()}}
	// Born never falls along a chain, so a reader that starts within it misses nothing after.
	e := &Entry{Kind: Events, Spans: []Span{span}, Born: max(born, c.Born), body: Body{Run: run}}
	if l.NotesArrival {
		e.Arrived = now
	}
	l.Events += span.Len()
	l.append(e, run.Bytes())
	return e
}

// AppendGap gives up the events up to marks, which must lie beyond their chains' tops,
// and forgotten events of other publishers, no later than horizon.
func (l *Log) AppendGap(marks []wire.Mark, reason messages.GapReason, born, horizon int64, forgotten uint64) *Entry {
	forgotten = min(forgotten, MaxForgotten-l.Forgotten)
	e := &Entry{Kind: Gap, Born: born, Reason: reason, Horizon: horizon, Forgotten: forgotten}
	for _, mark := range marks {
		c := l.Track(mark.Head.Publisher, mark.Advert)
		mark.Advert = nil
		e.Spans = append(e.Spans, Span{From: c.Top.Seq + 1, To: mark, BornBefore: c.Born})
		e.Born = max(e.Born, c.Born)
		c.skipTo(mark.Seq)
	}
	l.Horizon = max(l.Horizon, horizon)
	l.Forgotten += forgotten
	l.append(e, nil)
	return e
}

// AppendFork adds the proof that c's publisher forked.
func (l *Log) AppendFork(c *Chain, fork *messages.Fork, born int64) {
	c.Fork = fork.Head.Ref
	l.touchChain(c)
	l.append(&Entry{Kind: Fork, Born: born, body: Body{Fork: fork}}, fork.Bytes())
}

func (l *Log) append(e *Entry, body []byte) {
	e.Pos, e.Size = l.End, int64(len(body)+spanOverhead*max(len(e.Spans), 1))
	if run := e.body.Run; run != nil {
		e.Size = l.disk.Charge(len(body), run.Len())
	}
	l.End++
	l.Bytes += e.Size
	l.disk.Bytes += e.Size
	l.Offset += e.Size
	l.Count += e.Len()
	e.Offset, e.Count = l.Offset, l.Count
	l.tail = append(l.tail, e)
	for i := range e.Spans {
		span := &e.Spans[i]
		c := l.byPublisher[span.Publisher()]
		if c.Empty() {
			l.Idle--
		}
		c.Top, c.Born = span.To, e.Born
		c.recent = append(c.recent, slot{span.From, span.To.Seq, e.Pos})
		l.touchChain(c)
	}
	l.touch()
	l.disk.saveEntry(l, e, body)
}

// syncTo runs when the entries before end have become durable. They are all still in memory.
func (l *Log) syncTo(end uint64) {
	for l.Synced < end {
		e := l.tail[l.Synced-l.tailStart()]
		l.Synced, l.SyncedCount = e.Pos+1, e.Count
		for i := range e.Spans {
			c := l.byPublisher[e.Spans[i].Publisher()]
			c.Synced, c.Moved = e.Spans[i].To, l.Synced
		}
	}
}

func (l *Log) tailStart() uint64 { return l.End - uint64(len(l.tail)) }

func (l *Log) evictThrough(pos uint64) {
	for len(l.tail) > 0 && l.tail[0].Pos <= pos {
		for i := range l.tail[0].Spans {
			c := l.byPublisher[l.tail[0].Spans[i].Publisher()]
			c.recent = c.recent[1:]
		}
		l.tail[0], l.tail = nil, l.tail[1:]
	}
}
