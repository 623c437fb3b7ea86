package check

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// always is later than any moment of a history.
const always = time.Duration(math.MaxInt64)

// period is the moments from one up to another. A moment is the time since JudgeGaps.
type period struct{ from, to time.Duration }

// grouping is who can reach whom from a moment on.
type grouping struct {
	from  time.Duration
	group []int32 // by Node.index; 0 is no group
}

func (g grouping) joins(a, b *Node) bool {
	return max(a.index, b.index) < len(g.group) && g.group[a.index] != 0 && g.group[a.index] == g.group[b.index]
}

// Reach records that from now on the nodes of each group are within reach of one
// another, directly or through relays, and of no other node. Before the first call,
// none is. It does nothing before [History.JudgeGaps].
//
// A link that is slow, or is reset every few seconds, keeps nodes within reach. A
// path that stalls, withholds or loses frames does not, nor does one with a node that
// is down or has a full disk. In doubt, leave a node out: that can only excuse a gap.
// Every change is remembered, whatever the Limit.
func (h *History) Reach(groups ...[]*Node) {
	h.mu.Lock()
	defer h.mu.Unlock()
	group := make([]int32, h.nodes)
	for i, nodes := range groups {
		for _, n := range nodes {
			group[n.index] = int32(i + 1)
		}
	}
	if h.elapsed != nil && (len(h.reach) == 0 || !slices.Equal(group, h.reach[len(h.reach)-1].group)) {
		h.reach = append(h.reach, grouping{h.elapsed(), group})
	}
}

// together returns the periods in which holder was within reach of n, in order.
func (h *History) together(n, holder *Node) (periods []period) {
	if n == holder {
		return []period{{0, always}}
	}
	joined := false
	for _, g := range h.reach {
		switch {
		case g.joins(n, holder) == joined:
		case joined:
			joined, periods[len(periods)-1].to = false, g.from
		default:
			joined, periods = true, append(periods, period{g.from, always})
		}
	}
	return periods
}

// outages returns the parts of whole that no period of served covers. It sorts served.
func outages(served []period, whole period) (periods []period) {
	slices.SortFunc(served, func(a, b period) int { return cmp.Compare(a.from, b.from) })
	for _, s := range served {
		if s.from > whole.to {
			break
		}
		if s.from > whole.from {
			periods = append(periods, period{whole.from, s.from})
		}
		whole.from = max(whole.from, s.to)
	}
	if whole.from <= whole.to {
		periods = append(periods, whole)
	}
	return periods
}
