package hearsay_test

import (
	"sync/atomic"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/protocol/journal"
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
	store := &laterStore{}
	_, err := hearsay.Open(within(t), hearsay.Store(store), hearsay.NoListen())
	refused(t, err, hearsay.ErrNewerFormat, "upgrade Hearsay")
	equal(t, "commits", store.commits.Load(), 0)
}
