package journal

import (
	"cmp"
	"slices"
)

// The methods that read a log answer from memory. When they cannot, their error is a
// [job.Job] that reads the store, and after its finish the same call has its answer.

// readAhead is how many entries one job reads, and readAheadBytes the most of their bodies.
const (
	readAhead      = 64
	readAheadBytes = 512 << 10
)

// Recent returns the entry at pos if it is among the latest, which are always in memory.
func (l *Log) Recent(pos uint64) *Entry {
	if pos < l.tailStart() || pos >= l.End {
		return nil
	}
	return l.tail[pos-l.tailStart()]
}

// Entry returns the entry at pos, which must be in the log.
func (l *Log) Entry(pos uint64) (*Entry, error) { return l.entry(pos, readAhead) }

func (l *Log) entry(pos uint64, ahead uint64) (*Entry, error) {
	if e := l.Recent(pos); e != nil {
		return e, nil
	}
	found, ok := l.disk.loaded.get(entryQuery(l, pos))
	if !ok {
		return nil, l.disk.read(func(s storedLog) []answer { return s.entries(pos, pos+ahead) }, l)
	}
	e := found.entry
	if found.err == nil && pos == l.First && e.Kind == Events {
		c := l.byPublisher[e.Spans[0].Publisher()]
		if c == nil {
			return nil, Damaged("the state of publisher %s", e.Spans[0].Publisher())
		}
		// The floor can stand inside the first run, and the stored entry is not rewritten for that.
		e.Spans[0].From = c.Floor.Seq + 1
	}
	return e, found.err
}

// Body returns the run of an Events entry, or the proof in a Fork entry.
func (l *Log) Body(e *Entry) (Body, error) {
	if e.body != (Body{}) {
		return e.body, nil
	}
	pos, ahead := e.Pos, min(readAheadBytes-l.disk.loaded.cutBack, l.disk.loaded.limit/8)
	found, ok := l.disk.loaded.get(bodyQuery(l, pos))
	if !ok {
		return Body{}, l.disk.read(func(s storedLog) []answer { return s.bodies(pos, ahead) }, l)
	}
	return found.body, found.err
}

// Find returns the position of the entry that covers c's event seq, which must be above its floor and within its top.
func (l *Log) Find(c *Chain, seq uint64) (pos uint64, err error) {
	i, _ := slices.BinarySearchFunc(c.recent, seq, func(s slot, seq uint64) int { return cmp.Compare(s.last, seq) })
	if i < len(c.recent) && c.recent[i].first <= seq {
		return c.recent[i].pos, nil
	}
	publisher := c.Publisher
	found, ok := l.disk.loaded.get(indexQuery(l, publisher, seq))
	switch {
	case !ok:
		return 0, l.disk.read(func(s storedLog) []answer { return []answer{s.find(publisher, seq)} }, l)
	case found.err == nil && (found.pos < l.First || found.pos >= l.End):
		return 0, Damaged("the index of %s", publisher)
	}
	return found.pos, found.err
}

// EntryOf returns the entry at the position that Find gives.
func (l *Log) EntryOf(c *Chain, seq uint64) (*Entry, error) {
	pos, err := l.Find(c, seq)
	if err != nil {
		return nil, err
	}
	return l.entry(pos, 1)
}
