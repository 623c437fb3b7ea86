package main

import (
	"fmt"
	"math"
	"strconv"
)

// latencyChart draws latency against offered load, with both axes logarithmic.
func latencyChart(r results) string {
	const width, height, left, right, top, bottom = 760, 380, 90, 725, 62, 332
	lines := []struct{ label, suffix, figure, colour, dashes string }{
		{"Hearsay, median", "", "p50", ourColour, "none"},
		{"99th percentile", "", "p99", ourColour, "5 4"},
		{"NATS core, median", " nats", "p50", otherColour, "none"},
		{"99th percentile", " nats", "p99", otherColour, "5 4"},
	}
	// The vertical axis runs between powers of ten, whose exponents these are.
	lowest, highest := math.Inf(1), math.Inf(-1)
	for _, line := range lines {
		for _, rate := range steadyRates {
			exponent := math.Floor(math.Log10(r.median(steadyName(rate)+line.suffix, line.figure)))
			lowest, highest = min(lowest, exponent), max(highest, exponent+1)
		}
	}
	first, last := float64(steadyRates[0]), float64(steadyRates[len(steadyRates)-1])
	x := func(rate int) float64 { return left + (right-left)*math.Log(float64(rate)/first)/math.Log(last/first) }
	y := func(ms float64) float64 { return bottom - (bottom-top)*(math.Log10(ms)-lowest)/(highest-lowest) }

	var p page
	p.svg(width, height, "Latency against offered load")
	p.line(`<text x="%d" y="18" font-weight="600">Latency against offered load: 16 nodes, 256-byte payloads</text>`, left)
	for decade := range int(highest-lowest) + 1 {
		ms := math.Pow10(int(lowest) + decade)
		label := round(ms)
		if ms < 1 {
			label = strconv.FormatFloat(ms, 'f', -1, 64)
		}
		p.line(`<path d="M%d %.1fH%d" stroke="%s" opacity="0.3"/><text x="%d" y="%.1f" text-anchor="end">%s ms</text>`, left, y(ms), right, textColour, left-10, y(ms)+4, label)
	}
	for _, rate := range steadyRates {
		p.line(`<text x="%.1f" y="%d" text-anchor="middle">%s</text>`, x(rate), bottom+20, round(float64(rate)))
	}
	p.line(`<text x="%d" y="%d" text-anchor="middle">Events a second offered</text>`, (left+right)/2, bottom+40)
	for i, line := range lines {
		stroke, points := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, line.colour, line.dashes), ""
		for _, rate := range steadyRates {
			at := y(r.median(steadyName(rate)+line.suffix, line.figure))
			points += fmt.Sprintf("%.1f,%.1f ", x(rate), at)
			p.line(`<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`, x(rate), at, line.colour)
		}
		key := left + i*(right-left+40)/len(lines)
		p.line(`<polyline points="%s" %s/><path d="M%d 38h24" %s/><text x="%d" y="42">%s</text>`, points, stroke, key, stroke, key+30, line.label)
	}
	p.line(`</svg>`)
	return p.String()
}
