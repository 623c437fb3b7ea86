package main

import (
	"context"
	"fmt"
	"log"

	"github.com/hearsay/hearsay/internal/tools/bench"
)

const (
	steadySeconds  = 3
	manyTopics     = 100
	manyTopicsRate = 5000

	// A system keeps up if it achieves this part of the offered rate, with a 99th percentile under this many milliseconds.
	leastAchieved = 0.97
	mostP99       = 1000
)

var (
	// steadyRates are in events a second.
	steadyRates = []int{100, 1000, 5000, 20_000, 50_000}
	// offeredShares are percentages of the rate flat out.
	offeredShares = []float64{90, 80, 65, 50, 35}
)

func steadyName(rate int) string { return fmt.Sprint("steady ", rate) }

// steady offers a rate for a few seconds, and for longer if a 99th percentile needs more events.
func steady(rate int) bench.Workload {
	return bench.Workload{Rate: float64(rate), Events: max(rate*steadySeconds, 500)}
}

func steadyMeasurements() []measurement {
	all := []measurement{flow("steady 100 gossip", gossipStock, steady(100))}
	for _, rate := range steadyRates {
		all = append(all, flow(steadyName(rate), ours, steady(rate)), flow(steadyName(rate)+" nats", natsCore, steady(rate)))
	}
	spread := steady(manyTopicsRate)
	spread.Topics = manyTopics
	return append(all, flow("many topics", ours, spread), flow("many topics nats", natsCore, spread))
}

// keepsUp finds the highest of offeredShares that Hearsay keeps up with, or 0. Each try has a new network,
// so that none inherits a backlog. They share a process, whose peak memory therefore says nothing.
func keepsUp(name string, publishers int) measurement {
	return measurement{name: name, run: func(ctx context.Context) (figures, error) {
		flat, err := runWorkload(ctx, ours, bench.Workload{Events: 300_000, Publishers: publishers})
		if err != nil {
			return nil, err
		}
		got := figures{"flat out": flat.EventsPerS, "share": 0, "steady": 0}
		for _, share := range offeredShares {
			w := steady(int(flat.EventsPerS * share / 100))
			w.Publishers = publishers
			r, err := runWorkload(ctx, ours, w)
			if err != nil {
				return nil, fmt.Errorf("at %g%%: %w", share, err)
			}
			log.Printf("  %s, at %g%%: %.0f of %.0f events/s, 99th percentile %.0f ms", name, share, r.EventsPerS, w.Rate, r.P99)
			if r.EventsPerS >= leastAchieved*w.Rate && r.P99 < mostP99 {
				got["share"], got["steady"], got["p99"] = share, w.Rate, r.P99
				break
			}
		}
		return got, nil
	}}
}
