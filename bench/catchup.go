package main

import (
	"context"
	"errors"
	"fmt"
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
		seq++
		if err != nil || event.Seq != seq {
			return errors.Join(fmt.Errorf("event %d did not come", seq), err)
		} else if seq == events {
			break
		}
	}
	return nil
}

// catchUp stores a history. It times a start with that and a start with none, and then a new durable node reading it all.
func catchUp(ctx context.Context) (figures, error) {
	got := figures{}
	return got, withRig("", func(r *rig) error { return r.catchUp(ctx, got) })
}

func (r *rig) catchUp(ctx context.Context, got figures) error {
	open := func(name string, options ...hearsay.Option) (*hearsay.Node, error) {
		return r.open(ctx, append(options, hearsay.Dir(filepath.Join(r.dir, name)))...)
	}
	for name, events := range map[string]int{"full": storedEvents, "empty": 0} {
		node, err := open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(publish(ctx, node, bench.NewNoise(payloadSize).Next, events), node.Close()); err != nil {
			return err
		}
	}
	syscall.Sync()
	starts := results{}
	for range 7 {
		for _, name := range []string{"full", "empty"} {
			start := time.Now()
			node, err := open(name)
			if err != nil {
				return err
			}
			starts[name] = append(starts[name], figures{"ms": time.Since(start).Seconds() * 1000})
			if err := node.Close(); err != nil {
				return err
			}
		}
	}

	holder, err := open("full")
	if err != nil {
		return err
	}
	start := time.Now()
	newcomer, err := open("new", hearsay.Peers(holder.Addrs()[0]))
	if err != nil {
		return err
	}
	sub, err := newcomer.Subscribe(ctx, subject, hearsay.FromStart())
	if err == nil {
		err = read(ctx, sub, storedEvents)
	}
	got["rate"] = storedEvents / time.Since(start).Seconds()
	got["start full"], got["start empty"] = starts.median("full", "ms"), starts.median("empty", "ms")
	return errors.Join(err, holder.Close(), newcomer.Close())
}

// replay times a new JetStream consumer reading the same history. It stores nothing.
func replay(ctx context.Context) (got figures, err error) {
	n, err := startNATS(ctx, natsSetup{servers: 1, durable: true}, 1)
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
		count++
		if count == storedEvents {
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
