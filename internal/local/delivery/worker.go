package delivery

import (
	"cmp"
	"container/list"
	"errors"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/local/shared"
)

// ErrTakenBack means that a worker was silent for too long, and no longer has the job.
var ErrTakenBack = errors.New("the job was taken back, since its worker was silent for too long; say more often that it is still working, or allow a longer wait")

const (
	// maxUnconfirmed is how many notices a reader can give back to its group.
	maxUnconfirmed = 1024
	// longestRest is how many of its waits a worker that stays silent goes without a job, while others work.
	longestRest = 64
)

// hold is a worker's possession of a handout.
type hold struct {
	worker *worker
	place  *list.Element
	// turn counts all that the worker has been handed, and delivery its events.
	turn, delivery uint64
	// heardAt is when it was handed over or, if touched, when the worker last said that it is working on it.
	heardAt time.Time
	touched bool
}

// worker is what one reader of a group, a queue or a durable position has yet to acknowledge. inbox.mu guards it.
type worker struct {
	inbox   *inbox
	wake    chan struct{}
	window  int // the most events that it may hold
	ackWait time.Duration

	held              list.List // of *handout, the oldest first
	heldBytes         int
	turns, deliveries uint64
	notice            *handout   // the last one handed over
	unconfirmed       []*handout // the notices before it that no later event's acknowledgement has confirmed
	// progressAt is when it last dealt with its oldest job. Those behind that one may only be waiting their turn.
	progressAt time.Time
	// rest, unless 0, says that it has been silent since a job was taken back. It is tried again at restUntil.
	rest      time.Duration
	restUntil time.Time
}

func (w *worker) oldest() *handout {
	if first := w.held.Front(); first != nil {
		return first.Value.(*handout)
	}
	return nil
}

func (w *worker) all() (held []*handout) {
	for e := w.held.Front(); e != nil; e = e.Next() {
		held = append(held, e.Value.(*handout))
	}
	return held
}

// isFull reports whether it holds all that it may, which in bytes is its share and one event more.
func (w *worker) isFull() bool {
	return w.held.Len() >= w.window || int64(w.heldBytes) >= w.inbox.env.Memory.Stalled() || w.held.Len() == 1 && w.oldest().tries.Alone != work.WithOthers
}

// hasRoom reports whether it may be handed more. A silent one gets a job now and then, unless there is nobody else.
func (w *worker) hasRoom() bool {
	return !w.isFull() && (w.rest == 0 || w.held.Len() == 0 && !time.Now().Before(w.restUntil) || !w.inbox.othersWork(w))
}

func (w *worker) take(h *handout) {
	w.turns++
	h.hold = hold{turn: w.turns}
	if !h.isEvents() {
		return
	}
	w.deliveries++
	h.hold.worker, h.hold.place, h.hold.delivery = w, w.held.PushBack(h), w.deliveries
	w.heldBytes += h.bytes()
	if w.ackWait > 0 {
		h.hold.heardAt = time.Now()
		w.inbox.alarm.set(h.hold.heardAt.Add(w.ackWait))
	}
}

func (w *worker) drop(h *handout) {
	if w.isFull() || w.held.Len() == 1 {
		shared.Wake(w.wake)
	}
	w.held.Remove(h.hold.place)
	w.heldBytes -= h.bytes()
	h.hold.worker, h.hold.place = nil, nil
	w.inbox.retries.onDrop(h)
}

// heard takes a word from the worker about a job that it was given in that turn, and reports whether it still has it.
func (w *worker) heard(h *handout, turn uint64) bool {
	if w.rest != 0 {
		w.rest = 0
		w.inbox.noteWorkers()
	}
	if w.ackWait > 0 && h == w.oldest() {
		w.progressAt = time.Now()
	}
	return h.hold.worker == w && h.hold.turn == turn
}

// ack also counts for a job that has been taken back.
func (w *worker) ack(h *handout, turn uint64) {
	in := w.inbox
	w.heard(h, turn)
	if h.settled {
		return
	}
	if h.hold.worker != nil {
		h.hold.worker.drop(h)
	} else {
		in.retries.remove(h)
	}
	in.acks.settle(h)
	w.unconfirmed = slices.DeleteFunc(w.unconfirmed, func(notice *handout) bool { return notice.hold.turn < turn })
}

