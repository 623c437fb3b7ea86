package delivery

import (
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
)

// handout is an event or a notice that was handed over and is not acknowledged. inbox.mu guards it.
//
// A source's handouts form a list in the log's order. One that is settled out of turn leaves its position to the
// handout before it, so the list holds only what is open, and a stored position never passes any of that.
// A work queue keeps its own account, so its jobs are in no list.
type handout struct {
	span
	serial     uint64
	settled    bool
	prev, next *handout
	// upTo is where the position moves once this and all before it are settled. Passed is the last seq of each publisher up to there.
	upTo   engine.Item
	passed map[identity.Engine]uint64

	tries work.Tries
	// recorded says that the store has tries for it, and again that it has been handed over before.
	recorded, again bool
	// doneElsewhere says that an earlier delivery of a queue's job was acknowledged while a worker had this one.
	doneElsewhere bool
	hold          hold
}

// ref names the handout's first event. It is zero for one that is in no log.
func (s span) ref() work.Ref {
	if run := s.item.Run; run != nil {
		return work.Ref{Publisher: run.Publisher(), Seq: s.seq(s.from)}
	} else if s.job != nil {
		return s.job.Ref
	}
	return work.Ref{}
}

// acks numbers an inbox's handouts, and passes their outcomes on to PubSub.
type acks struct {
	serial uint64
	// lastCursor is the last that was given something to store.
	lastCursor cursor
}

func (a *acks) track(s span) *handout {
	a.serial++
	h := &handout{span: s, serial: a.serial}
	if s.isEvents() { // only a later event's acknowledgement shows that a notice was seen
		h.upTo = s.logItem()
	}
	if src := s.source; src != nil && src.inbox.options.Queue == "" {
		h.prev, src.lastHandout = src.lastHandout, h
		if h.prev != nil {
			h.prev.next = h
		}
	}
	return h
}

func (a *acks) settle(h *handout) {
	src := h.source
	if src == nil || h.settled {
		return
	}
	h.settled = true
	if src.inbox.options.Queue != "" {
		if queue := src.queue(); queue != nil && h.job != nil {
			queue.Done(h.job)
			a.lastCursor = queue
		}
		return
	}
	if h.next != nil {
		h.next.prev = h.prev
	} else {
		src.lastHandout = h.prev
	}
	if h.prev != nil {
		h.prev.next = h.next
	}
	if !h.upTo.At.IsZero() && src.cursor != nil && src.inbox.options.Durable != "" {
		a.store(h)
	}
	h.prev, h.next, h.passed = nil, nil, nil
}

// store moves a durable reader's position past a handout that was the first open one, and otherwise has it acknowledged by itself.
func (a *acks) store(h *handout) {
	cursor, ledger, first := h.source.cursor.(engine.Cursor), h.source.ledger(), h.ref() // a durable reader has no other kind
	a.lastCursor = cursor
	if h.prev == nil {
		cursor.Ack(h.upTo)
	} else {
		h.prev.upTo = h.upTo
	}
	if ledger == nil {
		return
	}
	if h.recorded {
		ledger.SetTries(first, work.Tries{})
	}
	if h.prev == nil {
		for publisher, seq := range h.passed {
			ledger.Passed(publisher, seq)
		}
		return
	}
	h.prev.inherit(h.passed)
	if h.item.Run != nil {
		last := h.seq(h.to - 1)
		ledger.AckAhead(first.Publisher, seqs.Range{First: first.Seq, Last: last})
		h.prev.passed[first.Publisher] = max(h.prev.passed[first.Publisher], last)
	}
}

func (h *handout) inherit(passed map[identity.Engine]uint64) {
	if len(passed) > len(h.passed) {
		h.passed, passed = passed, h.passed
	}
	if h.passed == nil {
		h.passed = map[identity.Engine]uint64{}
	}
	for publisher, seq := range passed {
		h.passed[publisher] = max(h.passed[publisher], seq)
	}
}

// record has the store keep tries for a handout, until it is settled or given others.
func (a *acks) record(h *handout, tries work.Tries) {
	if queue := h.source.queue(); queue != nil {
		queue.Begin(h.ref(), tries)
		a.lastCursor = queue
	} else if ledger := h.source.ledger(); ledger != nil && h.item.Run != nil && (h.recorded || tries != work.Tries{}) {
		ledger.SetTries(h.ref(), tries)
		h.recorded, a.lastCursor = tries != work.Tries{}, h.source.cursor
	}
}
