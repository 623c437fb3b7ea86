package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hearsay/hearsay"
)

const (
	putters   = 64
	timedGets = 20_000
)

// bucket is a store of values. A put returns when it is synced.
type bucket interface {
	put(ctx context.Context, key string, data []byte) error
	get(ctx context.Context, key string) ([]byte, error)
}

type nodeBucket struct{ node *hearsay.Node }

func (b nodeBucket) put(ctx context.Context, key string, data []byte) error {
	_, err := b.node.Put(ctx, subject, key, data)
	return err
}

func (b nodeBucket) get(ctx context.Context, key string) ([]byte, error) {
	value, err := b.node.Get(ctx, subject, key)
	return value.Data, err
}

type jetStreamBucket struct{ kv jetstream.KeyValue }

func (b jetStreamBucket) put(ctx context.Context, key string, data []byte) error {
	_, err := b.kv.Put(ctx, key, data)
	return err
}

func (b jetStreamBucket) get(ctx context.Context, key string) ([]byte, error) {
	entry, err := b.kv.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}

func (t table) onNode(ctx context.Context, r *rig, got figures) error {
	node, err := r.open(ctx, hearsay.Dir(filepath.Join(r.dir, "node")))
	if err != nil {
		return err
	}
	return t.putAndGet(ctx, nodeBucket{node}, got)
}

func (t table) onJetStream(ctx context.Context, _ *rig, got figures) (err error) {
	n, err := startNATS(ctx, natsSetup{servers: 1, durable: true, sync: true}, 1)
	defer func() { err = errors.Join(err, n.Close()) }()
	if err == nil {
		err = n.join(ctx, false, nil)
	}
	if err != nil {
		return err
	}
	kv, err := n.streams[0].CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "values", Storage: jetstream.FileStorage})
	if err != nil {
		return err
	}
	return t.putAndGet(ctx, jetStreamBucket{kv}, got)
}

// putAndGet has one caller write every key, and then many callers write each again. Then one reads them.
func (t table) putAndGet(ctx context.Context, b bucket, got figures) (err error) {
	// The first put makes a node follow the topic, which is to it what making the bucket is to JetStream.
	if err := b.put(ctx, keyName(0), valueOf(0, 0)); err != nil {
		return err
	}
	if got["put"], err = t.puts(ctx, b, 1, 1); err != nil {
		return err
	}
	if got["puts at once"], err = t.puts(ctx, b, 2, putters); err != nil {
		return err
	}
	got["get"], err = t.gets(ctx, b, 2)
	return err
}

// puts returns the rate at which callers, who each wait for every put, share one write of all the keys.
func (t table) puts(ctx context.Context, b bucket, write, callers int) (float64, error) {
	return perSecond(t.keys, func() error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		var putting sync.WaitGroup
		for caller := range callers {
			putting.Go(func() {
				for i := caller; i < t.keys && ctx.Err() == nil; i += callers {
					key := t.scattered(i)
					if err := b.put(ctx, keyName(key), valueOf(key, write)); err != nil {
						cancel(err)
					}
				}
			})
		}
		putting.Wait()
		return context.Cause(ctx)
	})
}

// gets returns the rate at which one caller reads random keys, which must have the values of that write.
func (t table) gets(ctx context.Context, b bucket, write int) (float64, error) {
	random := rand.New(rand.NewPCG(1, 1))
	return perSecond(timedGets, func() error {
		for range timedGets {
			key := random.IntN(t.keys)
			data, err := b.get(ctx, keyName(key))
			if err != nil {
				return fmt.Errorf("getting %s: %w", keyName(key), err)
			} else if !bytes.Equal(data, valueOf(key, write)) {
				return fmt.Errorf("%s has a wrong value", keyName(key))
			}
		}
		return nil
	})
}
