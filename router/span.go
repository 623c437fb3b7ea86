package router

import (
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/messages"
)

// delivery is one thing that a feed gave: events of a run, Local messages, or a
// notice. It does not change once any of it has been handed over.
type delivery struct {
	feed  *feed
	topic identity.Topic
	label string
	item  engine.Item
	local []messages.EngineMessage
	at    int64 // when it was published, in nanoseconds since 1970
	err   error // why the topic ends here
	final bool  // the subscription ends with it
	skip  bool  // the events are of a publisher that the reader does not want

	// On a private topic, opened holds what secret has made of the item's events.
	opened []*private.Content
	secret *private.Invitation
}

// span is a notice, or the events of a delivery from one index up to but excluding another.
type span struct {
	*delivery
	from, to int
	order    int64
}

func (d *delivery) isEvents() bool { return d.item.Run != nil || d.local != nil }

func (d *delivery) seq(i int) uint64 { return d.item.Run.First() + uint64(i) }

func (d *delivery) content(i int) *private.Content { return d.opened[i-d.item.From] }

func (d *delivery) payload(i int) []byte {
	if d.local != nil {
		return d.local[i].Body
	} else if d.opened != nil {
		return d.content(i).Body
	}
	return d.item.Run.Payload(i)
}

func (d *delivery) message(i int) messages.EngineMessage {
	if d.local != nil {
		return d.local[i]
	}
	m := d.item.Run.Message(i)
	if d.opened != nil {
		d.content(i).Restore(&m)
	}
	return m
}

// weight is what event i counts for against a bound in bytes, which must also stop empty events.
func (d *delivery) weight(i int) int { return max(len(d.payload(i)), 1) }

func (s span) len() int { return s.to - s.from }

func (s span) bytes() (size int) {
	for i := s.from; i < s.to; i++ {
		size += s.weight(i)
	}
	return size
}

func (s span) cut(from, to int) span {
	s.from, s.to = from, to
	return s
}

// expired reports whether the first event has expired.
func (s span) expired() bool {
	if s.local == nil && (s.item.Run == nil || !s.item.Run.Expiring()) {
		return false
	}
	m := s.message(s.from)
	return !m.Expiry.IsZero() && m.Expired(time.Now())
}

// logItem returns the part of the log that the span stands for.
func (s span) logItem() engine.Item {
	if s.item.Run == nil {
		return s.item
	}
	return s.item.Cut(s.from, s.to)
}

// gap returns the notice that the span's events will not be handed over.
func (s span) gap(reason messages.GapReason) span {
	gap := &messages.Gap{Count: uint64(s.len()), Reason: reason}
	if run := s.item.Run; run != nil {
		gap.Publisher, gap.First, gap.Last = run.Publisher(), s.seq(s.from), s.seq(s.to-1)
	}
	return span{delivery: &delivery{feed: s.feed, topic: s.topic, label: s.label, at: s.at, item: engine.Item{Gap: gap, At: s.logItem().At}}}
}

// discard counts the span's events as dropped.
func (s span) discard() {
	if s.isEvents() && !s.skip {
		s.feed.count(countDropped, s.len())
	}
}

func (s span) notice() error {
	switch {
	case s.item.Gap != nil:
		return &GapError{Topic: s.label, TopicID: s.topic, Gap: *s.item.Gap, Position: s.item.At}
	case s.item.Fork != nil:
		return &ForkError{Topic: s.label, TopicID: s.topic, Fork: s.item.Fork, Position: s.item.At}
	}
	return &TopicError{Topic: s.label, TopicID: s.topic, Err: s.err, final: s.final}
}

// fill describes the span's first event in event.
func (s span) fill(event *Event) {
	event.Data, event.Topic, event.TopicID, event.Time = s.payload(s.from), s.label, s.topic, time.Unix(0, s.at)
	event.from, event.index = s.delivery, s.from
	if run := s.item.Run; run != nil {
		event.Publisher, event.Seq = run.Publisher(), s.seq(s.from)
	} else {
		event.Publisher = s.feed.inbox.router.publisher
	}
}
