package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/local/match"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/messages"
)

// maxUnconfirmed is how many notices a reader can give back to its group.
const maxUnconfirmed = 1024

// acks tracks what the readers of a group, or a durable reader, have yet to acknowledge. inbox.mu guards it.
type acks struct {
	serial      uint64
	returned    []*handout // what closed readers had not acknowledged
	redelivered uint64
	lastCursor  cursor // the last that moved a stored position
}

// handout is an event or a notice that was handed over and is not acknowledged.
// A source's handouts form a list in the log's order. One that is settled out of
// turn leaves its position to the handout before it, so the list holds only what
// is open, and a stored position never passes any of that.
type handout struct {
	span
	serial     uint64
	turn       uint64 // among all that its present reader was handed
	settled    bool
	prev, next *handout
	upTo       engine.Item // where the position moves once this and all before it are settled
}

func (a *acks) track(s span) *handout {
	a.serial++
	h := &handout{span: s, serial: a.serial}
	if s.isEvents() { // only a later event's acknowledgement shows that a notice was seen
		h.upTo = s.logItem()
	}
	if src := s.source; src != nil {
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
	if h.next != nil {
		h.next.prev = h.prev
	} else {
		src.lastHandout = h.prev
	}
	if h.prev != nil {
		h.prev.next = h.next
	}
	switch {
	case h.upTo.At.IsZero(): // it has no place in the log
	case h.prev != nil:
		h.prev.upTo = h.upTo
	case src.cursor != nil && src.inbox.options.Durable != "":
		src.cursor.(engine.Cursor).Ack(h.upTo) // a durable reader has no other kind
		a.lastCursor = src.cursor
	}
	h.prev, h.next = nil, nil
}

func (s *Subscription) hold(h *handout) {
	s.held[h] = struct{}{}
	s.heldBytes += h.bytes()
}

// mustAck reports whether the reader holds all that it may, which in bytes is its share and one event more.
func (s *Subscription) mustAck() bool {
	return len(s.held) >= s.window || int64(s.heldBytes) >= s.inbox.env.Memory.Stalled()
}

func (s *Subscription) ack(h *handout) error {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	if _, held := s.held[h]; held {
		if s.mustAck() {
			shared.Wake(s.wake)
		}
		delete(s.held, h)
		s.heldBytes -= h.bytes()
		s.inbox.acks.settle(h)
		s.unconfirmed = slices.DeleteFunc(s.unconfirmed, func(notice *handout) bool { return notice.turn < h.turn })
	}
	return nil
}

// settleNotice stops the last notice from holding back the stored position. The
// reader may only have buffered it, so it still goes back to the group if the
// reader closes before it acknowledges a later event.
func (s *Subscription) settleNotice() {
	if s.notice == nil {
		return
	}
	s.inbox.acks.settle(s.notice)
	s.unconfirmed, s.notice = append(s.unconfirmed[max(len(s.unconfirmed)+1-maxUnconfirmed, 0):], s.notice), nil
}

// release gives the group back what a closing reader has not acknowledged.
func (s *Subscription) release() {
	in := s.inbox
	if s.notice != nil {
		s.unconfirmed, s.notice = append(s.unconfirmed, s.notice), nil
	}
	in.acks.returned, s.unconfirmed = slices.AppendSeq(append(in.acks.returned, s.unconfirmed...), maps.Keys(s.held)), nil
	slices.SortFunc(in.acks.returned, func(a, b *handout) int { return cmp.Compare(a.serial, b.serial) })
	clear(s.held)
}

func (r *Registry) joinGroup(in *inbox, selectors []match.Selector, o Options) (*Subscription, error) {
	g := in.options
	alike := len(selectors) == len(in.selection.selectors) && slices.Equal(o.Tags, g.Tags) && o.SkipOwn == g.SkipOwn && o.Latest == g.Latest &&
		slices.Equal(o.Publishers, g.Publishers) && slices.Equal(o.Keys, g.Keys) && o.Overflow == g.Overflow && o.MaxEvents == g.MaxEvents && o.MaxBytes == g.MaxBytes
	for _, s := range selectors {
		alike = alike && slices.ContainsFunc(in.selection.selectors, s.Same)
	}
	if o.Durable != g.Durable {
		return nil, fmt.Errorf("%w: the group %.80q has the durable name %q, and this reader %q; give the same, or name another group",
			messages.ErrMalformed, g.Group, g.Durable, o.Durable)
	}
	if !alike {
		return nil, fmt.Errorf("%w: the group %.80q reads %q; give the same topics, tags, publishers, keys, bound and choice of own events, or name another group",
			messages.ErrMalformed, g.Group, match.Texts(in.selection.selectors))
	}
	reader := r.newReader(in)
	reader.window = cmp.Or(o.MaxUnacked, defaultUnacked)
	return reader, nil
}
