package spacing

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

const (
	// A request is for margin times the present spacing, or for half the queue if that is more, up to maxStep times.
	// Runs that were signed after a request must be seen before the next can build on it.
	margin  = 1.25
	maxStep = 32
	// epoch is how long a publisher's least delay is remembered, at least. Clocks drift by well under leastQueue in two.
	epoch = 2000 * millisecond
)

// Meter works out what spacing one topic's runs call for. A run's delay is the time from its signing, by its publisher's
// clock, until it is taken. Whatever that has above the least seen lately was a wait, so the clocks need not agree.
type Meter struct {
	// least and leastBefore are each publisher's least delay in this epoch and the last.
	least, leastBefore map[identity.Engine]int64
	epochAt            int64
	// rate is a moving mean of one over the time between a publisher's runs. So the busiest count most, and only they can be slowed.
	rate float64
}

// Take notes a run that has entered the log from the link with queue. It returns the spacing to ask for, or 0.
func (m *Meter) Take(run *messages.Run, queue *Queue, load *Load, now int64) (spacing int64) {
	load.Add(len(run.Bytes()), now)
	apart := run.Time - run.Prev.Time
	if apart > 2*Max { // no spacing would change such a publisher
		return 0
	}
	standing := queue.add(m.waitOf(run, now), now)
	if rate := 1 / float64(apart); m.rate == 0 {
		m.rate = rate
	} else {
		m.rate += (rate - m.rate) / 4
	}
	present := int64(1 / m.rate)
	if standing <= present/2 || !load.busy() {
		return 0
	}
	return max(int64(margin*float64(present)), min(standing/2, maxStep*present))
}

func (m *Meter) waitOf(run *messages.Run, now int64) int64 {
	if age := now - m.epochAt; age >= 2*epoch {
		*m = Meter{least: map[identity.Engine]int64{}, epochAt: now}
	} else if age >= epoch {
		m.least, m.leastBefore, m.epochAt = map[identity.Engine]int64{}, m.least, now
	}
	publisher, delay := run.Publisher(), now-run.Time
	least, known := m.least[publisher]
	if !known || delay < least {
		least, m.least[publisher] = delay, delay
	}
	if before, known := m.leastBefore[publisher]; known {
		least = min(least, before)
	}
	return delay - least
}
