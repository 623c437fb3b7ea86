package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/tools/bench"
)

// measurement has one of run and runProgram, which is given the path of the hearsay program.
type measurement struct {
	name       string
	run        func(context.Context) (figures, error)
	runProgram func(ctx context.Context, binary string) (figures, error)
	// firstRoundOnly is for those that take long, or that vary little.
	firstRoundOnly bool
}

func once(m measurement) measurement {
	m.firstRoundOnly = true
	return m
}

// The numbers of events give each measurement a few seconds, and the whole run about a quarter of an hour.
var measurements = slices.Concat(flatOut, steadyMeasurements(), others, budgetMeasurements())

var flatOut = []measurement{
	flow("memory", ours, bench.Workload{Events: 300_000}),
	flow("gossip stock", gossipStock, bench.Workload{Events: 3000}),
	flow("gossip lossless", gossipLossless, bench.Workload{Events: 2000}),
	flow("gossip batched", gossipBatched, bench.Workload{Events: 128 * 600}),
	flow("nats", natsCore, bench.Workload{Events: 300_000}),
	flow("nats tls", natsTLS, bench.Workload{Events: 300_000}),
	flow("durable", ours, bench.Workload{Events: 200_000, Durable: true}),
	flow("jetstream", jetStream, bench.Workload{Events: 200_000}),
	flow("jetstream cluster", jetStreamCluster, bench.Workload{Events: 100_000}),
	flow("all publishing", ours, bench.Workload{Events: 300_000, Publishers: 16}),
}

var others = []measurement{
	once(keepsUp("keeps up", 1)),
	once(keepsUp("keeps up 16", 16)),
	{name: "request", run: request},
	{name: "request nats", run: requestNATS},

	{name: "catch-up", run: catchUp},
	{name: "replay jetstream", run: replay},

	once(flow("10x events", ours, bench.Workload{Events: 3_000_000})),
	once(flow("1x nodes", ours, bench.Workload{Events: 30_000})),
	once(flow("10x nodes", ours, bench.Workload{Events: 30_000, Nodes: 160})),
	once(flow("10x topics", ours, bench.Workload{Events: 300_000, Topics: 10})),
	once(flow("10x publishers", ours, bench.Workload{Events: 300_000, Publishers: 10})),

	flow("small", ours, bench.Workload{Events: 500_000, Size: 32}),
	flow("small nats", natsCore, bench.Workload{Events: 500_000, Size: 32}),
	flow("large", ours, bench.Workload{Events: 1000, Size: 64 << 10}),
	flow("large nats", natsCore, bench.Workload{Events: 1000, Size: 64 << 10}),
	flow("sync", ours, bench.Workload{Events: 1000, Durable: true, Sync: true}),
	flow("sync jetstream", jetStream, bench.Workload{Events: 1000, Sync: true}),

	once(measurement{name: "processes", runProgram: processes}),
	once(onRig("disk", disk)),
}

// ours is Hearsay, with its traffic counted as the others' is.
var ours = bench.Contender{Name: "Hearsay", Start: func(ctx context.Context, w bench.Workload, deliver func(int, []byte)) (bench.System, error) {
	system, err := bench.Hearsay().Start(ctx, w, deliver)
	return onLoopback{system}, err
}}

type onLoopback struct{ bench.System }

func (onLoopback) Sent() uint64 { return loopback{}.Sent() }

// usual fills in what a workload leaves out: 16 nodes, one publisher, one topic and 256 bytes.
func usual(w bench.Workload) bench.Workload {
	w.Nodes, w.Size = cmp.Or(w.Nodes, 16), cmp.Or(w.Size, payloadSize)
	w.Publishers, w.Topics = cmp.Or(w.Publishers, 1), cmp.Or(w.Topics, 1)
	return w
}

// runWorkload takes a loss for a failure, unless the contender is known to drop.
func runWorkload(ctx context.Context, contender bench.Contender, w bench.Workload) (bench.Result, error) {
	r, err := bench.Run(ctx, contender, usual(w))
	if err == nil && r.Lost != 0 && !contender.Lossy {
		err = fmt.Errorf("%s lost %d deliveries", contender.Name, r.Lost)
	}
	return r, err
}

// flow runs one workload, so the process's peak memory is that workload's.
func flow(name string, contender bench.Contender, w bench.Workload) measurement {
	return measurement{name: name, run: func(ctx context.Context) (figures, error) {
		r, err := runWorkload(ctx, contender, w)
		got := figures{
			"rate": r.DeliveriesPerS, "events": r.EventsPerS, "wire": r.WirePerPayload, "p50": r.P50, "p99": r.P99,
			"lost":   100 * float64(r.Lost) / float64(r.Lost+r.Delivered),
			"memory": memoryMiB(os.Getpid(), "VmHWM"),
		}
		if contender.Name == ours.Name {
			got["budget"] = float64(r.Memory) / mib
		}
		return got, err
	}}
}

// onRig measures the real program. The deadline is for events that never come.
func onRig(name string, measure func(context.Context, *rig, figures) error) measurement {
	return measurement{name: name, runProgram: func(ctx context.Context, binary string) (figures, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
		defer cancel()
		got := figures{}
		return got, withRig(binary, func(r *rig) error { return measure(ctx, r, got) })
	}}
}
