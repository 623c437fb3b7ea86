package main

import (
	"fmt"
	"maps"
	"slices"
)

// linkReport makes the tables for a run of every link measurement.
func linkReport(outcomes map[string]*outcome) *page {
	p := new(page)
	p.line("One run on %s.\n", hardware())
	p.line("| Catch-up: share of the link (wire ÷ payload) | Round trip | Direct | Two fresh relays | Two carrying relays |\n|---|--:|--:|--:|--:|")
	for _, bandwidth := range bandwidths {
		for _, roundTrip := range roundTrips {
			cells := ""
			for _, path := range paths {
				if o := outcomes[catchUpName(bandwidth, roundTrip, path)]; o.err != nil {
					cells += " **failed** |"
				} else {
					cells += fmt.Sprintf(" %.0f%% (%.2f) |", o.figures["share"], o.figures["wire"])
				}
			}
			p.line("| %s | %d ms |%s", bandwidthName(bandwidth), roundTrip.Milliseconds(), cells)
		}
	}
	p.measures("Measure", linkTargets(outcomes))

	beside, cost := outcomes["beside a backlog"], outcomes["compression"]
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
