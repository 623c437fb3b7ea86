package hearsay_test

import (
	"sync/atomic"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/storage/store"
)

// laterStore holds the one record by which a later release marks a store as its own.
type laterStore struct{ commits atomic.Int64 }

func (*laterStore) Room() error                   { return nil }
func (s *laterStore) Commit([]engine.Write) error { s.commits.Add(1); return nil }
func (*laterStore) Scan(start, _ []byte, visit func(key, value []byte) bool) error {
	if start[0] == journal.KeyNode {
		visit(start, pb.Marshal(&pb.StoredNode{Format: journal.Format + 1}))
	}
	return nil
}

func TestOwnStoreOfANewerFormatIsLeftUntouched(t *testing.T) {
	later := &laterStore{}
	_, err := hearsay.Open(within(t), hearsay.Store(later), hearsay.NoListen())
	refused(t, err, hearsay.ErrNewerFormat, "upgrade Hearsay")
	equal(t, "commits", later.commits.Load(), 0)
}

func TestOwnStoreKeepsADurableReadersPatterns(t *testing.T) {
	inner, err := store.Open(t.TempDir(), store.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, inner.Close()) })
	options := []hearsay.Option{
		hearsay.Store(struct{ engine.Store }{inner}), // with only the released methods
		hearsay.Keys(identity.NewKey(), identity.NewKey()),
	}
	n := open(t, options...)
	n.subscribe("jobs.*", hearsay.Durable("worker")).Close()
	check(t, n.Close())

	n = open(t, options...)
	n.publish("jobs.new", "while it was away")
	n.subscribe("jobs.*", hearsay.Durable("worker")).expect("while it was away")
}
