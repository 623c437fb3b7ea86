package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"sync"

	"github.com/hearsay/hearsay/internal/gateway/api"
)

// events are payloads to publish, and to expect in the same order. They may share memory.
type events [][]byte

// noise is so long that no compressor sees it repeat, and spares a large backlog its own memory.
var noise = sync.OnceValue(func() []byte {
	data := make([]byte, 128<<20)
	_, _ = rand.Read(data)
	return data
})

func randomEvents(count, size int) events {
	all, pool := make(events, count), noise()
	for i := range all {
		all[i] = pool[i%(len(pool)/size)*size:][:size]
	}
	return all
}

// jsonEvents each hold that many readings of a sensor, of about 200 bytes each.
func jsonEvents(count, readings int) events {
	all, random := make(events, count), mathrand.New(mathrand.NewPCG(1, 1))
	for i := range all {
		all[i] = []byte{'['}
		for j := range readings {
			n := i*readings + j
			all[i] = fmt.Appendf(all[i], `{"type":"reading","site":"north-field","device":"sensor-%03d","firmware":"2.4.1","sequence":%d,`+
				`"time":%d,"temperature_c":%.1f,"humidity_percent":%d,"battery":"good","status":"ok"},`,
				random.IntN(50), n, 1_750_000_000+n, 15+10*random.Float64(), 40+random.IntN(20))
		}
		all[i][len(all[i])-1] = ']'
	}
	return all
}

func (e events) bytes() (total float64) {
	for _, data := range e {
		total += float64(len(data))
	}
	return total
}

// publish returns when all are durable on the node.
func (e events) publish(ctx context.Context, node *nodeProcess, topic string) error {
	const batchBytes = 16 << 20
	var batch api.Batch
	for i, data := range e {
		batch.Add(data)
		if batch.Size() < batchBytes && i < len(e)-1 {
			continue
		}
		if err := node.PublishBatch(ctx, topic, api.PublishOptions{}, batch); err != nil {
			return fmt.Errorf("publishing: %w", err)
		}
		batch = api.Batch{}
	}
	return nil
}

// expect reads the events, and returns those that came before any gap, mismatch or failure.
func (e events) expect(sub *api.Subscription) (events, error) {
	for i, want := range e {
		got, err := nextEvent(sub)
		if err == nil && !bytes.Equal(got, want) {
			err = fmt.Errorf("another event, %.20q", got)
		}
		if err != nil {
			return e[:i], fmt.Errorf("%d of %d events, then %w", i, len(e), err)
		}
	}
	return e, nil
}

// expectMerged reads all the parts' events. Each part must come in order, and they may interleave.
func expectMerged(parts []events, next func() ([]byte, error)) error {
	parts, total := slices.Clone(parts), 0
	for _, part := range parts {
		total += len(part)
	}
	for count := range total {
		got, err := next()
		if err != nil {
			return fmt.Errorf("%d of %d events, then %w", count, total, err)
		}
		i := slices.IndexFunc(parts, func(part events) bool { return len(part) > 0 && bytes.Equal(part[0], got) })
		if i < 0 {
			return fmt.Errorf("%d of %d events, then another event, %.20q", count, total, got)
		}
		parts[i] = parts[i][1:]
	}
	return nil
}

// nextEvent takes a gap for a failure, and passes over other notices.
func nextEvent(sub *api.Subscription) ([]byte, error) {
	for {
		data, notice, err := sub.Next()
		if notice == nil {
			return data, err
		}
		if notice.Gap != nil {
			return nil, fmt.Errorf("a gap of %d (%s)", notice.Gap.Count, notice.Gap.Reason)
		}
	}
}

// subscribe opens a subscription that lasts until ctx ends. From is "start" or "now".
func (n *nodeProcess) subscribe(ctx context.Context, topic, from string) (*api.Subscription, error) {
	return n.Subscribe(ctx, api.SubscribeOptions{Topics: []string{topic}, From: from})
}

// follow returns once an event from publisher has reached a reader from "now" on n, so that
// the path carries the topic. The reader stays until ctx ends. It returns what was published.
func (n *nodeProcess) follow(ctx context.Context, publisher *nodeProcess, topic string) (*api.Subscription, events, error) {
	sub, err := n.subscribe(ctx, topic, "now")
	if err != nil {
		return nil, nil, err
	}
	first := events{[]byte("first")}
	if err := first.publish(ctx, publisher, topic); err != nil {
		return nil, nil, err
	}
	_, err = first.expect(sub)
	return sub, first, err
}
