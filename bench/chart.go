package main

import "strings"

// chart draws the main table as bars on a linear scale, in colours that suit a light or a dark page.
func chart(r results) string {
	const width, labels, longest, step = 760, 270, 400, 30
	most := 0.0
	for _, row := range throughput {
		most = max(most, r.median(row.measurement, "rate"))
	}
	var p page
	p.line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#768390">`, width, step*(len(throughput)+1)+6)
	p.line(`<title>Deliveries a second</title><text x="%d" y="18" font-weight="600">Deliveries a second: 16 nodes, 256-byte payloads</text>`, labels)
	for i, row := range throughput {
		rate, y, colour := r.median(row.measurement, "rate"), step*(i+1), "#9aa5b1"
		if strings.HasPrefix(row.label, "Hearsay") {
			colour = "#2f81f7"
		}
		bar := max(longest*rate/most, 1)
		p.line(`<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="20" rx="2" fill="%s"/><text x="%.1f" y="%d">%s</text>`,
			labels-10, y+15, row.label, labels, y, bar, colour, labels+bar+6, y+15, round(rate))
	}
	p.line(`</svg>`)
	return p.String()
}
