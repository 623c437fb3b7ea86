package store

import (
	"bytes"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// lowerBound replaces the empty key, which Pebble mishandles, with the next one.
func lowerBound(key []byte) []byte {
	if len(key) == 0 {
		return []byte{0}
	}
	return key
}

// Scan implements engine.Store. A nil end means no upper bound. It sees the store
// as it was when it began, and holds on to that disk space until it returns.
func (s *Store) Scan(start, end []byte, visit func(key, value []byte) bool) (err error) {
	if !s.users.Enter() {
		return ErrClosed
	}
	defer s.users.Leave()
	start = lowerBound(start)
	if end != nil && bytes.Compare(start, end) >= 0 {
		return nil
	}

	visiting := false
	defer func() {
		// A visitor's panic is the caller's own, and goes on up.
		if !visiting {
			if r := recover(); r != nil {
				err = fmt.Errorf("%v", r)
			}
		}
		if err != nil {
			err = cannotRead(s.path, err)
		}
	}()
	iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := iter.Close(); err == nil {
			err = closeErr // includes any error that ended the loop
		}
	}()
	for more := iter.First(); more; more = iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		visiting = true
		more = visit(iter.Key(), value)
		visiting = false
		if !more {
			break
		}
	}
	return nil
}
