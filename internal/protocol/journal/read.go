package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// One read of the store returns readAhead entries, or those that stand for
// readAheadBytes of events, which is about what a caller takes in one turn.
const (
	readAhead      = 64
	readAheadBytes = 512 << 10
)

// Cached returns the entry at pos if it is in memory.
func (l *Log) Cached(pos uint64) *Entry {
	if pos < l.tailStart() || pos >= l.End {
		return nil
	}
	return l.tail[pos-l.tailStart()]
}

// Entries returns some entries from pos on, at least one, without their bodies.
// Pos must be in the log. The result is good until the log next changes.
func (l *Log) Entries(pos uint64) ([]*Entry, error) {
	if pos >= l.tailStart() {
		return l.tail[pos-l.tailStart():], nil
	}
	var entries []*Entry
	var failure error
	end := min(pos+readAhead, l.tailStart())
	err := l.disk.store.Scan(l.entryKey(keyMeta, pos), l.entryKey(keyMeta, end), func(key, value []byte) bool {
		next := pos + uint64(len(entries))
		if !bytes.Equal(key, l.entryKey(keyMeta, next)) {
			return false
		}
		var e *Entry
		if e, failure = unmarshalEntry(next, value); failure == nil {
			entries = append(entries, e)
		}
		return failure == nil && e.Offset-entries[0].Offset < readAheadBytes
	})
	if len(entries) == 0 {
		return nil, cmp.Or(err, failure, Damaged("log entry %d", pos))
	}
	if e := entries[0]; e.Pos == l.First && e.Kind == Events {
		// The floor can stand inside the first run, and the stored entry is not rewritten for that.
		e.Spans[0].From = l.byPublisher[e.Spans[0].Publisher()].Floor.Seq + 1
	}
	return entries, nil
}

// Run returns the run of an Events entry.
func (l *Log) Run(e *Entry) (*messages.Run, error) {
	if e.run != nil {
		return e.run, nil
	}
	body, err := l.body(e)
	if err != nil {
		return nil, err
	}
	run, err := wire.LoadRun(body)
	if err != nil {
		return nil, Damaged("the run at log entry %d", e.Pos)
	}
	return run, nil
}

// Fork returns the proof in a Fork entry.
func (l *Log) Fork(e *Entry) (*messages.Fork, error) {
	if e.fork != nil {
		return e.fork, nil
	}
	body, err := l.body(e)
	if err != nil {
		return nil, err
	}
	fork, err := messages.ParseFork(body)
	if err != nil {
		return nil, Damaged("the fork at log entry %d", e.Pos)
	}
	return fork, nil
}

func (l *Log) body(e *Entry) (body []byte, err error) {
	err = l.disk.store.Scan(l.entryKey(keyBody, e.Pos), l.entryKey(keyBody, e.Pos+1), func(_, value []byte) bool {
		body = bytes.Clone(value)
		return false
	})
	if err == nil && (body == nil || checksum(body) != e.checksum) {
		err = Damaged("the body of log entry %d", e.Pos)
	}
	return body, err
}

// Find returns the position of the entry that covers c's event seq, which must be above its floor and within its top.
func (l *Log) Find(c *Chain, seq uint64) (pos uint64, err error) {
	i, _ := slices.BinarySearchFunc(c.cached, seq, func(s slot, seq uint64) int { return cmp.Compare(s.last, seq) })
	if i < len(c.cached) && (i > 0 || l.tailStart() == l.First || l.startsBy(c, seq)) {
		return c.cached[i].pos, nil
	}
	err = l.disk.store.Scan(l.indexKey(c.Publisher, seq), after(l.publisherKey(keyIndex, c.Publisher)), func(_, value []byte) bool {
		pos, _ = binary.Uvarint(value)
		return false
	})
	if err == nil && (pos < l.First || pos >= l.End) {
		err = Damaged("the index of %s", c.Publisher)
	}
	return pos, err
}

// startsBy reports whether c's first entry in memory starts at or before seq.
func (l *Log) startsBy(c *Chain, seq uint64) bool {
	return slices.ContainsFunc(l.Cached(c.cached[0].pos).Spans, func(s Span) bool { return s.Publisher() == c.Publisher && s.From <= seq })
}
