package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hearsay/hearsay/internal/text/units"
)

// row is a line of a table. Those of the main table are also bars of its chart.
type row struct{ label, measurement string }

var throughput = []row{
	{"Hearsay, in memory", "memory"},
	{"Hearsay, in memory, all 16 publishing", "all publishing"},
	{"NATS core", "nats"},
	{"NATS core with TLS", "nats tls"},
	{"GossipSub, 128 payloads a message", "gossip batched"},
	{"GossipSub, queues raised", "gossip lossless"},
	{"GossipSub as it comes", "gossip stock"},
	{"Hearsay, synced to disk on all 16", "durable"},
	{"JetStream, one copy on disk", "jetstream"},
	{"JetStream, three copies on disk", "jetstream cluster"},
}

var keepingUp = []row{{"one publisher", "keeps up"}, {"16 publishers", "keeps up 16"}}

func writeReport(docs string, r results, rounds int) error {
	var p page
	p.line("Medians of %d rounds on %s. The longest measurements run once.\n", rounds, hardware())
	p.line("![Deliveries a second](images/throughput.svg)\n")
	p.line("| 16 nodes, 256 bytes | Deliveries/s | Range | Wire ÷ payload | Lost | Peak memory |\n|---|--:|--:|--:|--:|--:|")
	for _, row := range throughput {
		m, rates := row.measurement, r.all(row.measurement, "rate")
		p.line("| %s | %s | %s–%s | %.2f | %.0f%% | %s MiB |", row.label, round(r.median(m, "rate")), round(rates[0]), round(rates[len(rates)-1]),
			r.median(m, "wire"), r.median(m, "lost"), round(r.median(m, "memory")))
	}
	p.line("\nEach Hearsay node has a memory budget of %.0f MiB, or %.0f MiB if it is durable.", r.median("memory", "budget"), r.median("durable", "budget"))
	p.steady(r)
	p.others(r)
	p.resources(r)
	p.measures("Ratio", ratios(r))

	if err := p.write(docs, "bench/"); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(docs, "images", "throughput.svg"), []byte(throughputChart(r)), 0o600),
		os.WriteFile(filepath.Join(docs, "images", "latency.svg"), []byte(latencyChart(r)), 0o600))
}

func (p *page) others(r results) {
	rate := func(m string) string { return round(r.median(m, "rate")) }
	p.line("\n| Other workloads | Hearsay | Beside it |\n|---|--:|---|")
	p.line("| Latency at 100 events/s, median / 99th percentile | %s | GossipSub %s |", r.latency("steady 100"), r.latency("steady 100 gossip"))
	p.line("| Round trip of a request, median / 99th percentile | %s | NATS core %s |", r.latency("request"), r.latency("request nats"))
	p.line("| 32-byte payloads, deliveries/s | %s | NATS core %s |", rate("small"), rate("small nats"))
	p.line("| 64 KiB payloads, deliveries/s | %s | NATS core %s |", rate("large"), rate("large nats"))
	p.line("| One synchronous durable publisher, events/s | %s | JetStream syncing each write %s |", round(r.median("sync", "rate")/15), round(r.median("sync jetstream", "rate")/15))
	p.line("| Catch-up of 1,000,000 events, events/s | %s | JetStream replay %s |", rate("catch-up"), rate("replay jetstream"))
	p.line("| Start with 1,000,000 stored events | %.1f ms | with none %.1f ms |", r.median("catch-up", "start full"), r.median("catch-up", "start empty"))
	p.line("| `pub` to `sub` across two durable nodes, events/s | %s | the library %s |", round(r.median("processes", "pipe")), round(r.median("processes", "library")))
}

func (p *page) steady(r results) {
	p.line("\n![Latency against offered load](images/latency.svg)\n")
	p.line("| Events/s offered | Hearsay, median / 99th percentile | Achieved | NATS core | Achieved |\n|---|--:|--:|--:|--:|")
	row := func(label, m string) {
		p.line("| %s | %s | %s | %s | %s |", label, r.latency(m), round(r.median(m, "events")), r.latency(m+" nats"), round(r.median(m+" nats", "events")))
	}
	for _, rate := range steadyRates {
		row(round(float64(rate)), steadyName(rate))
	}
	row(fmt.Sprintf("%s over %d topics", round(manyTopicsRate), manyTopics), "many topics")

	p.line("\n| Hearsay, events/s | Flat out | Highest steady rate that it keeps up with |\n|---|--:|--:|")
	for _, row := range keepingUp {
		m, kept := row.measurement, fmt.Sprintf("under %g%%", offeredShares[len(offeredShares)-1])
		if share := r.median(m, "share"); share > 0 {
			kept = fmt.Sprintf("%s (%.0f%%), with a 99th percentile of %.0f ms", round(r.median(m, "steady")), share, r.median(m, "p99"))
		}
		p.line("| From %s | %s | %s |", row.label, round(r.median(m, "flat out")), kept)
	}
}

func (p *page) resources(r results) {
	p.line("\n| `hearsay node --memory %dMiB` | Peak resident memory | Events/s |\n|---|--:|--:|", nodeBudgetMiB)
	for _, l := range loads {
		p.line("| %s | %s MiB | %s |", l.label, round(r.median(l.measurement(), "memory")), round(r.median(l.measurement(), "events")))
	}
	p.line("\nWith `--retain-total %dMiB`, the data directory peaked at %s MiB while it took %s at %s events/s.",
		retainedMiB, round(r.median("disk", "peak")), units.Size(diskEvents*payloadSize), round(r.median("disk", "events")))
}

func (r results) latency(m string) string {
	return fmt.Sprintf("%.2f / %.2f ms", r.median(m, "p50"), r.median(m, "p99"))
}
