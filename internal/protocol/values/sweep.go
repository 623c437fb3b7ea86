package values

import (
	"cmp"

	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// One edit sweeps at most maxSwept keys, or about maxSweptBytes. Values that expire within expiryStep share one.
const (
	maxSwept      = 256
	maxSweptBytes = 512 << 10
	expiryStep    = 100 * env.Millisecond
)

// sweeper writes down what expiries and revocations have done to rows, so that readers are told, and forgets the oldest deletions.
// A view applies the rules as it reads, so nothing waits for it.
type sweeper struct {
	table *table
	// The keys up to after have been checked against the revocations with that sum.
	after       string
	revocations uint64
	expireAt    int64
	// rests gives the log a turn after each sweep.
	rests bool
}

func (s *sweeper) update() {
	t := s.table
	if s.rests && t.next < t.topic.Log.Synced {
		s.rests = t.editing
		return
	}
	all := t.shared.usage.deletionBytes
	var sweep func()
	switch {
	case t.revocations != t.topic.RevocationsSum:
		sweep = s.revoke
	case t.expiry != env.Never && t.topic.Due(max(t.expiry, s.expireAt)):
		sweep = s.expire
	case all > t.topic.Env.Retention.ValueBytes/2 && t.usage.deletionBytes >= all/t.shared.tables:
		sweep = s.forgetDeletions
	}
	s.rests = sweep != nil && t.canEdit()
	if s.rests {
		sweep()
	}
}

func (s *sweeper) revoke() {
	t := s.table
	if s.revocations != t.topic.RevocationsSum {
		s.after, s.revocations = "", t.topic.RevocationsSum
	}
	after, more := s.after, false
	t.edit(func(e *edit) error {
		var keys []string
		size := 0
		err := e.scanStored("", after, func(row value.Row) bool {
			if judged, _ := row.With(e.rules); !judged.Same(row) {
				keys = append(keys, row.Key)
			}
			after, size = row.Key, size+row.Bytes()
			more = size >= maxSweptBytes
			return !more
		})
		return cmp.Or(err, eachKey(keys, func(key string) error { return e.merge(key) }))
	}, func(*edit) {
		s.after, t.coverage.stale = after, true
		if !more {
			t.revocations = s.revocations
		}
	})
}

func (s *sweeper) expire() {
	t, next := s.table, int64(env.Never)
	now := t.topic.Env.Now
	t.edit(func(e *edit) error {
		var keys []string
		err := e.scanIndex(journal.KeyExpiry, func(at uint64, key string) bool {
			if int64(at) > now || len(keys) == maxSwept {
				next = int64(at)
				return false
			}
			keys = append(keys, key)
			return true
		})
		return cmp.Or(err, eachKey(keys, func(key string) error { return e.merge(key) }))
	}, func(e *edit) {
		t.expiry = min(next, e.expiry)
		if next > now {
			s.expireAt = now + expiryStep
		}
	})
}

func (s *sweeper) forgetDeletions() {
	t := s.table
	excess := t.shared.usage.deletionBytes - t.topic.Env.Retention.ValueBytes/2
	t.edit(func(e *edit) error {
		var keys []string
		err := e.scanIndex(journal.KeyDeletion, func(_ uint64, key string) bool {
			keys = append(keys, key)
			return len(keys) < maxSwept
		})
		return cmp.Or(err, eachKey(keys, func(key string) error {
			if -e.usage.deletionBytes >= excess {
				return nil
			}
			return e.forget(key)
		}))
	}, func(*edit) {
		t.topic.Env.Limits.Note(limits.Deletions, "forgot the oldest deletions of values, so a node that missed them keeps those keys; raise the limit (--retain-values) if one has been away since")
	})
}

func eachKey(keys []string, do func(string) error) error {
	for _, key := range keys {
		if err := do(key); err != nil {
			return err
		}
	}
	return nil
}
