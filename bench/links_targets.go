package main

import (
	"fmt"
	"math"
)

func linkTargets(outcomes map[string]*outcome) []target {
	// worst makes a target of the least or the greatest of a figure, whichever its bound is against.
	worst := func(what, figure, bound string, limit float64, unit string, names ...string) target {
		sign, most := 1.0, math.Inf(-1)
		if bound == "≥" {
			sign = -1
		}
		for _, name := range names {
			value, ran := outcomes[name].figures[figure]
			if outcomes[name].err != nil {
				return target{what, math.Inf(1), bound, limit, unit}
			} else if !ran {
				value = math.NaN()
			}
			most = max(most, sign*value)
		}
		return target{what, sign * most, bound, limit, unit}
	}
	var direct, relayed []string
	for _, bandwidth := range bandwidths {
		for _, roundTrip := range roundTrips {
			for _, path := range paths {
				if name := catchUpName(bandwidth, roundTrip, path); path.relays > 0 {
					relayed = append(relayed, name)
				} else {
					direct = append(direct, name)
				}
			}
		}
	}
	return []target{
		worst("Catch-up, direct: the lowest share above", "share", "≥", 85, "%", direct...),
		worst("Catch-up through two relays: the lowest share above", "share", "≥", 85, "%", relayed...),
		worst("Wire ÷ payload through two relays: the highest above", "wire", "≤", 1.15, "×", relayed...),
		worst("Wire ÷ payload through a relay that is behind 256 kbit/s", "wire", "≤", 1.15, "×", "wire through a relay"),
		worst(fmt.Sprint("A small event beside a backlog, at 256 kbit/s and 100 ms: the slowest of ", probes), "event worst", "≤", 1, " s", "beside a backlog"),
		worst(fmt.Sprint("A request beside that backlog: the slowest of ", probes), "request worst", "≤", 1, " s", "beside a backlog"),
		worst("A 1 MiB event over 512 kbit/s that is reset every 5 s: wire ÷ payload", "wire", "≤", 1.3, "×", "flapping"),
		worst("10,000 similar JSON events in a batch, at 2 Mbit/s: wire ÷ payload", "wire", "≤", 0.25, "×", "json"),
		worst("An idle link, in an hour", "kB an hour", "≤", 60, " kB", "idle pair"),
		worst("The busier link of an idle line of three nodes, in an hour", "kB an hour", "≤", 60, " kB", "idle line"),
	}
}
