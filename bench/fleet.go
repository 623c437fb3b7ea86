package main

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/tools/bench"
)

// The sizes that performance.md describes. Each is also measured at a tenth.
const (
	fleetLeaves     = 1000
	fleetTopics     = 50_000
	reconnectTopics = 500
	unusedTopics    = 2000
	formingNodes    = 160
)

const (
	// allTopics matches every bench.TopicName.
	allTopics = "bench.*"
	tenth     = " tenth"
	// callers is how many goroutines share the calls that set a measurement up.
	callers = 64
)

// fleetSuite measures many leaves, many topics and many nodes, once each.
func fleetSuite() suite {
	s := suite{flags: []string{"-fleet"}, targets: fleetTargets, write: func(docs string, all results, _ int) error {
		return fleetReport(all).write(docs, fleetWriter)
	}}
	add := func(name string, size int, measure func(context.Context, *rig, int, figures) error) {
		at := func(name string, size int) measurement {
			return once(measurement{name: name, runProgram: func(ctx context.Context, binary string) (figures, error) {
				ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
				defer cancel()
				got := figures{}
				return got, withRig(binary, func(r *rig) error { return measure(ctx, r, size, got) })
			}})
		}
		s.measurements = append(s.measurements, at(name+tenth, size/10), at(name, size))
	}
	add("leaves", fleetLeaves, leavesReturn)
	add("topics", fleetTopics, topicsRest)
	add("reconnect", reconnectTopics, reconnect)
	add("join", unusedTopics, leafJoins)
	add("forming", formingNodes, forming)
	return s
}

// forEach calls do with each number below count, from several goroutines, until one fails.
func forEach(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := do(ctx, i); err != nil {
					cancel(err)
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// fillTopics publishes one event on each of that many topics, and returns once reader has them all. The reader stays.
func fillTopics(ctx context.Context, publisher, reader *nodeProcess, count int) (*api.Subscription, error) {
	sub, err := reader.subscribe(ctx, allTopics, "start")
	if err != nil {
		return nil, err
	}
	batch := numberedEvents(count, 1)
	read := make(chan error, 1)
	go func() { read <- expectNumbered(sub, batch) }()
	err = forEach(ctx, count, func(ctx context.Context, i int) error {
		_, err := publisher.Publish(ctx, bench.TopicName(i), batch[i][0], api.PublishOptions{})
		return err
	})
	if err != nil {
		sub.Close()
	}
	return sub, cmp.Or(err, <-read)
}
