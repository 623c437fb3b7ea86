package router

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
)

// maxTold is how many notices a reader can give back to its group.
const maxTold = 1024

// claim is an event or a notice that was handed over and is not acknowledged.
// A feed's claims form a list in the log's order. One that is settled out of
// turn leaves its position to the claim before it, so the list holds only what
// is open, and a stored position never passes any of that.
type claim struct {
	span
	serial     uint64
	turn       uint64 // among all that its present reader was handed
	settled    bool
	prev, next *claim
	upTo       engine.Item // where the position moves once this and all before it are settled
}

func (in *inbox) claim(s span) *claim {
	in.claims++
	c := &claim{span: s, serial: in.claims}
	if s.isEvents() { // only a later event's acknowledgement shows that a notice was seen
		c.upTo = s.logItem()
	}
	if f := s.feed; f != nil {
		if c.prev, f.lastClaim = f.lastClaim, c; c.prev != nil {
			c.prev.next = c
		}
	}
	return c
}

func (in *inbox) settle(c *claim) {
	f := c.feed
	if f == nil || c.settled {
		return
	}
	c.settled = true
	if c.next != nil {
		c.next.prev = c.prev
	} else {
		f.lastClaim = c.prev
	}
	if c.prev != nil {
		c.prev.next = c.next
	}
	switch {
	case c.upTo.At.IsZero(): // it has no place in the log
	case c.prev != nil:
		c.prev.upTo = c.upTo
	case f.cursor != nil && in.options.Durable != "":
		f.cursor.Ack(c.upTo)
		in.acked = f.cursor
	}
	c.prev, c.next = nil, nil
}

func (s *Subscription) hold(c *claim) {
	s.held[c] = struct{}{}
	s.heldBytes += c.bytes()
}

func (s *Subscription) ack(c *claim) error {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	if _, held := s.held[c]; held {
		if len(s.held) >= s.window || s.heldBytes >= maxUnackedBytes {
			poke(s.wake)
		}
		delete(s.held, c)
		s.heldBytes -= c.bytes()
		s.inbox.settle(c)
		s.told = slices.DeleteFunc(s.told, func(notice *claim) bool { return notice.turn < c.turn })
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
	s.inbox.settle(s.notice)
	s.told, s.notice = append(s.told[max(len(s.told)+1-maxTold, 0):], s.notice), nil
}

// release gives the group back what a closing reader has not acknowledged.
func (s *Subscription) release() {
	in := s.inbox
	if s.notice != nil {
		s.told, s.notice = append(s.told, s.notice), nil
	}
	in.returned, s.told = slices.AppendSeq(append(in.returned, s.told...), maps.Keys(s.held)), nil
	slices.SortFunc(in.returned, func(a, b *claim) int { return cmp.Compare(a.serial, b.serial) })
	clear(s.held)
}
