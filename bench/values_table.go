package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/hearsay/hearsay"
)

// table is keys that are each written so many times. All of it is computed, so checking it takes no memory.
type table struct{ keys, writes int }

// keyName sorts as its numbers do.
func keyName(key int) string { return fmt.Sprintf("device.%08d", key) }

// valueOf is what a key gets in a write, counted from 1. It does not compress.
func valueOf(key, write int) []byte {
	data, random := make([]byte, 0, payloadSize), rand.NewPCG(uint64(key), uint64(write))
	for len(data) < payloadSize {
		data = binary.LittleEndian.AppendUint64(data, random.Uint64())
	}
	return data
}

// scattered visits each key once as i counts through them, out of order, since keys in order are a store's easiest case.
func (t table) scattered(i int) int {
	const prime = 2_654_435_761 // larger than any table, so it shares no factor with the number of keys
	return int(int64(i) * prime % int64(t.keys))
}

// fill makes a pass over the keys for each write, in batches, and returns when all are durable.
func (t table) fill(ctx context.Context, node *hearsay.Node) error {
	publisher, err := node.NewPublisher(subject)
	for i := 0; err == nil && i < t.keys*t.writes; i++ {
		key := t.scattered(i)
		err = publisher.Send(ctx, hearsay.Outgoing{Key: keyName(key), Data: valueOf(key, 1+i/t.keys), Put: true})
	}
	if err != nil {
		return err
	}
	return publisher.Flush(ctx)
}

// expect reads all the node's values, which must be each key's last, with no conflict.
func (t table) expect(ctx context.Context, node *hearsay.Node) error {
	key, doubt := 0, ""
	for value, err := range node.Values(ctx, subject, ">") {
		if err != nil {
			return fmt.Errorf("%d of %d values, then %w", key, t.keys, err)
		}
		doubt = value.Doubt
		if value.Key() != keyName(key) || !bytes.Equal(value.Data, valueOf(key, t.writes)) || len(value.Conflicts()) > 0 {
			return fmt.Errorf("%d of %d values, then a wrong one, of %s (doubt: %q)", key, t.keys, value.Key(), doubt)
		}
		key++
	}
	if key != t.keys {
		return fmt.Errorf("%d values in place of %d (doubt: %q)", key, t.keys, doubt)
	}
	return nil
}
