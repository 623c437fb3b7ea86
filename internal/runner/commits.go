package runner

import (
	"context"
	"errors"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/process/task"
)

// fullRetry is how often a commit that met a full disk is tried again.
const fullRetry = 500 * time.Millisecond

// runCommits stores one commit after another. Whatever arrives during one goes
// into the next, so the busier the node, the more runs share a sync.
func runCommits(ctx context.Context, m *machine, store engine.Store) {
	storage := m.node.Storage
	for store != nil {
		var writes []engine.Write
		var ok, closing bool
		m.do(func() {
			writes, ok = storage.TakeCommit()
			closing = m.closing
			m.progress.Broadcast()
		})
		if !ok {
			if closing {
				return
			}
			<-m.commit
			continue
		}
		var err error
		if len(writes) > 0 {
			err = store.Commit(writes)
		}
		room := store.Room()
		m.doAndSign(func() {
			storage.Committed(err)
			storage.SetRoom(room)
			m.progress.Broadcast()
		})
		if err == nil {
			continue
		}
		if closing || !errors.Is(err, engine.ErrDiskFull) {
			return
		}
		task.Sleep(ctx, fullRetry)
	}
}

// roomIn is store.Room, for a store that may be nil.
func roomIn(store engine.Store) error {
	if store == nil {
		return nil
	}
	return store.Room()
}
