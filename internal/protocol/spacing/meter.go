package spacing

import (
	"math"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

const (
	// A round lasts at least roundTime and roundRuns. Only a delay that all its runs share is a queue; the rest is jitter.
	roundTime = 10 * millisecond
	roundRuns = 4
	// leastQueue is the shortest queue that is worth a request.
	leastQueue = millisecond
	// margin is asked for beyond what would just keep up, so that the queue drains.
	margin = 1.25
	// maxStep is how many times the present spacing one request can be, beside the margin.
	maxStep = 4
	// epoch is how long a publisher's least delay is remembered, at least. Clocks drift by well under leastQueue in two.
	epoch = 2000 * millisecond
)

// Meter watches how late one topic's runs are taken. A run's delay is the time from its signing, by its publisher's
// clock, until now. Whatever that has above the least seen lately was spent in queues, so the clocks need not agree.
type Meter struct {
	// least and leastBefore are each publisher's least delay in this epoch and the last.
	least, leastBefore map[identity.Engine]int64
	epochAt            int64

	round round
	// lastQueue is that of the round before, and grew says that it had grown then. One round's growth may be a single pause.
	lastQueue int64
	grew      bool
}

type round struct {
	beganAt int64
	runs    int
	queue   int64
	// rate sums one over the time between each run and its publisher's run before.
	rate float64
}

// Take notes a run that has entered the log, and returns the spacing to ask for, or 0.
func (m *Meter) Take(run *messages.Run, load *Load, now int64) (spacing int64) {
	load.Add(len(run.Bytes()), now)
	apart := run.Time - run.Prev.Time
	if apart > 2*Max { // no spacing would change such a publisher
		return 0
	}
	queue := m.queueOf(run, now)
	r := &m.round
	if r.beganAt == 0 {
		*r = round{beganAt: now, queue: math.MaxInt64}
	}
	r.runs, r.queue, r.rate = r.runs+1, min(r.queue, queue), r.rate+1/float64(apart)
	took := now - r.beganAt
	if r.runs < roundRuns || took < roundTime {
		return 0
	}
	// The harmonic mean is the spacing of the busiest publishers, which are those that a request can slow.
	present, growth := float64(r.runs)/r.rate, r.queue-m.lastQueue
	grows := r.queue > max(leastQueue, int64(present/4)) && growth >= 0
	overloaded := grows && m.grew && load.busy()
	m.lastQueue, m.grew, m.round = r.queue, grows, round{beganAt: now, queue: math.MaxInt64}
	if !overloaded {
		return 0
	}
	// The round's runs were signed in less time than it took to get through them.
	signedIn := max(took-growth, took/maxStep)
	return int64(margin * present * float64(took) / float64(signedIn))
}

func (m *Meter) queueOf(run *messages.Run, now int64) int64 {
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
