package main

import "strings"

// These colours suit a light or a dark page.
const (
	textColour  = "#768390"
	ourColour   = "#2f81f7"
	otherColour = "#9aa5b1"
)

// svg opens a chart.
func (p *page) svg(width, height int, title string) {
	p.line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" font-family="system-ui, sans-serif" font-size="13" fill="%s"><title>%s</title>`,
		width, height, textColour, title)
}

// throughputChart draws the main table as bars on a linear scale.
func throughputChart(r results) string {
	const width, labels, longest, step = 760, 270, 400, 30
	most := 0.0
	for _, row := range throughput {
		most = max(most, r.median(row.measurement, "rate"))
	}
	var p page
	p.svg(width, step*(len(throughput)+1)+6, "Deliveries a second")
	p.line(`<text x="%d" y="18" font-weight="600">Deliveries a second: 16 nodes, 256-byte payloads</text>`, labels)
	for i, row := range throughput {
		rate, y, colour := r.median(row.measurement, "rate"), step*(i+1), otherColour
		if strings.HasPrefix(row.label, "Hearsay") {
			colour = ourColour
		}
		bar := max(longest*rate/most, 1)
		p.line(`<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="20" rx="2" fill="%s"/><text x="%.1f" y="%d">%s</text>`,
			labels-10, y+15, row.label, labels, y, bar, colour, labels+bar+6, y+15, round(rate))
	}
	p.line(`</svg>`)
	return p.String()
}
