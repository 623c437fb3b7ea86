package check

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Start says which events are due to a reader.
type Start int

const (
	// FromNow is due those whose publish began after the reader was recorded. It may
	// get earlier ones too, and is then due the rest of that publisher's.
	FromNow Start = iota
	// FromStart is due them all.
	FromStart
)

// Reader is one subscription's view of one topic.
type Reader struct {
	node   *Node
	topic  *topic
	name   string // as violations give it
	given  string // by SetName
	number int
	start  Start
	opened uint64
	// openedAt stays the same for a reader that resumes, which may yet read what its node decided meanwhile.
	openedAt time.Duration
	tracks   map[*chain]*track
	// passed is the vector clock of the causal past of what was delivered, by chain index.
	passed []uint64
	walked map[*past]int // how much of each node's past is behind the reader

	delivered, gapped uint64
	// credit is what gaps without names hold beyond the holes that they have explained.
	credit      uint64
	overcounted bool
}

// track is what a reader has had of one publisher.
type track struct {
	had   spans  // delivered, or in a gap
	gaps  spans  // the latest gaps, to tell a false gap from a duplicate
	due   uint64 // the first seq that is due, or 0 while none is known to be
	by    ref    // the delivery that last raised Reader.passed
	holes []hole
	// handedOut is the highest seq that a Work has given to a worker, which is due even if its publish was not recorded.
	handedOut uint64
}

// hole is a reported Hole, which becomes OutOfOrder if the event turns up after all.
type hole struct {
	span
	by        ref
	violation int
}

// Reader records a subscription. Call it after the subscribe call has returned.
func (n *Node) Reader(topic string, start Start) *Reader {
	h := n.h
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	return n.open(&Reader{topic: h.topic(topic), start: start, opened: h.clock, openedAt: h.now(), walked: map[*past]int{}})
}

func (n *Node) open(r *Reader) *Reader {
	n.readers++
	r.node, r.number, r.tracks = n, n.readers, map[*chain]*track{}
	r.rename(r.given)
	n.h.readers = append(n.h.readers, r)
	return r
}

// SetName has violations call the reader, and those that resume it, by a name in
// place of "reader" and a number. An empty name stands for the number.
func (r *Reader) SetName(name string) {
	r.node.h.mu.Lock()
	defer r.node.h.mu.Unlock()
	r.rename(name)
}

func (r *Reader) rename(given string) {
	r.given = given
	r.name = fmt.Sprintf("%s of %s on %q", cmp.Or(given, fmt.Sprint("reader ", r.number)), r.node.name, r.topic.name)
}

// Resume returns a new, open reader that goes on from where r is now. It leaves r
// as it is, open or closed, so a closed copy can stand for a saved position.
func (r *Reader) Resume() *Reader {
	r.node.h.mu.Lock()
	defer r.node.h.mu.Unlock()
	next := r.node.open(new(*r))
	next.passed, next.walked = slices.Clone(r.passed), maps.Clone(r.walked)
	for c, t := range r.tracks {
		u := *t
		u.had, u.gaps, u.holes = slices.Clone(t.had), slices.Clone(t.gaps), slices.Clone(t.holes)
		next.tracks[c] = &u
	}
	return next
}

// Close records that the reader has ended, so that nothing more is due to it.
func (r *Reader) Close() {
	h := r.node.h
	h.mu.Lock()
	defer h.mu.Unlock()
	h.readers = slices.DeleteFunc(h.readers, func(other *Reader) bool { return other == r })
}

// Counts returns how many events the reader was delivered, and how many its gaps held.
func (r *Reader) Counts() (delivered, gapped uint64) {
	r.node.h.mu.Lock()
	defer r.node.h.mu.Unlock()
	return r.delivered, r.gapped
}

func (r *Reader) track(c *chain) *track {
	t := r.tracks[c]
	if t == nil {
		t = &track{}
		r.tracks[c] = t
		if r.start == FromStart {
			t.due = 1
		}
	}
	return t
}

func (t *track) dueFrom(seq uint64) {
	if t.due == 0 || seq < t.due {
		t.due = seq
	}
}

// Deliver records that the reader got an event. Call it before the application acts on the event.
func (r *Reader) Deliver(publisher identity.Engine, seq uint64, id [32]byte, payload []byte) {
	h, hash := r.node.h, sha256.Sum256(payload)
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.chain(r.topic, publisher)
	if !r.authenticate(c, seq, id, hash, payload) {
		return
	}
	t, event := r.track(c), span{seq, seq}
	r.passed = append(r.passed, make([]uint64, len(r.topic.chains)-len(r.passed))...)
	switch {
	case t.gaps.overlaps(event):
		h.violate(FalseGap, "%s got %s after a gap that held it", r.name, c.label(seq, seq))
		return
	case t.had.overlaps(event):
		h.violate(Duplicate, "%s got %s again", r.name, c.label(seq, seq))
		return
	case seq <= r.passed[c.index] && !r.fillsHole(c, event, ""):
		h.violate(OutOfOrder, "%s got %s after %s, which follows it", r.name, c.label(seq, seq), r.label(t.by))
	}
	t.had.add(event)
	t.dueFrom(seq)
	r.delivered++
	h.totals.Delivered++
	r.node.past(r.topic).add(c, seq)
	r.node.hold(c, seq)
	r.pass(ref{c.index, seq})
	r.checkSum()
}

