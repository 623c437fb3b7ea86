package main

import "fmt"

// targets are the ratios, and those whose figures the page shows in tables of their own.
func targets(r results) []target {
	all := ratios(r)
	for _, row := range keepingUp {
		all = append(all, target{"Steady rate kept up with ÷ flat out, from " + row.label, r.median(row.measurement, "share"), "≥", 80, "%"})
	}
	for _, l := range loads {
		all = append(all, target{fmt.Sprintf("Peak resident memory, `%s`", l.measurement()), r.median(l.measurement(), "memory"), "≤", 120, " MiB"})
	}
	return append(all, target{"Peak disk use ÷ `--retain-total`", r.median("disk", "ratio"), "≤", 1.5, "×"})
}

func ratios(r results) []target {
	over := func(a, b, figure string) float64 { return r.median(a, figure) / r.median(b, figure) }
	all := []target{
		{"In memory ÷ GossipSub with queues raised", over("memory", "gossip lossless", "rate"), "≥", 75, "×"},
		{"In memory ÷ batched GossipSub", over("memory", "gossip batched", "rate"), "≥", 2, "×"},
		{"In memory ÷ NATS core", over("memory", "nats", "rate"), "≥", 1.3, "×"},
		{"64 KiB payloads ÷ NATS core", over("large", "large nats", "rate"), "≥", 0.6, "×"},
		{"Durable on all 16 ÷ JetStream with one copy", over("durable", "jetstream", "rate"), "≥", 2, "×"},
		{"Peak memory of that run ÷ JetStream's", over("durable", "jetstream", "memory"), "≤", 3, "×"},
		{"One synchronous durable publisher ÷ JetStream syncing each write", over("sync", "sync jetstream", "rate"), "≥", 0.8, "×"},
		{"All 16 publishing ÷ one", over("all publishing", "memory", "rate"), "≥", 0.6, "×"},
		{"Wire ÷ payload", r.median("memory", "wire"), "≤", 1.3, "×"},
		{"Median latency ÷ GossipSub's at 100 events/s", over("steady 100", "steady 100 gossip", "p50"), "≤", 0.6, "×"},
		{"99th percentile ÷ GossipSub's at 100 events/s", over("steady 100", "steady 100 gossip", "p99"), "≤", 0.6, "×"},
		{"Median latency ÷ NATS core's at 100 events/s", over("steady 100", "steady 100 nats", "p50"), "≤", 2.8, "×"},
	}
	for _, rate := range []int{1000, 5000, 20_000} {
		m, at := steadyName(rate), fmt.Sprintf(" ÷ NATS core's at %s events/s", round(float64(rate)))
		all = append(all,
			target{"Median latency" + at, over(m, m+" nats", "p50"), "≤", 10, "×"},
			target{"99th percentile" + at, over(m, m+" nats", "p99"), "≤", 10, "×"})
	}
	for _, what := range []string{"events", "nodes", "topics", "publishers"} {
		base := "memory"
		if what == "nodes" { // 160 nodes get fewer events, so that they fit in memory
			base = "1x nodes"
		}
		all = append(all, target{"Time per delivery with ten times the " + what, over(base, "10x "+what, "rate"), "≤", 1.5, "×"})
	}
	return append(all, []target{
		{"Peak memory with ten times the events", over("10x events", "memory", "memory"), "≤", 1.5, "×"},
		{"Catch-up ÷ JetStream replay", over("catch-up", "replay jetstream", "rate"), "≥", 1, "×"},
		{"Start with 1,000,000 events ÷ with none", r.median("catch-up", "start full") / r.median("catch-up", "start empty"), "≤", 2, "×"},
		{"The library ÷ `pub` to `sub`", r.median("processes", "library") / r.median("processes", "pipe"), "≤", 2, "×"},
		{"Idle with 10 peers and 1,000 topics, of a core", r.median("processes", "idle cpu"), "≤", 1, "%"},
		{"Idle with 10 peers and 1,000 topics, resident", r.median("processes", "idle memory"), "≤", 100, " MiB"},
	}...)
}
