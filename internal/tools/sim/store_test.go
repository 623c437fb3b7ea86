package sim

import (
	"bytes"
	"slices"

	"github.com/hearsay/hearsay/engine"
)

// store is a disk. It holds what was committed, which is all that survives a crash.
type store struct {
	rows    []*engine.Write
	full    bool
	unread  error // what a scan fails with
	corrupt func(key, value []byte) []byte
	// stepping says that the state machine is in a step, where it must not read.
	stepping bool
}

func (s *store) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(s.rows, key, func(row *engine.Write, key []byte) int { return bytes.Compare(row.Key, key) })
}

func (s *store) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	if s.stepping {
		panic("the state machine read the store itself")
	}
	if s.unread != nil {
		return s.unread
	}
	for i, _ := s.find(start); i < len(s.rows) && bytes.Compare(s.rows[i].Key, end) < 0; i++ {
		value := s.rows[i].Value
		if s.corrupt != nil {
			value = s.corrupt(s.rows[i].Key, value)
		}
		if !visit(s.rows[i].Key, value) {
			break
		}
	}
	return nil
}

func (s *store) Commit(writes []engine.Write) error {
	if s.full {
		return engine.ErrDiskFull
	}
	for _, w := range writes {
		i, found := s.find(w.Key)
		switch {
		case w.Delete && w.End != nil:
			j, _ := s.find(w.End)
			s.rows = slices.Delete(s.rows, i, j)
		case w.Delete && found:
			s.rows = slices.Delete(s.rows, i, i+1)
		case w.Delete:
		case found:
			s.rows[i] = &w
		default:
			s.rows = slices.Insert(s.rows, i, &w)
		}
	}
	return nil
}

func (s *store) Room() error {
	if s.full {
		return engine.ErrDiskFull
	}
	return nil
}

func (s *store) backup() *store { return &store{rows: slices.Clone(s.rows)} }

func (s *store) size() (bytes int) {
	for _, row := range s.rows {
		bytes += len(row.Key) + len(row.Value)
	}
	return bytes
}
