package check

import (
	"fmt"
	"strings"
)

const maxViolations = 100

// Kind is a way to break a promise. Test for one with errors.Is.
type Kind string

// The kinds of violation.
const (
	// Forged is an event that its publisher did not publish with that payload, ID and seq.
	Forged Kind = "forged"
	// SeqReused is a seq that a publisher gave to two events.
	SeqReused Kind = "seq reused"
	// Duplicate is an event that one reader got twice, or that a [Work] repeated with no cause.
	Duplicate Kind = "duplicate"
	// OutOfOrder is an event, or its gap, that came after an event that followed it.
	OutOfOrder Kind = "out of order"
	// Hole is an event that a reader has gone past with no gap.
	Hole Kind = "silent hole"
	// FalseGap is a gap that overlaps a delivery or another gap, or holds more than was published.
	FalseGap Kind = "false gap"
	// NeedlessGap is a gap for events that should have been fetched, or waited for. Only [History.JudgeGaps] looks for it.
	NeedlessGap Kind = "needless gap"
	// Missing is an acknowledged event that has not yet reached an open reader, or that a [Work] has not finished.
	Missing Kind = "missing"
)

func (k Kind) Error() string { return string(k) }

// Violation is one broken promise. In its Detail, a#3 is the event of node a with seq 3.
type Violation struct {
	Kind   Kind   `json:"kind"`
	Detail string `json:"detail"`
}

func (v Violation) Error() string { return string(v.Kind) + ": " + v.Detail }

// Unwrap returns the Kind.
func (v Violation) Unwrap() error { return v.Kind }

// Violations is the error that [History.Safe] and [History.Complete] return, oldest first.
type Violations []Violation

// Error gives the first ten, one to a line.
func (vs Violations) Error() string {
	const most = 10
	var lines []string
	for _, v := range vs[:min(len(vs), most)] {
		lines = append(lines, v.Error())
	}
	if len(vs) > most {
		lines = append(lines, fmt.Sprintf("and at least %d more", len(vs)-most))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns each Violation.
func (vs Violations) Unwrap() []error {
	errs := make([]error, len(vs))
	for i, v := range vs {
		errs[i] = v
	}
	return errs
}

func (vs Violations) orNil() error {
	if len(vs) == 0 {
		return nil
	}
	return vs
}

// violate records a violation, and reports whether there was room to keep it.
func (h *History) violate(kind Kind, format string, args ...any) bool {
	h.totals.Violations++
	if len(h.violations) == maxViolations {
		return false
	}
	h.violations = append(h.violations, Violation{kind, fmt.Sprintf(format, args...)})
	return true
}
