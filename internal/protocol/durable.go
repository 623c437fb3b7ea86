package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

const (
	maxDurablesPerTopic = 1024
	maxDurableName      = 255
	maxSelector         = 64 << 10
)

// A durable reader is a cursor that never reads. It stands at what has been
// acknowledged, is told what retention takes like any other, and is stored.
// Its user reads through a second cursor, which starts as a copy.
type durable struct {
	// These are set on the stored cursor.
	name, selector string
	active         *Cursor
	unsaved        bool
	// stored is set on the user's.
	stored *Cursor
}

func (c *Cursor) isStored() bool { return c.name != "" }

func (t *topic) storedCursor(name string) *Cursor {
	for _, c := range t.cursors {
		if c.name == name {
			return c
		}
	}
	return nil
}

func (t *topic) storedCursors() (count int) {
	for _, c := range t.cursors {
		if c.isStored() {
			count++
		}
	}
	return count
}

func (c *Cursor) openDurable(options engine.CursorOptions, done func(error)) error {
	t, name := c.t, options.Durable
	if len(name) > maxDurableName || len(options.Selector) > maxSelector || !utf8.ValidString(options.Selector) {
		return fmt.Errorf("%w: a durable reader's name holds at most %d bytes, and its selector %d bytes of UTF-8", messages.ErrTooLarge, maxDurableName, maxSelector)
	}
	stored := t.storedCursor(name)
	switch {
	case stored != nil && stored.active != nil:
		return fmt.Errorf("%w: %q; stop the other reader, or let both join a group", engine.ErrDurableInUse, name)
	case stored != nil:
		done(nil)
	case t.storedCursors() >= maxDurablesPerTopic:
		return t.n.limits.Refuse(limits.DurableReaders, "a topic takes at most %d durable readers; remove one", maxDurablesPerTopic)
	default:
		stored = &Cursor{t: t, end: never, openedAt: never}
		if err := cmp.Or(t.n.Health(), stored.start(options.Start)); err != nil {
			return err
		}
		stored.name, stored.selector = name, options.Selector
		t.cursors = append(t.cursors, stored)
		stored.changed()
		t.n.whenDurable(done)
	}
	stored.active, c.stored = c, stored
	c.log, c.at, c.missed = stored.log, stored.at, stored.missed.clone()
	return nil
}

func (c *Cursor) closeDurable() {
	if c.stored != nil && c.stored.active == c {
		c.stored.active = nil
	}
	if c.isStored() {
		c.t.n.disk.Delete(c.key())
	}
}

// Ack moves the durable reader past item, and everything before it.
func (c *Cursor) Ack(item engine.Item) {
	s := c.stored
	if s == nil || s.err != nil {
		return
	}
	at, t := place.Of(item.At), c.t
	at.Tag = 0 // it is stored with the log, and so restored with it
	log := t.logByID(at.Log)
	switch {
	case log != nil && cmp.Or(t.fills.compare(log, at.Entry, s.log, s.at.Entry), cmp.Compare(at.Seq, s.at.Seq)) >= 0:
		s.log = log
		if item.Gap != nil && at == s.at { // retention may have added to the list since this gap was read
			s.missed.forgive(*item.Gap)
		} else {
			s.at, s.missed = at, missedList{}
		}
	case item.Run != nil: // retention overtook the acknowledgement
		s.missed.forgive(messages.Gap{Publisher: item.Run.Publisher(), Last: item.Run.Prev.Seq + uint64(item.To)})
	case item.Gap != nil:
		s.missed.forgive(*item.Gap)
	}
	s.changed()
}

func (c *Cursor) changed() {
	if c.isStored() && !c.unsaved && c.t.n.disk.Durable() {
		c.unsaved = true
		c.t.n.dirtyReaders = append(c.t.n.dirtyReaders, c)
	}
}

func (c *Cursor) key() []byte {
	return slices.Concat([]byte{journal.KeyReader}, c.t.id.Bytes(), []byte(c.name))
}

// saveReaders puts the readers in the same commit as the trimming that moved them.
func (n *Node) saveReaders() {
	for _, c := range n.dirtyReaders {
		if c.unsaved = false; c.err != nil {
			continue
		}
		p := &pb.StoredReader{Selector: c.selector, Position: position(c.at).String()}
		for _, gap := range c.missed.gaps {
			p.Missed = append(p.Missed, &pb.StoredReader_Gap{Publisher: gap.Publisher[:], First: gap.First, Count: gap.Count, Reason: string(gap.Reason)})
		}
		n.disk.Put(c.key(), pb.Marshal(p))
	}
	n.dirtyReaders = nil
}

func (n *Node) loadReader(key, value []byte) error {
	var p pb.StoredReader
	d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
	split := min(len(identity.Topic{}.Bytes()), len(key))
	t := n.byTopic[d.Topic(key[:split])]
	saved, err := messages.ParsePosition(p.Position)
	at := place.Of(saved)
	c := &Cursor{t: t, at: at, end: never, openedAt: never, durable: durable{name: string(key[split:]), selector: p.Selector}}
	for _, stored := range p.Missed {
		gap := messages.Gap{Publisher: d.Key(stored.Publisher), First: stored.First, Count: stored.Count, Reason: messages.GapReason(stored.Reason)}
		if gap.First > 0 {
			gap.Last = gap.First + gap.Count - 1
		}
		c.missed.add(gap)
	}
	if t != nil {
		if log := t.logByID(at.Log); log != nil && log.First <= at.Entry && at.Entry <= log.End {
			c.log = log
		}
	}
	if d.Err != nil || err != nil || c.log == nil {
		return journal.Damaged("the position of durable reader %q", c.name)
	}
	t.cursors = append(t.cursors, c)
	return nil
}

// Durables lists the durable readers, by name and then topic.
func (n *Node) Durables() (list []engine.DurableInfo) {
	for _, t := range n.topics {
		for _, c := range t.cursors {
			if c.isStored() {
				list = append(list, engine.DurableInfo{Name: c.name, Selector: c.selector, Topic: t.id, Lag: c.Lag(), Lost: c.missed.count})
			}
		}
	}
	slices.SortFunc(list, func(a, b engine.DurableInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.Topic.Bytes(), b.Topic.Bytes()))
	})
	return list
}

// RemoveDurable removes the reader of that name from a topic or, if that is zero, from all.
// It calls done once that is stored.
func (n *Node) RemoveDurable(name string, id identity.Topic, done func(error)) error {
	var found []*Cursor
	for _, t := range n.topics {
		if c := t.storedCursor(name); c != nil && name != "" && (id.IsZero() || id == t.id) {
			if c.active != nil {
				return fmt.Errorf("%w: %q; stop it before removing it", engine.ErrDurableInUse, name)
			}
			found = append(found, c)
		}
	}
	if id.IsZero() && n.patterns[name] != nil {
		n.setPatterns(name, nil)
	} else if len(found) == 0 {
		return fmt.Errorf("%w: %.80q; `hearsay durable list` or Node.Durables has their names", engine.ErrUnknownDurable, name)
	}
	for _, c := range found {
		c.fail(engine.ErrUnknownDurable)
	}
	n.whenDurable(done)
	return nil
}
