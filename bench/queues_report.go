package main

import "fmt"

// queuesWriter names the block of performance.md that these measurements fill.
const queuesWriter = "bench/ -queues"

func (r results) rateOver(a, b string) float64 { return r.median(a, "rate") / r.median(b, "rate") }

func queueTargets(r results) []target {
	return []target{
		{"Jobs a second from a backlog ÷ JetStream's", r.rateOver("backlog", "backlog jetstream"), "≥", 1, "×"},
		{"Jobs a second as they are published ÷ JetStream's", r.rateOver("live", "live jetstream"), "≥", 1, "×"},
	}
}

// queueReport makes the table for a run of every measurement of queues, with the usual number of jobs.
func queueReport(r results, rounds int) *page {
	p := new(page)
	p.line("Medians of %d rounds on %s.", rounds, hardware())
	p.line("\n| Jobs a second, by %d workers | Hearsay | JetStream | Ratio |\n|---|--:|--:|--:|", queueWorkers)
	row := func(label, ours, theirs string) {
		p.line("| %s | %s | %s | %.2f× |", label, round(r.median(ours, "rate")), round(r.median(theirs, "rate")), r.rateOver(ours, theirs))
	}
	row("From a backlog", "backlog", "backlog jetstream")
	row("As they are published", "live", "live jetstream")
	row(fmt.Sprintf("From a backlog, in order within each of %s keys (JetStream: in no order)", round(jobKeys)), "keyed", "backlog jetstream")
	row(fmt.Sprintf("From a backlog, with at most %d attempts", maxAttempts), "attempts", "attempts jetstream")
	return p
}
