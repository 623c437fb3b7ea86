package router

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
)

// claim is an event or a notice that was handed over and is not acknowledged.
// A feed's claims form a list in the log's order. One that is settled out of
// turn leaves its position to the claim before it, so the list holds only what
// is open, and a stored position never passes any of that.
type claim struct {
	span
	serial     uint64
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
	if f == nil {
		return
	}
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
	}
	return nil
}

func (s *Subscription) settleNotice() {
	if s.notice != nil {
		s.inbox.settle(s.notice)
		s.notice = nil
	}
}

// release gives the group back what a closing reader has not acknowledged.
func (s *Subscription) release() {
	in := s.inbox
	if s.notice != nil {
		in.returned, s.notice = append(in.returned, s.notice), nil
	}
	in.returned = slices.AppendSeq(in.returned, maps.Keys(s.held))
	slices.SortFunc(in.returned, func(a, b *claim) int { return cmp.Compare(a.serial, b.serial) })
	clear(s.held)
}
