package main

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/tools/bench"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// quietFor is how long a link must carry only pings for what was counted to be over. Adverts are spaced by less.
const quietFor = 2 * time.Second

// countedLink is the shape of a link that is only there to be counted.
var countedLink = shaped(0, time.Millisecond)

// whenQuiet reads a meter once it has all but stopped.
func whenQuiet(ctx context.Context, carried func() float64) float64 {
	const pings = 300 // bytes
	for {
		before := carried()
		if !task.Sleep(ctx, quietFor) || carried()-before < pings {
			return carried()
		}
	}
}

// streamBytes returns a node's own count of its traffic, in both directions. It leaves out handshakes, encryption and multiplexing.
func streamBytes(ctx context.Context, node *nodeProcess) float64 {
	status, err := node.Status(ctx)
	if err != nil {
		return math.NaN() // which fails the measurement
	}
	return float64(status.Traffic.In + status.Traffic.Out)
}

func streamMeter(ctx context.Context, node *nodeProcess) func() float64 {
	before := streamBytes(ctx, node)
	return func() float64 { return streamBytes(ctx, node) - before }
}

func connected(s hearsay.Status) bool {
	return slices.ContainsFunc(s.Peers, func(p hearsay.Peer) bool { return p.Connected })
}

// reconnect counts what two nodes that share that many topics say when they meet again, and then for one more topic.
func reconnect(ctx context.Context, r *rig, count int, got figures) error {
	l, err := r.line(ctx, countedLink)
	if err != nil {
		return err
	}
	sub, err := fillTopics(ctx, l.first(), l.last(), count)
	if err != nil {
		return err
	}
	whenQuiet(ctx, l.meter())
	l.links[0].Set(func(c *proxy.Conditions) { c.Cut = true })
	for _, node := range l.nodes {
		if _, err := node.await(ctx, func(s hearsay.Status) bool { return !connected(s) }); err != nil {
			return err
		}
	}
	carried, streamed := l.meter(), streamMeter(ctx, l.first())
	l.links[0].Set(func(c *proxy.Conditions) { c.Cut = false })
	if _, err := l.last().await(ctx, connected); err != nil {
		return err
	}
	got["bytes"] = whenQuiet(ctx, carried)
	got["bytes in streams"] = streamed()

	carried, streamed = l.meter(), streamMeter(ctx, l.first())
	one := events{[]byte("new")}
	if err := one.publish(ctx, l.first(), bench.TopicName(count)); err != nil {
		return err
	}
	_, err = one.expect(sub)
	got["new topic"] = whenQuiet(ctx, carried)
	got["new topic in streams"] = streamed()
	return err
}

// leafJoins counts what a new leaf exchanges with a hub that reads that many topics, until it has read an event of another.
func leafJoins(ctx context.Context, r *rig, count int, got figures) error {
	l, err := r.line(ctx, noProxy)
	if err != nil {
		return err
	}
	hub := l.last()
	if _, err := fillTopics(ctx, l.first(), hub, count); err != nil {
		return err
	}
	link, err := proxy.Open(ctx, proxy.Conditions{Shape: countedLink, Target: proxy.Target(hub.addrs)})
	if err != nil {
		return err
	}
	defer link.Close()
	leaf, err := r.start(ctx, "leaf", "--leaf", "--peer", link.Multiaddr(hub.id))
	if err != nil {
		return err
	}
	if _, err := leaf.await(ctx, connected); err != nil {
		return err
	}
	_, _, err = leaf.follow(ctx, l.first(), liveTopic)
	got["bytes"] = whenQuiet(ctx, func() float64 { return float64(link.Counts().Bytes()) })
	got["bytes in streams"] = streamBytes(ctx, leaf.nodeProcess)
	return err
}
