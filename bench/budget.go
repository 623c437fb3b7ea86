package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	nodeBudgetMiB = 96
	// stalledReaders and the live one are all the subscriptions that the server allows.
	stalledReaders = 999
)

// load is work for one node with a memory budget.
type load struct {
	name, label  string
	events, size int
	// One of these is set. Peers publish to a reader on the node; clients publish through its API, to a reader on a peer.
	peers, clients int
	// rate is a peer's events a second. Zero is flat out.
	rate    float64
	stalled int
}

var loads = []load{
	{name: "steady", label: "20,000 events/s from a peer", events: 60_000, size: payloadSize, peers: 1, rate: 20_000},
	{name: "flat out", label: "Flat out from a peer", events: 600_000, size: payloadSize, peers: 1},
	{name: "15 peers", label: "Flat out from 15 peers", events: 510_000, size: payloadSize, peers: 15},
	{name: "64KiB", label: "64 KiB events from a peer", events: 4000, size: 64 << 10, peers: 1},
	{name: "8B api", label: "8-byte events through the API", events: 3_000_000, size: 8, clients: 1},
	{name: "8B peer", label: "8-byte events from a peer", events: 3_000_000, size: 8, peers: 1},
	{name: "1MiB api", label: "1 MiB events through the API", events: 300, size: mib, clients: 1},
	{name: "1MiB peer", label: "1 MiB events from a peer", events: 300, size: mib, peers: 1},
	{name: "stalled", label: "999 stalled HTTP readers and a live one", events: 300_000, size: payloadSize, peers: 1, stalled: stalledReaders},
	{name: "stalled 1MiB", label: "The same with 1 MiB events", events: 100, size: mib, peers: 1, stalled: stalledReaders},
	{name: "300 publishes", label: "300 HTTP publishes of 1 MiB at once", events: 300, size: mib, clients: 300},
}

func (l load) measurement() string { return "budget " + l.name }

func budgetMeasurements() (all []measurement) {
	for _, l := range loads {
		all = append(all, once(onRig(l.measurement(), l.measure)))
	}
	return all
}

// flowEnds are the two ends of a load: each sender publishes a part, and next reads them all.
type flowEnds struct {
	senders []func(context.Context, events) error
	next    func() ([]byte, error)
}

// measure puts the load on a new node, and reads its peak memory once every event has arrived.
func (l load) measure(ctx context.Context, r *rig, got figures) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	node, err := r.node(ctx, "node", "--memory", fmt.Sprint(nodeBudgetMiB, "MiB"))
	if err != nil {
		return err
	}
	connect := l.fromPeers
	if l.clients > 0 {
		connect = l.fromClients
	}
	ends, err := connect(ctx, r, node)
	if err != nil {
		return err
	}
	// A first event from each sender opens the path, so that the load travels live and not as a backlog.
	for _, send := range ends.senders[:max(l.peers, 1)] {
		first := events{[]byte("first")}
		if err := send(ctx, first); err != nil {
			return err
		}
		if err := expectMerged([]events{first}, ends.next); err != nil {
			return err
		}
	}
	for i := range l.stalled {
		sub, err := node.Subscribe(ctx, api.SubscribeOptions{Topics: []string{subject}, JSON: true})
		if err != nil {
			return fmt.Errorf("stalled reader %d: %w", i+1, err)
		}
		r.cleanup = append(r.cleanup, sub.Close)
	}

	parts := slices.Collect(slices.Chunk(randomEvents(l.events, l.size), l.events/len(ends.senders)))
	var sending sync.WaitGroup
	start := time.Now()
	for i, send := range ends.senders {
		sending.Go(func() {
			if err := send(ctx, parts[i]); err != nil {
				cancel(err)
			}
		})
	}
	if err := expectMerged(parts, ends.next); err != nil {
		cancel(err)
	}
	sending.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	got["events"], got["memory"] = float64(l.events)/time.Since(start).Seconds(), memoryMiB(node.pid, "VmHWM")
	return nil
}

// peer opens a node in this process. It keeps a whole load in memory, so it is never the one to slow down or to lose events.
func (r *rig) peer(ctx context.Context, of *nodeProcess) (*hearsay.Node, error) {
	return r.open(ctx, hearsay.Peers(of.addrs[0]), hearsay.Retain(hearsay.Retention{Bytes: 2 << 30, TotalBytes: 2 << 30}))
}

func (l load) fromPeers(ctx context.Context, r *rig, node *nodeProcess) (ends flowEnds, err error) {
	for range l.peers {
		peer, err := r.peer(ctx, node)
		if err != nil {
			return ends, err
		}
		publisher, err := peer.NewPublisher(subject)
		if err != nil {
			return ends, err
		}
		ends.senders = append(ends.senders, func(ctx context.Context, part events) error { return l.pace(ctx, publisher, part) })
	}
	sub, err := node.subscribe(ctx, subject, "start")
	ends.next = func() ([]byte, error) { return nextEvent(sub) }
	return ends, err
}

func (l load) pace(ctx context.Context, publisher *hearsay.Publisher, part events) error {
	start := time.Now()
	for i, data := range part {
		if l.rate > 0 {
			task.Sleep(ctx, time.Duration(float64(i)/l.rate*float64(time.Second))-time.Since(start))
		}
		if err := publisher.Publish(ctx, data); err != nil {
			return err
		}
	}
	return publisher.Flush(ctx)
}

func (l load) fromClients(ctx context.Context, r *rig, node *nodeProcess) (ends flowEnds, err error) {
	send := func(ctx context.Context, part events) error {
		if len(part) > 1 {
			return part.publish(ctx, node, subject)
		}
		_, err := node.Publish(ctx, subject, part[0], api.PublishOptions{})
		return err
	}
	ends.senders = slices.Repeat(append(ends.senders, send), l.clients)
	peer, err := r.peer(ctx, node)
	if err != nil {
		return ends, err
	}
	sub, err := peer.Subscribe(ctx, subject, hearsay.FromStart())
	ends.next = func() ([]byte, error) {
		event, err := sub.Next(ctx)
		return event.Data, err
	}
	return ends, err
}
