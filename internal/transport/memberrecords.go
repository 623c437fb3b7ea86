package transport

import (
	"context"
	"log/slog"

	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"
)

const maxMemberRecords = 1 << 16

// memberRecords holds the DHT's records of who carries which topic. The DHT's own
// store takes as many as peers care to send.
type memberRecords struct {
	datastore.Datastore
	log  *slog.Logger
	room int
}

func newMemberRecords(log *slog.Logger, limit int) datastore.Batching {
	return dssync.MutexWrap(&memberRecords{Datastore: datastore.NewMapDatastore(), log: log, room: limit})
}

// Put leaves a new record out when full. An error would make the DHT keep it for a retry.
func (m *memberRecords) Put(ctx context.Context, key datastore.Key, value []byte) error {
	if held, _ := m.Has(ctx, key); !held {
		if m.room == 0 {
			return nil
		}
		m.room--
		if m.room == 0 {
			m.log.Warn("the DHT's records are full; new ones are left to other nodes until some lapse")
		}
	}
	return m.Datastore.Put(ctx, key, value)
}

func (m *memberRecords) Delete(ctx context.Context, key datastore.Key) error {
	if held, _ := m.Has(ctx, key); held {
		m.room++
	}
	return m.Datastore.Delete(ctx, key)
}

func (m *memberRecords) Batch(context.Context) (datastore.Batch, error) {
	return datastore.NewBasicBatch(m), nil
}
