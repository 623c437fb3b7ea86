package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// row is a line of the main table, and a bar of the chart.
type row struct{ label, measurement string }

var throughput = []row{
	{"Hearsay, in memory", "memory"},
	{"Hearsay, in memory, all 16 publishing", "all publishing"},
	{"NATS core", "nats"},
	{"GossipSub, 128 payloads a message", "gossip batched"},
	{"GossipSub, queues raised", "gossip lossless"},
	{"GossipSub as it comes", "gossip stock"},
	{"Hearsay, synced to disk on all 16", "durable"},
	{"JetStream, one copy on disk", "jetstream"},
}

func writeReport(docs string, r results, rounds int) error {
	var p page
	p.line("Medians of %d rounds on %s.\n", rounds, hardware())
	p.line("![Deliveries a second](images/throughput.svg)\n")
	p.line("| 16 nodes, 256 bytes | Deliveries/s | Range | Wire ÷ payload | Lost | Peak memory |\n|---|--:|--:|--:|--:|--:|")
	for _, row := range throughput {
		m, rates := row.measurement, r.all(row.measurement, "rate")
		p.line("| %s | %s | %s–%s | %.2f | %.0f%% | %s MiB |", row.label, round(r.median(m, "rate")), round(rates[0]), round(rates[len(rates)-1]),
			r.median(m, "wire"), r.median(m, "lost"), round(r.median(m, "memory")))
	}
	p.others(r)
	p.targets(r)

	if err := p.write(docs, "bench/"); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(docs, "images", "throughput.svg"), []byte(chart(r)), 0o600)
}

func (p *page) others(r results) {
	rate := func(m string) string { return round(r.median(m, "rate")) }
	latency := func(m string) string { return fmt.Sprintf("%.2f / %.2f ms", r.median(m, "p50"), r.median(m, "p99")) }
	p.line("\n| Other workloads | Hearsay | Beside it |\n|---|--:|---|")
	p.line("| Latency at 100 events/s, median / 99th percentile | %s | GossipSub %s; NATS core %s |", latency("latency"), latency("latency gossip"), latency("latency nats"))
	p.line("| 32-byte payloads, deliveries/s | %s | NATS core %s |", rate("small"), rate("small nats"))
	p.line("| 64 KiB payloads, deliveries/s | %s | NATS core %s |", rate("large"), rate("large nats"))
	p.line("| One synchronous durable publisher, events/s | %s | JetStream syncing each write %s |", round(r.median("sync", "rate")/15), round(r.median("sync jetstream", "rate")/15))
	p.line("| Catch-up of 1,000,000 events, events/s | %s | JetStream replay %s |", rate("catch-up"), rate("replay jetstream"))
	p.line("| Start with 1,000,000 stored events | %.1f ms | with none %.1f ms |", r.median("catch-up", "start full"), r.median("catch-up", "start empty"))
	p.line("| `pub` to `sub` across two durable nodes, events/s | %s | the library %s |", round(r.median("processes", "pipe")), round(r.median("processes", "library")))
}

func (p *page) targets(r results) {
	over := func(a, b, figure string) float64 { return r.median(a, figure) / r.median(b, figure) }
	p.line("\n| Ratio | Measured | Target | |\n|---|--:|--:|---|")
	p.target("In memory ÷ GossipSub with queues raised", over("memory", "gossip lossless", "rate"), "≥", 75, "×")
	p.target("In memory ÷ batched GossipSub", over("memory", "gossip batched", "rate"), "≥", 2, "×")
	p.target("In memory ÷ NATS core", over("memory", "nats", "rate"), "≥", 0.45, "×")
	p.target("Durable on all 16 ÷ JetStream", over("durable", "jetstream", "rate"), "≥", 1, "×")
	p.target("All 16 publishing ÷ one", over("all publishing", "memory", "rate"), "≥", 0.6, "×")
	p.target("Wire ÷ payload", r.median("memory", "wire"), "≤", 1.3, "×")
	p.target("Median latency ÷ GossipSub's", over("latency", "latency gossip", "p50"), "≤", 0.6, "×")
	p.target("99th percentile ÷ GossipSub's", over("latency", "latency gossip", "p99"), "≤", 0.6, "×")
	p.target("Catch-up ÷ JetStream replay", over("catch-up", "replay jetstream", "rate"), "≥", 1, "×")
	for _, what := range []string{"events", "nodes", "topics", "publishers"} {
		base := "memory"
		if what == "nodes" { // 160 nodes get fewer events, so that they fit in memory
			base = "1x nodes"
		}
		p.target("Time per delivery with ten times the "+what, over(base, "10x "+what, "rate"), "≤", 1.5, "×")
	}
	p.target("Peak memory with ten times the events", over("10x events", "memory", "memory"), "≤", 1.5, "×")
	p.target("Start with 1,000,000 events ÷ with none", r.median("catch-up", "start full")/r.median("catch-up", "start empty"), "≤", 2, "×")
	p.target("The library ÷ `pub` to `sub`", r.median("processes", "library")/r.median("processes", "pipe"), "≤", 2, "×")
	p.target("Idle with 10 peers and 1,000 topics, of a core", r.median("processes", "idle cpu"), "≤", 1, "%")
	p.target("Idle with 10 peers and 1,000 topics, resident", r.median("processes", "idle memory"), "≤", 100, " MiB")
}