// authenticate matches a delivery to its publish, and reports whether the seq can be real.
func (r *Reader) authenticate(c *chain, seq uint64, id [32]byte, hash [sha256.Size]byte, payload []byte) bool {
	h, p := r.node.h, c.bySeq[seq]
	forged := func(kind Kind, why string) {
		h.violate(kind, "%s got %s %q with ID %x, but %s", r.name, c.label(seq, seq), preview(payload), id[:4], why)
	}
	samePayload := c.unplaced[hash]
	switch {
	case seq == 0 || seq > c.possible && !h.unrecorded:
		forged(Forged, fmt.Sprintf("%s has published at most %d events", c.name, c.possible))
		return false
	case p != nil && p.hash == hash && !differ(p.id, id):
		if id != [32]byte{} {
			p.id = id
		}
	case p != nil:
		kind := Forged
		if len(samePayload) > 0 {
			kind = SeqReused
		}
		forged(kind, fmt.Sprintf("that seq is %s with ID %x", p.describe(), p.id[:4]))
	case seq <= c.forgotten:
	case len(samePayload) > 0 && samePayload[0].after < seq:
		samePayload[0].place(seq, id)
	case h.unrecorded || c.lostUnplaced:
		h.adopt(c, hash, preview(payload)).place(seq, id)
	default:
		forged(Forged, "no publish that could have that seq has that payload")
	}
	return true
}

// Gap records that the reader was told it will never get count events: those of
// publisher from first to last, or, if all three are zero, some that have no names.
// Having no reason, it is never found needless: see [Reader.Told].
func (r *Reader) Gap(publisher identity.Engine, first, last, count uint64) {
	r.Told(messages.Gap{Publisher: publisher, First: first, Last: last, Count: count})
}

// Told is [Reader.Gap] for a gap with its reason, which [History.JudgeGaps] needs.
func (r *Reader) Told(gap messages.Gap) {
	h, count := r.node.h, gap.Count
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case count == 0:
		h.violate(FalseGap, "%s got a gap of no events", r.name)
		return
	case gap.Publisher.IsZero() && gap.First == 0 && gap.Last == 0:
		r.credit += count
	default:
		c, events := h.chain(r.topic, gap.Publisher), span{gap.First, gap.Last}
		if !r.namedGap(c, events, count) {
			return
		}
		r.judgeNeed(c, events, gap.Reason)
	}
	r.gapped += count
	h.totals.Gapped += count
	r.checkSum()
}

// possibleGap reports whether a gap names events that can have been published.
func (r *Reader) possibleGap(c *chain, gap span, count uint64) bool {
	h, label := r.node.h, c.label(gap.first, gap.last)
	switch {
	case gap.first == 0 || gap.first > gap.last || gap.len() != count:
		h.violate(FalseGap, "%s got a gap of %s with a count of %d", r.name, label, count)
	case gap.last > c.possible && !h.unrecorded:
		h.violate(FalseGap, "%s got a gap of %s, but %s has published at most %d events", r.name, label, c.name, c.possible)
	default:
		return true
	}
	return false
}

func (r *Reader) namedGap(c *chain, gap span, count uint64) bool {
	h, t, label := r.node.h, r.track(c), c.label(gap.first, gap.last)
	switch {
	case !r.possibleGap(c, gap, count):
	case t.gaps.overlaps(gap):
		h.violate(FalseGap, "%s got a gap of %s, which overlaps an earlier gap", r.name, label)
	case t.had.overlaps(gap):
		h.violate(FalseGap, "%s got a gap of %s, which overlaps what it was delivered", r.name, label)
	default:
		r.fillsHole(c, gap, "the gap of ")
		t.addGap(gap)
		return true
	}
	return false
}

func (t *track) addGap(gap span) {
	const most = 1024
	t.had.add(gap)
	t.gaps.add(gap)
	t.gaps = t.gaps[max(len(t.gaps)-most, 0):]
}

// checkSum catches a gap without names that claims too much.
func (r *Reader) checkSum() {
	if h := r.node.h; r.delivered+r.gapped > r.topic.possible && r.gapped > 0 && !r.overcounted && !h.unrecorded {
		r.overcounted = true
		h.violate(FalseGap, "%s got %d events and gaps of %d, but at most %d were published", r.name, r.delivered, r.gapped, r.topic.possible)
	}
}
