package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/messages"
)

// defaultGapAfter is stated here and not imported, so that a node whose default shrinks is caught.
const defaultGapAfter = time.Minute

// JudgeGaps asks for [NeedlessGap] to be found too, from what [Node.Describe],
// [History.Reach] and [Reader.Told] record. Call it first. Every later call takes its
// time from now, which must not go back or call the History.
//
// A holder of an event is a node that keeps everything and published it or was
// delivered it. An outage is a time in which no holder is within reach of the reader's
// node. It ends only once one has been back for notice, which is how long the network
// may take to find that out: a few seconds, and more on slow links.
//
// At a node that keeps everything:
//
//   - A retention gap needs an outage since the event was published.
//   - An unavailable gap needs an outage since the reader opened, even if the node gave
//     the event up before that. A resumed reader opened when the first did.
//
// At any described node, an unavailable gap also needs:
//
//   - An outage that lasted the node's GapAfter, and had not ended when the event was published.
//   - With the default GapAfter, some later event of the topic that the reader has yet to get.
//
// Gaps with other reasons or without names are not judged, nor are events that were not
// recorded or that Limit has removed.
func (h *History) JudgeGaps(now func() time.Time, notice time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	start := now()
	h.elapsed, h.notice = func() time.Duration { return now().Sub(start) }, max(notice, 0)
}

func (h *History) now() time.Duration {
	if h.elapsed == nil {
		return 0
	}
	return h.elapsed()
}

// Describe gives [History.JudgeGaps] the node's settings. Call it once, before the node
// publishes or reads. A node that is not described is no holder, and its gaps are not judged.
//
// KeepsAll says that the node never trims, and goes on offering all that it published and
// all that its readers were delivered. GapAfter is the node's option of that name: zero for
// the default of a minute, and math.MaxInt64 for a node that waits forever.
func (n *Node) Describe(keepsAll bool, gapAfter time.Duration) {
	n.h.mu.Lock()
	defer n.h.mu.Unlock()
	n.described, n.keepsAll, n.gapAfter = true, keepsAll, gapAfter
}

// holding says that a node has had an event since a moment.
type holding struct {
	node  *Node
	since time.Duration
}

func (n *Node) hold(c *chain, seq uint64) {
	if n.keepsAll && c.bySeq[seq] != nil && !slices.ContainsFunc(c.copies[seq], func(held holding) bool { return held.node == n }) {
		c.copies[seq] = append(c.copies[seq], holding{n, n.h.now()})
	}
}

// judgeNeed reports a gap, which the reader has just had, if any of its events should not be in it.
func (r *Reader) judgeNeed(c *chain, gap span, reason messages.GapReason) {
	n, h := r.node, r.node.h
	if h.elapsed == nil || !n.described || reason != messages.GapUnavailable && (reason != messages.GapRetention || !n.keepsAll) {
		return
	}
	sofar, together := period{n.lifetime.from, h.now()}, map[*Node][]period{}
	unhurried := n.gapAfter == 0 && !h.unrecorded && !r.hasMoreToGet()
	for seq := r.firstRemembered(c, gap.first-1, gap.last); seq <= min(gap.last, max(c.possible, c.acknowledged)); seq++ {
		p := c.bySeq[seq]
		if p == nil || p.node == nil {
			continue
		}
		why := r.whyNeedless(reason, p.beganAt, outages(n.served(p, together), sofar))
		if why == "" && reason == messages.GapUnavailable && unhurried {
			why = "no later event was waiting for"
		}
		if why != "" {
			h.violate(NeedlessGap, "%s got a gap of %s (%s), but %s %s", r.name, c.label(gap.first, gap.last), reason, why, c.label(seq, seq))
			return
		}
	}
}

// served returns the periods in which n could have fetched p's event. Together caches History.together.
func (n *Node) served(p *Publish, together map[*Node][]period) (served []period) {
	holdings := p.chain.copies[p.seq]
	if p.node.keepsAll { // nobody can miss an event before its publisher has it
		holdings = append(slices.Clip(holdings), holding{p.node, 0})
	}
	for _, held := range holdings {
		periods, ok := together[held.node]
		if !ok {
			periods = n.h.together(n, held.node)
			together[held.node] = periods
		}
		for _, near := range periods {
			from, to := max(near.from, held.since), min(near.to, held.node.lifetime.to)
			if to-from > n.h.notice {
				served = append(served, period{from + n.h.notice, to})
			}
		}
	}
	return served
}

// whyNeedless returns the words to put before the event's name, or nothing if the outages excuse its gap.
func (r *Reader) whyNeedless(reason messages.GapReason, published time.Duration, outages []period) string {
	outages = slices.DeleteFunc(outages, func(o period) bool { return o.to < published })
	var longest time.Duration
	for _, o := range outages {
		longest = max(longest, o.to-o.from)
	}
	wait := cmp.Or(r.node.gapAfter, defaultGapAfter)
	switch {
	case len(outages) == 0:
		return "a holder was always within reach for"
	case reason == messages.GapRetention:
		return ""
	case r.node.keepsAll && outages[len(outages)-1].to < r.openedAt:
		return "since the reader opened, a holder was within reach for"
	case wait == always:
		return "its node waits forever for"
	case longest < wait:
		return fmt.Sprintf("its node waits %v, and no outage was longer than %v for", wait, longest.Round(time.Millisecond))
	}
	return ""
}

// hasMoreToGet reports whether the topic may have an event beyond all that the reader has had.
func (r *Reader) hasMoreToGet() bool {
	return slices.ContainsFunc(r.topic.chains, func(c *chain) bool {
		if t := r.tracks[c]; t != nil && len(t.had) > 0 {
			return t.had[len(t.had)-1].last < c.possible
		}
		return c.possible > 0
	})
}
