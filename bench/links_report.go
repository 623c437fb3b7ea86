package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// linkReport makes the tables for a run of every link measurement.
func linkReport(outcomes map[string]*outcome) *page {
	p := new(page)
	p.line("One run on %s.\n", hardware())
	p.line("| Catch-up: share of the link (wire ÷ payload) | Round trip | Direct | Two fresh relays | Two carrying relays |\n|---|--:|--:|--:|--:|")
	// The worst of each figure, and a failure if any of its measurements failed.
	direct, relayed := &outcome{figures: figures{"share": math.Inf(1)}}, &outcome{figures: figures{"share": math.Inf(1)}}
	for _, bandwidth := range bandwidths {
		for _, roundTrip := range roundTrips {
			cells := ""
			for _, path := range paths {
				o, worst := outcomes[catchUpName(bandwidth, roundTrip, path)], direct
				if path.relays > 0 {
					worst = relayed
				}
				if o.err != nil {
					cells, worst.err = cells+" **failed** |", o.err
					continue
				}
				cells += fmt.Sprintf(" %.0f%% (%.2f) |", o.figures["share"], o.figures["wire"])
				worst.figures["share"] = min(worst.figures["share"], o.figures["share"])
				worst.figures["wire"] = max(worst.figures["wire"], o.figures["wire"])
			}
			p.line("| %s | %d ms |%s", bandwidthName(bandwidth), roundTrip.Milliseconds(), cells)
		}
	}

	p.line("\n| Measure | Measured | Target | |\n|---|--:|--:|---|")
	target := func(what string, o *outcome, figure, bound string, limit float64, unit string) {
		if o.err != nil {
			p.line("| %s | **failed** | %s %g%s | %s |", what, bound, limit, unit, missed)
			return
		}
		p.target(what, o.figures[figure], bound, limit, unit)
	}
	beside, cost := outcomes["beside a backlog"], outcomes["compression"]
	target("Catch-up, direct: the lowest share above", direct, "share", "≥", 85, "%")
	target("Catch-up through two relays: the lowest share above", relayed, "share", "≥", 85, "%")
	target("Wire ÷ payload through two relays: the highest above", relayed, "wire", "≤", 1.15, "×")
	target("Wire ÷ payload through a relay that is behind 256 kbit/s", outcomes["wire through a relay"], "wire", "≤", 1.15, "×")
	target(fmt.Sprint("A small event beside a backlog, at 256 kbit/s and 100 ms: the slowest of ", probes), beside, "event worst", "≤", 1, " s")
	target(fmt.Sprint("A request beside that backlog: the slowest of ", probes), beside, "request worst", "≤", 1, " s")
	target("A 1 MiB event over 512 kbit/s that is reset every 5 s: wire ÷ payload", outcomes["flapping"], "wire", "≤", 1.3, "×")
	target("10,000 similar JSON events in a batch, at 2 Mbit/s: wire ÷ payload", outcomes["json"], "wire", "≤", 0.25, "×")
	target("An idle link, in an hour", outcomes["idle pair"], "kB an hour", "≤", 60, " kB")
	target("The busier link of an idle line of three nodes, in an hour", outcomes["idle line"], "kB an hour", "≤", 60, " kB")

	p.line("\n| Also measured | |\n|---|--:|")
	also := func(what string, o *outcome, format string, names ...string) {
		var values []any
		for _, name := range names {
			values = append(values, o.figures[name])
		}
		if o.err != nil {
			format, values = "**failed**", nil
		}
		p.line("| %s | %s |", what, fmt.Sprintf(format, values...))
	}
	also("Beside the backlog, the median event / request", beside, "%.2f / %.2f s", "event median", "request median")
	also("That backlog's share of the link meanwhile", beside, "%.0f%%", "share")
	also("The 1 MiB event arrives after", outcomes["flapping"], "%.0f s", "seconds")
	also("Catch-up on plain loopback, JSON / random bytes", cost, "%.0f / %.0f MB/s", "json MB/s", "random MB/s")

	separator := "\n"
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		if failure := outcomes[name].failure(); failure != "" {
			p.line("%s- `%s` %s", separator, name, failure)
			separator = ""
		}
	}
	return p
}
