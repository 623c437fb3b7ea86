// Package pace decides how much a sender may have on its way: enough to fill the
// path, and so little more that whatever is sent next does not wait in a queue.
//
// It watches the one-way delay, as LEDBAT does. The receiver stamps its
// acknowledgements with a clock of its own, and whatever a delay has above the
// least seen lately was spent in a queue. So traffic in the other direction is not
// taken for a queue in this one, and the clocks need not agree.
//
// Times and durations are nanoseconds. It does no I/O, and is not safe for concurrent use.
package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	second = int64(time.Second)
	// growth is how many times larger the window gets in a round trip, while no queue stands.
	growth = 3
	// An epoch is at least epochTrips round trips.
	epochTrips = 20
	// maxFlights is how many sends are timed at once. Further ones share the last one's time.
	maxFlights = 4096
)

// Limits are what a Window aims at.
type Limits struct {
	// Queue is how long bytes may wait on the way. More rides out a busy receiver; less lets a small frame through sooner.
	Queue int64
	// Spare is what may be sent beyond that, so that a path which takes long over each send never idles.
	Spare int
	// Epoch is how long what was learnt of the path holds, at least. Shorter follows a change sooner, and drains the queue more often.
	Epoch int64
	// First is the window before anything is known of the path, and Most the largest.
	First, Most int
}

// Window is one sender's knowledge of its path.
type Window struct {
	limits      Limits
	size        int
	sent, acked uint64
	flights     []flight
	roundTrip   int64
	leastTrip   int64

	current, previous findings
	epochAt           int64

	// A round lasts until what is sent at its start is acknowledged.
	roundEnd   uint64
	roundQueue int64 // the shortest queue met in it
	// calmRounds counts the rounds since a queue last stood.
	calmRounds int
	// A queue of the sender's own would come to pass for the path's delay, so once in an epoch it is drained.
	mustDrain bool
	// drainTo, unless 0, is the window for this round.
	drainTo int
}

// flight is one send.
type flight struct {
	end uint64
	at  int64
	// load is the bytes that were on their way, its own included.
	load int
}

// findings are the extremes of one epoch.
type findings struct {
	delay int64 // the least, plus the difference of the clocks
	rate  int64 // the highest, in bytes a second
	need  int   // the largest window that was called for
}

var nothingFound = findings{delay: math.MaxInt64}

// calmEnough rounds without a standing queue mean that the path has more to give.
const calmEnough = 4

// NewWindow returns the window for a new path.
func NewWindow(limits Limits) *Window {
	return &Window{limits: limits, size: limits.First, current: nothingFound, previous: nothingFound, roundQueue: math.MaxInt64, calmRounds: calmEnough}
}

// SetSpare replaces that of the limits, for a sender whose sends change in size.
func (w *Window) SetSpare(bytes int) { w.limits.Spare = bytes }

// Open reports whether more may be sent.
func (w *Window) Open() bool { return w.sent-w.acked < uint64(cmp.Or(w.drainTo, w.size)) }

// Rate returns the bytes a second that the path has lately carried, or 0 while that is not known.
func (w *Window) Rate() int64 { return max(w.current.rate, w.previous.rate) }

// Carries returns the bytes that the path carries in a duration.
func (w *Window) Carries(duration int64) int {
	return int(min(float64(w.Rate())*float64(duration)/float64(second), float64(w.limits.Most)))
}

// RoundTrip returns how long acknowledgements have lately taken, or 0 before the first.
func (w *Window) RoundTrip() int64 { return w.roundTrip }

// LeastTrip returns the shortest time that an acknowledgement has ever taken, or 0 before the first.
func (w *Window) LeastTrip() int64 { return w.leastTrip }

// Sent records that bytes were sent at time now.
func (w *Window) Sent(bytes int, now int64) {
	w.sent += uint64(bytes)
	if len(w.flights) == maxFlights {
		w.flights[maxFlights-1].end = w.sent
		return
	}
	w.flights = append(w.flights, flight{w.sent, now, int(w.sent - w.acked)})
}

// Acked records that the first total bytes had arrived when the receiver's clock read clock.
// A total that makes no sense is ignored.
func (w *Window) Acked(total uint64, clock, now int64) {
	if total <= w.acked || total > w.sent {
		return
	}
	w.acked = total
	landed := 0
	for landed < len(w.flights) && w.flights[landed].end <= total {
		landed++
	}
	if landed > 0 {
		w.learn(w.flights[landed-1], clock, now)
		w.flights = w.flights[landed:]
	}
}

func (w *Window) learn(f flight, clock, now int64) {
	if w.epochAt == 0 {
		w.epochAt = now
	}
	if now-w.epochAt > max(w.limits.Epoch, epochTrips*w.roundTrip) {
		w.size = min(w.size, max(w.current.need, w.limits.First))
		w.current, w.previous, w.epochAt, w.mustDrain = nothingFound, w.current, now, true
	}
	trip := max(now-f.at, 1)
	if w.roundTrip == 0 {
		w.roundTrip, w.leastTrip = trip, trip
	}
	w.leastTrip = min(w.leastTrip, trip)
	w.roundTrip += (trip - w.roundTrip) / 4
	rate := float64(f.load) / float64(trip) // in bytes a nanosecond
	w.current.rate = max(w.current.rate, int64(rate*float64(second)))
	w.current.delay = min(w.current.delay, clock-f.at)
	queue := min(clock-f.at-min(w.current.delay, w.previous.delay), trip)
	w.roundQueue = min(w.roundQueue, queue)

	bare := trip - queue
	allowed := max(w.limits.Queue, bare/8)
	fitting := w.sizeOf(min(rate*float64(bare+allowed), growth*float64(f.load)))
	need := fitting
	if queue < allowed/2 && w.calmRounds >= calmEnough {
		need = w.sizeOf(growth * float64(f.load))
	}
	w.current.need = max(w.current.need, need)
	if queue <= allowed {
		w.size = max(w.size, need)
	}
	if f.end < w.roundEnd {
		return
	}

	standing, drained := w.roundQueue, w.drainTo != 0
	w.roundEnd, w.roundQueue, w.drainTo = w.sent+1, math.MaxInt64, 0
	switch {
	case drained:
	case standing < allowed/2:
		w.calmRounds = min(w.calmRounds+1, calmEnough)
	case w.mustDrain:
		w.calmRounds, w.mustDrain, w.drainTo = 0, false, 1+int(min(0.75*rate*float64(bare), float64(w.size)))
	case standing > allowed: // the path is full, so this is its rate, whatever it was before
		w.calmRounds, w.size = 0, fitting
		w.current.rate, w.previous.rate = int64(rate*float64(second)), 0
	default:
		w.calmRounds = 0
	}
}

func (w *Window) sizeOf(bytes float64) int {
	return int(min(bytes+float64(w.limits.Spare), float64(w.limits.Most)))
}
