package readers

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// missedList is what retention took from under a reader, merged by publisher.
type missedList struct {
	gaps  []messages.Gap
	last  map[identity.Engine]int // index of each publisher's latest gap
	count uint64
}

func gapOf(publisher identity.Engine, first, last uint64, reason messages.GapReason) messages.Gap {
	return messages.Gap{Publisher: publisher, First: first, Last: last, Count: last + 1 - first, Reason: reason}
}

func (m *missedList) add(gap messages.Gap) {
	if gap.Count == 0 {
		return
	}
	m.count += gap.Count
	i, ok := m.last[gap.Publisher]
	follows := ok && (gap.Publisher.IsZero() || m.gaps[i].Last+1 == gap.First && m.gaps[i].Reason == gap.Reason)
	if !follows && len(m.gaps) >= messages.MaxPublishers { // past the bound, only the number is kept
		gap = messages.Gap{Count: gap.Count, Reason: gap.Reason}
		i, follows = m.last[gap.Publisher]
	}
	if follows {
		m.gaps[i].Last = gap.Last
		m.gaps[i].Count += gap.Count
		return
	}
	if m.last == nil {
		m.last = map[identity.Engine]int{}
	}
	m.last[gap.Publisher], m.gaps = len(m.gaps), append(m.gaps, gap)
}

func (m *missedList) take() []messages.Gap {
	gaps := m.gaps
	*m = missedList{}
	return gaps
}

// remove takes out what the reader turns out to have had: a publisher's events up
// to done.Last or, with no publisher, done.Count of the nameless.
func (m *missedList) remove(done messages.Gap) {
	if _, ok := m.last[done.Publisher]; !ok {
		return
	}
	for _, gap := range m.take() {
		switch {
		case gap.Publisher != done.Publisher:
		case gap.Publisher.IsZero():
			gap.Count -= min(gap.Count, done.Count)
		default:
			gap = gapOf(gap.Publisher, min(max(gap.First, done.Last+1), gap.Last+1), gap.Last, gap.Reason)
		}
		m.add(gap)
	}
}

func (m *missedList) clone() (other missedList) {
	for _, gap := range m.gaps {
		other.add(gap)
	}
	return other
}
