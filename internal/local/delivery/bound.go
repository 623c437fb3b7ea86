package delivery

import (
	"errors"
	"fmt"

	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/messages"
)

// ErrSlowReader ends a subscription that passed its bound under the Disconnect policy.
var ErrSlowReader = errors.New("slow reader")

// keepFilled is the goroutine of a bounded inbox.
func (in *inbox) keepFilled() {
	for range in.arrived {
		failed := false
		for more := true; more && !failed; {
			in.mu.Lock()
			more = in.err == nil && in.pull()
			failed = in.err != nil
			in.mu.Unlock()
		}
		in.cleanUp()
		if failed {
			return
		}
	}
}

// catchUp applies the bound to all that a source's log holds by now, so that a
// receipt or a count does not depend on how soon keepFilled runs.
func (in *inbox) catchUp(src *source) {
	if !in.bounded() || src.cursor == nil {
		return
	}
	src.markReady()
	// The rounds end with this much read, however fast events keep coming.
	for target := src.taken + src.cursor.Lag(); in.err == nil && in.pull(); {
		if src.cursor == nil || in.sources[src.topic.ID] == src && src.taken >= target && !src.hasLocals() {
			break
		}
	}
	shared.Wake(in.arrived) // to finish with the sources that are still ready
}

func (src *source) hasLocals() bool {
	src.inbox.wakeMu.Lock()
	defer src.inbox.wakeMu.Unlock()
	return len(src.locals) > 0
}

// admit puts what fits of s in a bounded inbox, and applies the policy to the rest.
func (in *inbox) admit(s span) {
	defer in.wakeReaders()
	o, q := &in.options, &in.queue
	if s.skip {
		return
	}
	if !s.isEvents() {
		q.spans = appendNotice(q.spans, s)
		return
	}
	fits := func(i int) bool {
		if o.Overflow == DropOldest {
			return in.within(1, s.weight(i))
		}
		return in.within(q.events+1, q.bytes+s.weight(i))
	}
	for i := s.from; i < s.to; {
		first := i
		for ; i < s.to && fits(i); i++ {
			q.events, q.bytes = q.events+1, q.bytes+s.weight(i)
		}
		if i > first {
			q.push(s.cut(first, i))
		}
		if i < s.to && o.Overflow == Disconnect {
			in.refuse(s.cut(i, s.to))
			in.fail(fmt.Errorf("%w: the subscription %q was closed with %d events of %d bytes unread; read faster, raise its bound, or read losslessly",
				ErrSlowReader, o.Name, q.events, q.bytes))
			return
		}
		for first = i; i < s.to && !fits(i); {
			i++
		}
		if i > first {
			in.refuse(s.cut(first, i))
			q.spans = appendNotice(q.spans, s.cut(first, i).gap(messages.GapOverflow))
		}
	}
	in.dropOldest()
}

func (in *inbox) within(events, bytes int) bool {
	o := &in.options
	return (o.MaxEvents == 0 || events <= o.MaxEvents) && (o.MaxBytes == 0 || bytes <= o.MaxBytes)
}

func (in *inbox) refuse(s span) {
	s.discard()
	in.wakeMu.Lock()
	defer in.wakeMu.Unlock()
	s.source.refused.add(s)
}

// dropOldest brings the queue back within the bound.
func (in *inbox) dropOldest() {
	for q := &in.queue; !in.within(q.events, q.bytes); {
		first, n := q.spans[0], 0
		for ; n < first.len() && !in.within(q.events, q.bytes); n++ {
			q.events, q.bytes = q.events-1, q.bytes-first.weight(first.from+n)
		}
		oldest := shift(&q.spans, n)
		if oldest.isEvents() {
			oldest.discard()
			oldest = oldest.gap(messages.GapOverflow)
		}
		q.lost = appendNotice(q.lost, oldest)
	}
}
