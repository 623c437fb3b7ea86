package check

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Work is one durable reader, group or queue on one topic, through all its workers and their restarts.
//
// While it has an open worker, an event is [Missing] until it is acknowledged, dead-lettered or
// in a gap. It is a [Duplicate] if it comes to a node that had stored its acknowledgement before
// the worker opened. Until [Work.Disturb], it is also one if it is acknowledged twice, and it is
// [OutOfOrder] if a later event of its publisher and key was handed out before it was acknowledged.
type Work struct {
	h *History
	// account is in no list of readers. What it has had is what is finished.
	account      *Reader
	open         int
	disturbed    bool
	acknowledged jobSet
	stored       map[*Node]jobSet
	// latest is the highest seq of each key that has been handed out.
	latest map[sequence]uint64
}

// sequence is the events that must be done in order.
type sequence struct {
	chain *chain
	key   string
}

type jobSet map[*chain]spans

func (s jobSet) has(c *chain, seq uint64) bool { return s[c].overlaps(span{seq, seq}) }

func (s jobSet) add(c *chain, events span) {
	seqs := s[c]
	seqs.add(events)
	s[c] = seqs
}

func (s jobSet) addAll(other jobSet) {
	for c, seqs := range other {
		for _, events := range seqs {
			s.add(c, events)
		}
	}
}

// Work records a durable reader, group or queue, which violations call by that name.
// Call it once, after its first subscribe call has returned.
func (h *History) Work(name, topic string, start Start) *Work {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.prepare()
	h.clock++
	account := &Reader{
		node: &Node{h: h}, topic: h.topic(topic), name: fmt.Sprintf("%s on %q", name, topic),
		start: start, opened: h.clock, tracks: map[*chain]*track{},
	}
	return &Work{h: h, account: account, acknowledged: jobSet{}, stored: map[*Node]jobSet{}, latest: map[sequence]uint64{}}
}

// Disturb says that from now on an event may be done twice, or out of its key's order.
// Call it before a fault begins, and when an event has been taken back from a silent worker.
func (w *Work) Disturb() {
	w.h.mu.Lock()
	defer w.h.mu.Unlock()
	w.disturbed, w.latest = true, nil
}

// DeadLetter records that an event was seen on the dead-letter topic.
func (w *Work) DeadLetter(publisher identity.Engine, seq uint64) {
	w.h.mu.Lock()
	defer w.h.mu.Unlock()
	if seq > 0 {
		w.account.track(w.h.chain(w.account.topic, publisher)).had.add(span{seq, seq})
	}
}

// Worker is one subscription of a [Work].
type Worker struct {
	work *Work
	node *Node
	// before is what its node had stored when it opened, and acknowledged what it has added.
	before, acknowledged jobSet
	closed               bool
}

// Worker records a subscription on that node. Call it before the subscription is read.
func (w *Work) Worker(n *Node) *Worker {
	w.h.mu.Lock()
	defer w.h.mu.Unlock()
	if w.open == 0 {
		w.h.works = append(w.h.works, w)
	}
	w.open++
	worker := &Worker{work: w, node: n, before: jobSet{}, acknowledged: jobSet{}}
	worker.before.addAll(w.stored[n])
	return worker
}

// Deliver records that the worker was handed an event. Give its key only where
// order is promised, which is in a queue. Call it before the worker acts on the event.
func (r *Worker) Deliver(publisher identity.Engine, seq uint64, id [32]byte, payload []byte, key string) {
	w, h, hash := r.work, r.work.h, sha256.Sum256(payload)
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.chain(w.account.topic, publisher)
	if !w.account.authenticate(c, seq, id, hash, payload) {
		return
	}
	h.totals.Delivered++
	t := w.account.track(c)
	t.dueFrom(seq)
	t.handedOut = max(t.handedOut, seq)
	if r.before.has(c, seq) {
		h.violate(Duplicate, "%s got %s again at %s, which had stored its acknowledgement", w.account.name, c.label(seq, seq), r.node.name)
	}
	if s := (sequence{c, key}); key != "" && !w.disturbed {
		w.latest[s] = max(w.latest[s], seq)
	}
}

// Ack records that the worker acknowledged a delivery, with the same key. Call it once for
// each, and before a delivery that the acknowledgement allowed can be recorded.
func (r *Worker) Ack(publisher identity.Engine, seq uint64, key string) {
	w, h := r.work, r.work.h
	h.mu.Lock()
	defer h.mu.Unlock()
	if seq == 0 {
		return
	}
	c := h.chain(w.account.topic, publisher)
	switch later := w.latest[sequence{c, key}]; {
	case w.disturbed:
	case w.acknowledged.has(c, seq):
		h.violate(Duplicate, "%s did %s a second time at %s, with no fault", w.account.name, c.label(seq, seq), r.node.name)
	case later > seq:
		h.violate(OutOfOrder, "%s handed out %s before %s of the same key %q was done", w.account.name, c.label(later, later), c.label(seq, seq), key)
	}
	event := span{seq, seq}
	w.acknowledged.add(c, event)
	r.acknowledged.add(c, event)
	w.account.track(c).had.add(event)
}

// Told records a gap. Gaps may overlap, since each node reports its own, and again after a restart.
func (r *Worker) Told(gap messages.Gap) {
	account, h := r.work.account, r.work.h
	h.mu.Lock()
	defer h.mu.Unlock()
	if gap.Publisher.IsZero() && gap.First == 0 && gap.Last == 0 {
		account.credit += gap.Count
		h.totals.Gapped += gap.Count
		return
	}
	c, events := h.chain(account.topic, gap.Publisher), span{gap.First, gap.Last}
	if account.possibleGap(c, events, gap.Count) {
		account.track(c).had.add(events)
		h.totals.Gapped += gap.Count
	}
}

// Close records that the worker has ended. Stored says that its acknowledgements are
// known to be on disk, as after a clean stop. Only the first call counts.
func (r *Worker) Close(stored bool) {
	w, h := r.work, r.work.h
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.closed {
		return
	}
	r.closed = true
	if stored {
		if w.stored[r.node] == nil {
			w.stored[r.node] = jobSet{}
		}
		w.stored[r.node].addAll(r.acknowledged)
	}
	w.open--
	if w.open == 0 {
		h.works = slices.DeleteFunc(h.works, func(other *Work) bool { return other == w })
	}
}
