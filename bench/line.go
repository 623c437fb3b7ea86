package main

import (
	"context"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// noProxy is the shape of a link on which nodes dial each other directly, and which is not counted.
var noProxy proxy.Shape

// line is node processes, named from "a", of which each dials the one before.
type line struct {
	rig   *rig
	nodes []*nodeProcess
	links []*proxy.Proxy
}

// line starts a node, and extends the line from it.
func (r *rig) line(ctx context.Context, shapes ...proxy.Shape) (*line, error) {
	first, err := r.node(ctx, "a")
	if err != nil {
		return nil, err
	}
	l := &line{rig: r, nodes: []*nodeProcess{first}}
	return l, l.extend(ctx, shapes...)
}

func (l *line) first() *nodeProcess { return l.nodes[0] }
func (l *line) last() *nodeProcess  { return l.nodes[len(l.nodes)-1] }

// extend adds a link and a node for each shape, and waits until every node knows of every other.
func (l *line) extend(ctx context.Context, shapes ...proxy.Shape) error {
	for _, shape := range shapes {
		addr := l.last().addrs[0]
		if shape != noProxy {
			link, err := proxy.Open(ctx, proxy.Conditions{Shape: shape, Target: proxy.Target(l.last().addrs)})
			if err != nil {
				return err
			}
			l.rig.cleanup = append(l.rig.cleanup, link.Close)
			l.links, addr = append(l.links, link), link.Multiaddr(l.last().id)
		}
		next, err := l.rig.node(ctx, string(rune('a'+len(l.nodes))), "--peer", addr)
		if err != nil {
			return err
		}
		l.nodes = append(l.nodes, next)
	}
	for _, node := range l.nodes {
		if _, err := node.await(ctx, func(s hearsay.Status) bool { return s.Nodes == len(l.nodes) }); err != nil {
			return err
		}
	}
	return nil
}

// meter returns a function that tells how many bytes the busiest link has carried since, in both directions.
func (l *line) meter() func() float64 {
	before := make([]int64, len(l.links))
	for i, link := range l.links {
		before[i] = link.Counts().Bytes()
	}
	return func() float64 {
		var most int64
		for i, link := range l.links {
			most = max(most, link.Counts().Bytes()-before[i])
		}
		return float64(most)
	}
}

// drained reads a meter once it has nearly stopped, or after five seconds, so that
// duplicates which trail the last event count too.
func drained(ctx context.Context, carried func() float64) float64 {
	const nearlyNothing = 1000 // less than a packet
	for range 10 {
		before := carried()
		task.Sleep(ctx, 500*time.Millisecond)
		if carried()-before < nearlyNothing {
			break
		}
	}
	return carried()
}
