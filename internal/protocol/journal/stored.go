package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

// storedLog reads one log's records in the store. It runs in jobs, so it uses log only as a name.
type storedLog struct {
	store engine.Store
	keys  keys
	log   *Log
}

// entries returns some of the entries from pos up to but excluding end, or else why it cannot return the first.
func (s storedLog) entries(pos, end uint64) (answers []answer) {
	var failure error
	var bytesRead int
	err := s.store.Scan(s.keys.entry(keyMeta, pos), s.keys.entry(keyMeta, end), func(key, value []byte) bool {
		next := pos + uint64(len(answers))
		if !bytes.Equal(key, s.keys.entry(keyMeta, next)) {
			return false
		}
		var e *Entry
		e, failure = unmarshalEntry(next, value)
		if failure != nil {
			return false
		}
		answers = append(answers, answer{query: entryQuery(s.log, next), entry: e, size: int64(len(e.Spans) * spanOverhead)})
		bytesRead += len(value)
		return bytesRead < readAheadBytes
	})
	if len(answers) == 0 {
		return []answer{{query: entryQuery(s.log, pos), err: cmp.Or(err, failure, Damaged("log entry %d", pos))}}
	}
	return answers
}

// bodies returns the body of the entry at pos and of those that start within ahead bytes, with those entries and the next.
func (s storedLog) bodies(pos uint64, ahead int64) []answer {
	answers := s.entries(pos, pos+readAhead)
	if err := answers[0].err; err != nil {
		return []answer{{query: bodyQuery(s.log, pos), err: err}}
	}
	count := 1
	for count < len(answers) && answers[count].entry.Offset-answers[0].entry.Offset < ahead {
		count++
	}
	answers = answers[:min(count+1, len(answers))]
	raw := make(map[string][]byte, count)
	err := s.store.Scan(s.keys.entry(keyBody, pos), s.keys.entry(keyBody, pos+uint64(count)), func(key, value []byte) bool {
		raw[string(key)] = bytes.Clone(value)
		return true
	})
	if err != nil {
		return []answer{{query: bodyQuery(s.log, pos), err: err}}
	}
	for i := range count {
		if e := answers[i].entry; e.Kind != Gap {
			body, err := e.decodeBody(raw[string(s.keys.entry(keyBody, e.Pos))])
			answers = append(answers, answer{query: bodyQuery(s.log, e.Pos), body: body, err: err, size: e.memorySize(body)})
		}
	}
	return answers
}

func (s storedLog) find(publisher identity.Engine, seq uint64) answer {
	a := answer{query: indexQuery(s.log, publisher, seq)}
	a.err = s.store.Scan(s.keys.index(publisher, seq), after(s.keys.publisher(keyIndex, publisher)), func(_, value []byte) bool {
		a.pos, _ = binary.Uvarint(value)
		return false
	})
	return a
}
