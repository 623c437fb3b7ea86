package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/tools/bench"
)

// leafBacklog is how many events each leaf publishes while its hub is down.
const leafBacklog = 200

// leavesReturn kills a hub, has each of its leaves publish a backlog, and starts it again with a reader of all.
func leavesReturn(ctx context.Context, r *rig, count int, got figures) error {
	hub, err := r.start(ctx, "hub")
	if err != nil {
		return err
	}
	addr, err := hub.addr(ctx)
	if err != nil {
		return err
	}
	got["empty memory"] = memoryMiB(hub.pid, "VmRSS")
	sub, err := hub.subscribe(ctx, allTopics, "start")
	if err != nil {
		return err
	}
	all, first := numberedEvents(count, 1+leafBacklog), make([]events, count)
	leaves := make([]*hearsay.Node, count)
	defer closeAll(leaves)
	err = forEach(ctx, count, func(ctx context.Context, i int) (err error) {
		first[i] = all[i][:1]
		leaves[i], err = hearsay.Open(ctx, hearsay.Leaf(), hearsay.Name(bench.TopicName(i)), hearsay.Peers(addr))
		if err != nil {
			return err
		}
		return publishAll(ctx, leaves[i], i, first[i])
	})
	if err != nil {
		return err
	}
	if err := expectNumbered(sub, first); err != nil {
		return err
	}

	hub.stop(os.Kill)
	if err := forEach(ctx, count, func(ctx context.Context, i int) error { return publishAll(ctx, leaves[i], i, all[i][1:]) }); err != nil {
		return err
	}
	began := time.Now()
	if hub, err = r.start(ctx, "hub"); err != nil {
		return err
	}
	if sub, err = hub.subscribe(ctx, allTopics, "start"); err != nil {
		return err
	}
	if err := expectNumbered(sub, all); err != nil {
		return err
	}
	got["seconds"], got["cpu"] = time.Since(began).Seconds(), cpuTime(hub.pid).Seconds()
	task.Sleep(ctx, idleSettle/2)
	got["idle cpu"] = idleCPU(ctx, idleFor/2, hub.pid)[0]
	got["memory"], got["code"] = memoryMiB(hub.pid, "VmHWM"), memoryMiB(hub.pid, "RssFile")
	return ctx.Err()
}

func publishAll(ctx context.Context, node *hearsay.Node, topic int, batch events) error {
	publisher, err := node.NewPublisher(bench.TopicName(topic))
	if err != nil {
		return err
	}
	for _, data := range batch {
		if err := publisher.Publish(ctx, data); err != nil {
			return err
		}
	}
	return publisher.Flush(ctx)
}

// closeAll closes those of the nodes that were opened, at the same time.
func closeAll(nodes []*hearsay.Node) {
	var closing sync.WaitGroup
	for _, node := range nodes {
		if node != nil {
			closing.Go(func() { _ = node.Close() })
		}
	}
	closing.Wait()
}
