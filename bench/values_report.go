package main

import "fmt"

// valuesWriter names the block of performance.md that these measurements fill.
const valuesWriter = "bench/ -values"

func valueTargets(r results) []target {
	over := func(a, b, figure string) float64 { return r.median(a, figure) / r.median(b, figure) }
	return []target{
		{fmt.Sprintf("A newcomer's bytes after %d writes of each key ÷ after one", rewrites), over("newcomer rewritten", "newcomer", "bytes"), "≤", 1.1, "×"},
		{fmt.Sprintf("A newcomer's time after %d writes of each key ÷ after one", rewrites), over("newcomer rewritten", "newcomer", "seconds"), "≤", 1.25, "×"},
		{"Peak memory with ten times the keys", over("held 10x", "held", "memory"), "≤", 1.25, "×"},
		{"Live heap with ten times the keys", over("held 10x", "held", "heap"), "≤", 1.25, "×"},
		{"`Get` ÷ JetStream's", over("local", "local jetstream", "get"), "≥", 1, "×"},
		{"`Put` ÷ JetStream's", over("local", "local jetstream", "put"), "≥", 1, "×"},
		{fmt.Sprintf("`Put` from %d callers ÷ JetStream's", putters), over("local", "local jetstream", "puts at once"), "≥", 1, "×"},
	}
}

// valueReport makes the tables for a run of every measurement of values, with the usual number of keys.
func valueReport(r results, rounds int) *page {
	p := new(page)
	p.line("On %s. The figures beside JetStream are medians of %d rounds.", hardware(), rounds)

	p.line("\n| A newcomer gets %s values | Time | Wire | Wire ÷ payload |\n|---|--:|--:|--:|", round(usualKeys))
	newcomer := func(label, m string) {
		wire := r.median(m, "bytes")
		p.line("| %s | %.2f s | %.1f MB | %.2f |", label, r.median(m, "seconds"), wire/1e6, wire/(usualKeys*payloadSize))
	}
	newcomer("Each key written once", "newcomer")
	newcomer(fmt.Sprintf("Each key written %d times", rewrites), "newcomer rewritten")

	p.line("\n| Keys, with a budget of %d MiB | Peak resident memory | Live heap | Batched puts/s | Values listed/s | Gets/s |\n|---|--:|--:|--:|--:|--:|", nodeBudgetMiB)
	held := func(keys float64, m string) {
		p.line("| %s | %s MiB | %.1f MiB | %s | %s | %s |", round(keys), round(r.median(m, "memory")), r.median(m, "heap"),
			round(r.median(m, "fill")), round(r.median(m, "list")), round(r.median(m, "get")))
	}
	held(usualKeys, "held")
	held(10*usualKeys, "held 10x")

	p.line("\n| Calls a second, on %s keys | Hearsay | JetStream bucket |\n|---|--:|--:|", round(usualKeys/10))
	local := func(label, figure string) {
		p.line("| %s | %s | %s |", label, round(r.median("local", figure)), round(r.median("local jetstream", figure)))
	}
	local("`Get`", "get")
	local("`Put`", "put")
	local(fmt.Sprintf("`Put` from %d callers", putters), "puts at once")

	p.measures("Ratio", valueTargets(r))
	return p
}
