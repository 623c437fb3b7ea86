package delivery

import "github.com/hearsay/hearsay/messages"

// queue is what an inbox has taken from its sources and not handed over.
type queue struct {
	// lost are the notices that come before all of spans.
	lost, spans []span
	// events and bytes are what spans holds. Only a bounded inbox counts them.
	events, bytes int
}

func (q *queue) push(s span) { q.spans = append(q.spans, s) }

func (q *queue) front() *span {
	switch {
	case len(q.lost) > 0:
		return &q.lost[0]
	case len(q.spans) > 0:
		return &q.spans[0]
	}
	return nil
}

// pop removes the notice at the front, or n of the events there.
func (q *queue) pop(n int) span {
	if len(q.lost) > 0 {
		return shift(&q.lost, 0)
	}
	taken := shift(&q.spans, n)
	if q.events > 0 {
		q.events, q.bytes = q.events-n, q.bytes-taken.bytes()
	}
	return taken
}

func shift(list *[]span, n int) span {
	first := &(*list)[0]
	taken := first.cut(first.from, first.from+n)
	first.from += n
	if first.from == first.to {
		*first, *list = span{}, (*list)[1:]
	}
	return taken
}

// appendNotice adds a notice to list. A gap joins one among the notices that end
// the list where it can, so that a reader that never comes costs a bounded
// amount. When they are many, gaps keep their exact count and lose their range.
func appendNotice(list []span, notice span) []span {
	const many = 64
	gap, alike, trailing := notice.item.Gap, -1, 0
	for i := len(list) - 1; gap != nil && i >= 0 && !list[i].isEvents(); i-- {
		trailing++
		other := list[i].item.Gap
		if other == nil || list[i].topic != notice.topic || other.Reason != gap.Reason {
			continue
		}
		if other.Publisher == gap.Publisher && (gap.Publisher.IsZero() || other.Last+1 == gap.First) {
			return mergeGap(list, i, notice, messages.Gap{Publisher: gap.Publisher, First: other.First, Last: gap.Last})
		}
		alike = max(alike, i)
	}
	if alike >= 0 && trailing >= many {
		return mergeGap(list, alike, notice, messages.Gap{})
	}
	return append(list, notice)
}

// mergeGap moves list[i] to the end, as one gap with notice. That keeps positions in order.
func mergeGap(list []span, i int, notice span, merged messages.Gap) []span {
	merged.Count, merged.Reason = list[i].item.Gap.Count+notice.item.Gap.Count, notice.item.Gap.Reason
	notice.item.Gap = &merged
	return append(append(list[:i], list[i+1:]...), notice)
}
