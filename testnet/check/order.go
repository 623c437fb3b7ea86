package check

import (
	"fmt"
	"strings"
)

func (r *Reader) label(e ref) string { return r.topic.chains[e.chain].label(e.seq, e.seq) }

// pass puts the whole causal past of a delivered event behind the reader, and
// demands an account of each event in it that was due.
func (r *Reader) pass(delivered ref) {
	for stack := []ref{delivered}; len(stack) > 0; {
		next := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		c, passed := r.topic.chains[next.chain], r.passed[next.chain]
		if next.seq <= passed {
			continue
		}
		t := r.track(c)
		for seq := r.firstRemembered(c, passed, next.seq); seq <= next.seq; seq++ {
			p := c.bySeq[seq]
			if p == nil || p.past == nil {
				continue
			}
			if p.began > r.opened {
				t.dueFrom(seq)
			}
			if walked := r.walked[p.past]; walked < p.pastLen {
				for _, earlier := range p.past.between(walked, p.pastLen) {
					if earlier.seq > r.passed[earlier.chain] {
						stack = append(stack, earlier)
					}
				}
				r.walked[p.past] = p.pastLen
			}
		}
		if t.due > 0 {
			for _, lacking := range t.had.lacks(span{max(passed+1, t.due), next.seq}) {
				r.explain(c, lacking, delivered)
			}
		}
		r.passed[next.chain], t.by = next.seq, delivered
	}
}

// firstRemembered returns where to begin a walk over the seqs after done, up to last.
func (r *Reader) firstRemembered(c *chain, done, last uint64) uint64 {
	if limit := uint64(max(r.node.h.Limit, 0)); limit > 0 && last > limit {
		done = max(done, last-limit)
	}
	return max(done, c.forgotten) + 1
}

// explain charges events that the reader went past to its gaps without names, or reports a hole.
func (r *Reader) explain(c *chain, lacking span, by ref) {
	h, t := r.node.h, r.track(c)
	if lacking.len() <= r.credit {
		r.credit -= lacking.len()
		t.addGap(lacking)
		return
	}
	short := ""
	if r.credit > 0 {
		short = fmt.Sprintf(" (gaps without names cover only %d)", r.credit)
	}
	if h.violate(Hole, "%s got %s, but neither got nor was told of %s, which came before it%s", r.name, r.label(by), c.label(lacking.first, lacking.last), short) {
		t.holes = append(t.holes, hole{lacking, by, len(h.violations) - 1})
	}
}

// fillsHole reports whether late events lie in a reported hole, which then was a matter of order.
func (r *Reader) fillsHole(c *chain, late span, what string) (fills bool) {
	for _, hole := range r.track(c).holes {
		if late.first > hole.last || late.last < hole.first {
			continue
		}
		fills = true
		if v := &r.node.h.violations[hole.violation]; v.Kind == Hole {
			*v = Violation{OutOfOrder, fmt.Sprintf("%s got %s%s after %s, which follows it", r.name, what, c.label(late.first, late.last), r.label(hole.by))}
		}
	}
	return fills
}

func (r *Reader) incomplete() Violations {
	const most = 8
	var count uint64
	var labels []string
	for _, c := range r.topic.chains {
		if r.node.h.vanished[c.publisher] || r.start == FromNow && c.lastBegan < r.opened && r.tracks[c] == nil {
			continue
		}
		t := r.track(c)
		if t.due == 0 && c.lastBegan > r.opened {
			for seq := r.firstRemembered(c, 0, c.acknowledged); seq <= c.acknowledged && t.due == 0; seq++ {
				if p := c.bySeq[seq]; p != nil && p.began > r.opened {
					t.due = seq
				}
			}
		}
		if t.due == 0 {
			continue
		}
		for _, lacking := range t.had.lacks(span{t.due, max(c.acknowledged, t.handedOut)}) {
			count += lacking.len()
			if len(labels) < most {
				labels = append(labels, c.label(lacking.first, lacking.last))
			} else if len(labels) == most {
				labels = append(labels, "...")
			}
		}
	}
	if count <= r.credit {
		return nil
	}
	detail := fmt.Sprintf("%s lacks %d: %s", r.name, count, strings.Join(labels, ", "))
	if r.credit > 0 {
		detail += fmt.Sprintf(" (gaps without names cover only %d)", r.credit)
	}
	return Violations{{Missing, detail}}
}
