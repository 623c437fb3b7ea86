package delivery

import (
	"time"

	"github.com/hearsay/hearsay/internal/format/work"
)

// recheck is the longest between two looks for another worker, on behalf of jobs that only this one has been there to do.
const recheck = 250 * time.Millisecond

// life is what is known of a worker from what it says.
type life struct {
	// silent says that a job's wait ran out, and the worker has given no sign since. It is handed nothing.
	silent bool
	// asking counts the calls of Next that wait. They are no sign if relayed: a stream asks whether or not its client lives.
	asking  int
	relayed bool
	// sideBySide says that it has spoken of a job while it held an earlier one.
	sideBySide bool
	// heardAt is when it last spoke, and progressAt when it last gave its waiting jobs a reason to wait on.
	heardAt, progressAt time.Time
}

func (w *worker) setSilent(silent bool) {
	if w.life.silent == silent {
		return
	}
	w.life.silent = silent
	if silent {
		w.inbox.env.Log.Warn("a worker was silent for its wait, and gets no more jobs until it acknowledges or refuses one, or says that it is working",
			"name", w.inbox.options.Name, "wait", w.ackWait)
	}
	w.inbox.noteWorkers()
}

// heard takes a word about a job that the worker was given in that turn: that it has finished, or else is still working.
func (w *worker) heard(h *handout, turn uint64, finished bool) {
	if w.ackWait == 0 {
		return
	}
	w.setSilent(false)
	now, next := time.Now(), w.held.Front()
	if w.holds(h, turn) {
		h.hold.since, h.hold.begun, h.hold.touched = now, true, true
		// It has begun all those that it went past.
		for e := h.hold.place.Prev(); e != nil && !e.Value.(*handout).hold.begun; e = e.Prev() {
			e.Value.(*handout).hold.begin(now)
		}
		if h.hold.place != next {
			w.life.sideBySide = true
		} else if finished {
			next = next.Next()
		}
	}
	if next != nil {
		// One that does a job at a time has only now come to the next, or is still at one that was taken back.
		if hold := &next.Value.(*handout).hold; !hold.begun || !hold.touched && !w.life.sideBySide {
			hold.begin(now)
		}
	}
	w.life.heardAt = now
	if finished || !w.life.sideBySide {
		w.life.progressAt = now
	}
}

func (h *hold) begin(now time.Time) { h.begun, h.since = true, now }

// overdue returns the jobs whose wait has run out, and sets the alarm for the rest.
func (w *worker) overdue(now time.Time) (jobs []*handout) {
	for _, h := range w.all() {
		since := h.hold.since
		if !h.hold.begun && w.life.progressAt.After(since) {
			since = w.life.progressAt
		}
		if due := since.Add(w.ackWait); now.Before(due) {
			w.inbox.alarm.set(due)
		} else {
			jobs = append(jobs, h)
		}
	}
	return jobs
}

// takeBack takes the jobs on which the worker has been silent for its wait. Those that it had begun have failed. That is proven to be
// the job's doing if the worker went on speaking of others, or if the job was a suspect already and had the worker to itself.
func (w *worker) takeBack(now time.Time) {
	in, overdue := w.inbox, w.overdue(now)
	if len(overdue) == 0 {
		return
	}
	speaks := now.Sub(w.life.heardAt) < w.ackWait/2
	w.setSilent(w.life.silent || !speaks && w.life.asking == 0)
	// The worker may yet come to the others, so they stay unless there is somebody to hand them to.
	wanted := !speaks && w.life.asking > 0 || in.othersWork(w)
	for _, h := range overdue {
		switch {
		case h.hold.begun:
			failure := work.Tries{Proven: speaks || w.trial.alone, Reason: "its worker was silent for " + w.ackWait.String()}
			if !speaks && in.options.MaxAttempts > 0 {
				failure.Alone = work.OnWorker
			}
			w.drop(h)
			in.retries.fail(h, failure)
		case wanted:
			w.drop(h)
			in.retries.giveBack(h)
		default:
			in.alarm.set(now.Add(min(w.ackWait, recheck)))
		}
	}
}
