package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/hearsay/hearsay/internal/tools/bench"
)

type measurement struct {
	name string
	run  func(context.Context) (figures, error)
}

// The numbers of events give each measurement a few seconds.
var measurements = []measurement{
	flow("memory", ours, bench.Workload{Events: 300_000}),
	flow("gossip stock", gossipStock, bench.Workload{Events: 3000}),
	flow("gossip lossless", gossipLossless, bench.Workload{Events: 2000}),
	flow("gossip batched", gossipBatched, bench.Workload{Events: 128 * 600}),
	flow("nats", natsCore, bench.Workload{Events: 300_000}),
	flow("durable", ours, bench.Workload{Events: 200_000, Durable: true}),
	flow("jetstream", jetStream, bench.Workload{Events: 200_000}),
	flow("all publishing", ours, bench.Workload{Events: 300_000, Publishers: 16}),

	flow("latency", ours, bench.Workload{Events: 500, Rate: 100}),
	flow("latency gossip", gossipStock, bench.Workload{Events: 500, Rate: 100}),
	flow("latency nats", natsCore, bench.Workload{Events: 300, Rate: 100}),

	{"catch-up", catchUp},
	{"replay jetstream", replay},

	flow("10x events", ours, bench.Workload{Events: 3_000_000}),
	flow("1x nodes", ours, bench.Workload{Events: 30_000}),
	flow("10x nodes", ours, bench.Workload{Events: 30_000, Nodes: 160}),
	flow("10x topics", ours, bench.Workload{Events: 300_000, Topics: 10}),
	flow("10x publishers", ours, bench.Workload{Events: 300_000, Publishers: 10}),

	flow("small", ours, bench.Workload{Events: 500_000, Size: 32}),
	flow("small nats", natsCore, bench.Workload{Events: 500_000, Size: 32}),
	flow("large", ours, bench.Workload{Events: 1000, Size: 64 << 10}),
	flow("large nats", natsCore, bench.Workload{Events: 1000, Size: 64 << 10}),
	flow("sync", ours, bench.Workload{Events: 1000, Durable: true, Sync: true}),
	flow("sync jetstream", jetStream, bench.Workload{Events: 1000, Sync: true}),

	{"processes", processes},
}

// once are the measurements that take a minute or so, and run in the first round only.
var once = []string{"10x events", "10x nodes"}

// ours is Hearsay, with its traffic counted as the others' is.
var ours = bench.Contender{Name: "Hearsay", Start: func(ctx context.Context, w bench.Workload, deliver func(int, []byte)) (bench.System, error) {
	system, err := bench.Hearsay().Start(ctx, w, deliver)
	return onLoopback{system}, err
}}

type onLoopback struct{ bench.System }

func (onLoopback) Sent() uint64 { return loopback{}.Sent() }

// flow runs a workload: by default 16 nodes, one publisher, one topic and 256 bytes.
func flow(name string, contender bench.Contender, w bench.Workload) measurement {
	w.Nodes, w.Size = cmp.Or(w.Nodes, 16), cmp.Or(w.Size, payloadSize)
	w.Publishers, w.Topics = cmp.Or(w.Publishers, 1), cmp.Or(w.Topics, 1)
	return measurement{name, func(ctx context.Context) (figures, error) {
		r, err := bench.Run(ctx, contender, w)
		if err == nil && r.Lost != 0 && !contender.Lossy {
			err = fmt.Errorf("%s lost %d deliveries", contender.Name, r.Lost)
		}
		return figures{
			"rate": r.DeliveriesPerS, "wire": r.WirePerPayload, "p50": r.P50, "p99": r.P99,
			"lost": 100 * float64(r.Lost) / float64(r.Lost+r.Delivered), "memory": memoryMiB(os.Getpid(), "VmHWM"),
		}, err
	}}
}
