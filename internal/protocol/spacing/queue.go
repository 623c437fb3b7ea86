package spacing

const (
	// A round lasts at least roundTime and roundRuns.
	roundTime = 10 * millisecond
	roundRuns = 4
	// leastQueue is the shortest mean wait that counts as a queue.
	leastQueue = 3 * millisecond / 2
	// A queue stands once it has lasted for standingRounds without draining. One pause of the reader makes a shorter one.
	standingRounds = 3
)

// Queue watches how long the runs that come over one link have waited, on all topics.
type Queue struct {
	// These are of the round under way.
	beganAt, waited int64
	runs            int64
	// mean is the wait in the last round, and rounds counts those in a row in which a queue did not drain.
	mean   int64
	rounds int
}

// add takes one run's wait, and returns the standing queue, or 0.
func (q *Queue) add(wait, now int64) (standing int64) {
	q.waited, q.runs = q.waited+wait, q.runs+1
	if q.runs >= roundRuns && now-q.beganAt >= roundTime {
		mean, rounds := q.waited/q.runs, 0
		if mean > leastQueue && mean > q.mean-q.mean/8 {
			rounds = q.rounds + 1
		}
		*q = Queue{beganAt: now, mean: mean, rounds: rounds}
	}
	if q.rounds < standingRounds {
		return 0
	}
	return q.mean
}
