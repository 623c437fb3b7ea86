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
func (s *Store) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	return s.iterate(&pebble.IterOptions{LowerBound: lowerBound(start), UpperBound: end}, (*pebble.Iterator).First, visit)
}

// ReadKey calls use with a key's value, which it must not keep, if there is such a key. Unlike a Scan, it skips the tables whose
// filters lack the key. It avoids Pebble's Get, which leaks a reference when it meets damage, so that Close would panic.
func (s *Store) ReadKey(key []byte, use func(value []byte)) error {
	seek := func(iter *pebble.Iterator) bool { return len(key) > 0 && iter.SeekPrefixGE(key) } // a key is its own prefix
	return s.iterate(&pebble.IterOptions{UseL6Filters: true}, seek, func(_, value []byte) bool {
		use(value)
		return false
	})
}

// iterate visits the keys from where seek puts an iterator.
func (s *Store) iterate(options *pebble.IterOptions, seek func(*pebble.Iterator) bool, visit func(key, value []byte) bool) (err error) {
	if !s.users.Enter() {
		return ErrClosed
	}
	defer s.users.Leave()
	if options.UpperBound != nil && bytes.Compare(options.LowerBound, options.UpperBound) >= 0 {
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
	iter, err := s.db.NewIter(options)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := iter.Close(); err == nil {
			err = closeErr // includes any error that ended the loop
		}
	}()
	for more := seek(iter); more; more = iter.Next() {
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
