package main

import (
	"fmt"
	"math"
)

// target is a figure, and the limit that we hold it to.
type target struct {
	what string
	// value is NaN if a measurement that it needs did not run, and infinite if one failed.
	value float64
	// bound is "≥" or "≤".
	bound string
	limit float64
	unit  string
}

func (t target) failed() bool { return math.IsInf(t.value, 0) }

func (t target) met() bool {
	return !t.failed() && (t.bound == "≥" && t.value >= t.limit || t.bound == "≤" && t.value <= t.limit)
}

func (t target) measured() string {
	switch {
	case t.failed():
		return "**failed**"
	case t.value >= 100: // where %g would soon need an exponent
		return round(t.value) + t.unit
	}
	return fmt.Sprintf("%.3g%s", t.value, t.unit)
}

// judge returns a table of the targets whose measurements ran, or nothing if there are none.
func judge(targets []target) string {
	var p page
	for _, t := range targets {
		if math.IsNaN(t.value) {
			continue
		}
		if p.Len() == 0 {
			p.line("\n| Measure | Measured | Target | |\n|---|--:|--:|---|")
		}
		verdict := "**missed**"
		if t.met() {
			verdict = "met"
		}
		p.line("| %s | %s | %s %g%s | %s |", t.what, t.measured(), t.bound, t.limit, t.unit, verdict)
	}
	return p.String()
}
