package delivery

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/process/limits"
)

// retries is an inbox's handouts that no worker has: they wait for one, for their delay, or for the dead-letter topic. inbox.mu guards it.
type retries struct {
	inbox *inbox
	// due and suspects are in the order of the log. Delayed are in the order that they come due.
	due, suspects, delayed []*handout
	delayedBytes           int
	// onNode is the suspect of the degree OnNode that a worker has.
	onNode *handout
	// shareAt is when the suspects of a queue next go back to all its nodes.
	shareAt     time.Time
	deadLetters deadLetters
	redelivered uint64
}

func (r *retries) len() int {
	return len(r.due) + len(r.suspects) + len(r.delayed) + len(r.deadLetters.waiting)
}

// fail counts a failed delivery, of which failure says how it went, and decides what comes next.
func (r *retries) fail(h *handout, failure work.Tries) {
	failure.Failed = min(h.tries.Failed+1, math.MaxInt32-1)
	h.tries = failure
	h.source.topic.Failed.Add(1)
	r.giveBack(h)
}

// giveBack takes a handout from its worker. A queue's job goes back to all the nodes, unless it has had its attempts.
func (r *retries) giveBack(h *handout) {
	if h.doneElsewhere {
		r.inbox.acks.settle(h)
		return
	}
	h.again = true
	if h.isEvents() {
		if queue := h.source.queue(); queue != nil && !r.exhausted(h) {
			queue.Return(h.ref(), h.tries)
			r.inbox.acks.lastCursor = queue
			return
		}
		r.inbox.acks.record(h, h.tries)
	}
	r.add(h)
}

func (r *retries) exhausted(h *handout) bool {
	most := r.inbox.options.MaxAttempts
	return most > 0 && h.tries.Proven && int(h.tries.Failed) >= most
}

func (r *retries) add(h *handout) {
	switch at := time.Unix(0, h.tries.NotBefore); {
	case r.exhausted(h):
		r.deadLetters.add(h)
	case time.Until(at) > 0:
		r.delayed, r.delayedBytes = insertInOrder(r.delayed, h, func(h *handout) int64 { return h.tries.NotBefore }), r.delayedBytes+h.bytes()
		r.inbox.alarm.set(at)
	case h.tries.Alone != work.WithOthers && r.inbox.options.MaxAttempts > 0:
		if len(r.suspects) == 0 && h.job != nil {
			r.shareAt = time.Now().Add(keepSuspects)
			r.inbox.alarm.set(r.shareAt)
		}
		r.suspects = insertInOrder(r.suspects, h, serialOf)
	default:
		h.tries.Alone = work.WithOthers
		r.due = insertInOrder(r.due, h, serialOf)
	}
	r.inbox.wakeReaders()
}

func serialOf(h *handout) uint64 { return h.serial }

func insertInOrder[K cmp.Ordered](list []*handout, h *handout, by func(*handout) K) []*handout {
	i := sort.Search(len(list), func(i int) bool { return by(list[i]) > by(h) })
	return slices.Insert(list, i, h)
}

// admitDue ends the delays that are over.
func (r *retries) admitDue(now time.Time) {
	for len(r.delayed) > 0 {
		h := r.delayed[0]
		if h.tries.NotBefore > now.UnixNano() {
			r.inbox.alarm.set(time.Unix(0, h.tries.NotBefore))
			return
		}
		r.delayed[0], r.delayed, r.delayedBytes, h.tries.NotBefore = nil, r.delayed[1:], r.delayedBytes-h.bytes(), 0
		r.add(h)
	}
}

// remove takes out the handouts that have been acknowledged late, and returns them. The dead letters skip those that are settled.
func (r *retries) remove(is func(*handout) bool) (found []*handout) {
	note := func(h *handout) bool {
		if is(h) {
			found = append(found, h)
		}
		return is(h)
	}
	r.delayed = slices.DeleteFunc(r.delayed, note)
	for _, h := range found {
		r.delayedBytes -= h.bytes()
	}
	r.due, r.suspects = slices.DeleteFunc(r.due, note), slices.DeleteFunc(r.suspects, note)
	for _, h := range r.deadLetters.waiting {
		note(h)
	}
	r.inbox.wakeReaders()
	return found
}

// onDrop is for when a worker no longer has a handout.
func (r *retries) onDrop(h *handout) {
	if r.onNode == h {
		r.onNode = nil
		r.inbox.wakeReaders()
	}
}

// next takes out a worker's next handout, if it has one here.
func (r *retries) next(w *worker) (h *handout) {
	switch i := r.suspectFor(w); {
	case i >= 0:
		h = r.suspects[i]
		r.suspects = slices.Delete(r.suspects, i, i+1)
		if h.tries.Alone == work.OnNode {
			r.onNode = h
		}
		if r.attemptsLeft(h) <= 0 {
			for _, s := range r.inbox.allReaders() {
				s.worker.trial.paused = false
			}
			r.inbox.wakeReaders()
		}
	case len(r.due) > 0:
		h = r.due[0]
		r.due[0], r.due = nil, r.due[1:]
	default:
		return nil
	}
	if h.again {
		r.redelivered++
	}
	return h
}

// isFull reports whether so many jobs wait that the inbox must take no new ones.
func (r *retries) isFull() bool {
	full := r.len() >= work.MaxTries || int64(r.delayedBytes+r.deadLetters.bytes) >= r.inbox.env.Memory.Stalled()
	if full {
		r.inbox.env.Limits.Note(limits.Acks, fmt.Sprintf("%q takes no new events, since too many that failed are waiting; refuse fewer, shorten their delay, or raise the memory budget", r.inbox.options.Name))
	}
	return full
}

// divert takes the event that starts the inbox if it has had a delivery before, and reports whether it did.
func (r *retries) divert() bool {
	in := r.inbox
	front := in.queue.front()
	if front.item.Run == nil || front.job == nil && len(front.source.tries) == 0 {
		return false
	}
	tries := front.source.tries[front.ref()]
	if front.job != nil {
		tries = front.job.Tries
	}
	if (tries == work.Tries{}) || front.expired() {
		return false
	}
	h := in.acks.track(in.pop())
	h.tries, h.recorded, h.again = tries, true, h.job != nil
	delete(h.source.tries, h.ref())
	r.add(h)
	return true
}

// begin stores, before a worker has a job, that it failed: the job may kill the node, and must not do so for ever.
// It reports whether the caller must wait for the store.
func (r *retries) begin(h *handout) bool {
	if o := &r.inbox.options; o.MaxAttempts == 0 || o.Durable == "" || h.item.Run == nil {
		return false
	}
	r.inbox.acks.record(h, work.Tries{Failed: h.tries.Failed + 1, Proven: h.tries.Alone == work.OnNode && h.hold.worker.trial.alone, Reason: "its node stopped", Alone: work.OnNode})
	return true
}
