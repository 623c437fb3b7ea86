package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/bench"
)

const (
	payloadSize  = 256
	storedEvents = 1_000_000
)

var onTCP = hearsay.Listen("/ip4/127.0.0.1/tcp/0")

func publish(ctx context.Context, node *hearsay.Node, payload func() []byte, events int) error {
	publisher, err := node.NewPublisher(subject)
	for i := 0; err == nil && i < events; i++ {
		err = publisher.Publish(ctx, payload())
	}
	if err != nil {
		return err
	}
	return publisher.Flush(ctx)
}

// read takes that many events, which must be one publisher's from its first.
func read(ctx context.Context, sub *hearsay.Subscription, events uint64) error {
	seq := uint64(0)
	for event, err := range sub.Events(ctx) {
		if seq++; err != nil || event.Seq != seq {
			return errors.Join(fmt.Errorf("event %d did not come", seq), err)
		} else if seq == events {
			break
		}
	}
	return nil
}

// catchUp stores a history. It times a start with that and a start with none, and then a new durable node reading it all.
func catchUp(ctx context.Context) (got figures, err error) {
	dir, err := os.MkdirTemp("", "hearsay-bench-")
	if err != nil {
		return nil, err
	}
	var nodes []*hearsay.Node
	defer func() {
		for _, node := range nodes {
			err = errors.Join(err, node.Close())
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}()
	open := func(name string, options ...hearsay.Option) (*hearsay.Node, error) {
		node, err := hearsay.Open(ctx, append(options, onTCP, hearsay.Dir(filepath.Join(dir, name)))...)
		if err == nil {
			nodes = append(nodes, node)
		}
		return node, err
	}
	for name, events := range map[string]int{"full": storedEvents, "empty": 0} {
		node, err := open(name)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(publish(ctx, node, bench.NewNoise(payloadSize).Next, events), node.Close()); err != nil {
			return nil, err
		}
	}
	syscall.Sync()
	starts := results{}
	for range 7 {
		for _, name := range []string{"full", "empty"} {
			start := time.Now()
			node, err := open(name)
			if err != nil {
				return nil, err
			}
			starts[name] = append(starts[name], figures{"ms": time.Since(start).Seconds() * 1000})
			if err := node.Close(); err != nil {
				return nil, err
			}
		}
	}

	holder, err := open("full")
	if err != nil {
		return nil, err
	}
	start := time.Now()
	newcomer, err := open("new", hearsay.Peers(holder.Addrs()[0]))
	if err != nil {
		return nil, err
	}
	sub, err := newcomer.Subscribe(ctx, subject, hearsay.FromStart())
	if err == nil {
		err = read(ctx, sub, storedEvents)
	}
	return figures{"rate": storedEvents / time.Since(start).Seconds(), "start full": starts.median("full", "ms"), "start empty": starts.median("empty", "ms")}, err
}

// replay times a new JetStream consumer reading the same history. It stores nothing.
func replay(ctx context.Context) (got figures, err error) {
	n, err := startNATS(ctx, true, false)
	defer func() { err = errors.Join(err, n.Close()) }()
	if err == nil {
		err = n.join(ctx, false, nil)
	}
	for i, noise := 0, bench.NewNoise(payloadSize); err == nil && i < storedEvents; i++ {
		err = n.Publish(ctx, 0, 0, noise.Next())
	}
	if err == nil {
		err = n.Flush(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	syscall.Sync()
	start, count, done := time.Now(), 0, make(chan struct{})
	err = n.join(ctx, true, func([]byte) {
		if count++; count == storedEvents {
			close(done)
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-done:
		return figures{"rate": storedEvents / time.Since(start).Seconds()}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