func (w *worker) refuse(h *handout, turn uint64, delay time.Duration, reason string) {
	held := w.heard(h, turn)
	if held {
		w.drop(h)
		w.inbox.retries.fail(h, work.Tries{Proven: true, Reason: cmp.Or(work.CleanReason(reason), "refused"), NotBefore: time.Now().Add(delay).UnixNano()})
	}
}

func (w *worker) working(h *handout, turn uint64) error {
	held := w.heard(h, turn)
	if !held {
		return ErrTakenBack
	}
	h.hold.heardAt, h.hold.touched = time.Now(), true
	return nil
}

// takeBack takes the jobs on which the worker has been silent for its wait. Only the oldest and those
// that it said it was working on have failed; the others may never have been begun.
func (w *worker) takeBack(now time.Time) {
	in, oldest, wasSilent := w.inbox, w.oldest(), w.rest != 0
	took := false
	for _, h := range w.all() {
		due := h.hold.heardAt.Add(w.ackWait)
		if !h.hold.touched && w.progressAt.After(h.hold.heardAt) {
			due = w.progressAt.Add(w.ackWait)
		}
		if now.Before(due) {
			in.alarm.set(due)
			continue
		}
		w.drop(h)
		took = true
		if h == oldest || h.hold.touched {
			in.retries.fail(h, work.Tries{Proven: !wasSilent || !in.othersWork(w), Reason: "its worker was silent for " + w.ackWait.String()})
		} else {
			in.retries.giveBack(h)
		}
	}
	if took {
		w.rest = min(max(2*w.rest, w.ackWait), longestRest*w.ackWait)
		w.restUntil = now.Add(w.rest)
		in.noteWorkers()
	}
	if w.rest != 0 && now.Before(w.restUntil) {
		in.alarm.set(w.restUntil)
	}
}

// settleNotice stops the last notice from holding back the stored position. The
// reader may only have buffered it, so it still goes back to the group if the
// reader closes before it acknowledges a later event.
func (w *worker) settleNotice() {
	if w.notice == nil {
		return
	}
	w.inbox.acks.settle(w.notice)
	w.unconfirmed, w.notice = append(w.unconfirmed[max(len(w.unconfirmed)+1-maxUnconfirmed, 0):], w.notice), nil
}

// release gives back what a closing reader has not acknowledged. Any of its jobs may have killed it, and the oldest most likely
// did. So that one has failed, but is proven to have only if it was the only one. Where attempts are limited, each next runs alone.
func (w *worker) release() {
	in, held := w.inbox, w.all()
	if w.notice != nil {
		w.unconfirmed, w.notice = append(w.unconfirmed, w.notice), nil
	}
	for _, notice := range w.unconfirmed {
		in.retries.giveBack(notice)
	}
	w.unconfirmed = nil
	alone := work.WithOthers
	if in.options.MaxAttempts > 0 {
		alone = work.OnWorker
	}
	for i, h := range held {
		w.drop(h)
		if i == 0 {
			in.retries.fail(h, work.Tries{Proven: len(held) == 1 && !in.env.Closing.Load(), Reason: "its worker ended", Alone: alone})
		} else {
			h.tries.Alone = max(h.tries.Alone, alone)
			in.retries.giveBack(h)
		}
	}
}

// othersWork reports whether a worker other than w responds, on this node or, in a queue, on any.
func (in *inbox) othersWork(w *worker) bool {
	if slices.ContainsFunc(in.allReaders(), func(s *Subscription) bool { return &s.worker != w && s.worker.rest == 0 }) {
		return true
	}
	for _, src := range in.sources {
		if queue := src.queue(); queue != nil && queue.OthersWork() {
			return true
		}
	}
	return false
}

// noteWorkers is for when one has gone silent, come back, joined or left.
func (in *inbox) noteWorkers() {
	if in.options.Queue != "" {
		working := slices.ContainsFunc(in.allReaders(), func(s *Subscription) bool { return s.worker.rest == 0 })
		for _, src := range in.sources {
			if queue := src.queue(); queue != nil {
				queue.SetWorking(working)
			}
		}
	}
	in.wakeReaders()
}
