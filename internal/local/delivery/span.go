package delivery

import (
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/local/topics"
	"github.com/hearsay/hearsay/messages"
)

// chunk is one thing that a source gave: events of a run, Local messages, values, or a
// notice. It does not change once any of it has been handed over.
type chunk struct {
	source *source
	topic  identity.Topic
	label  string
	item   engine.Item
	local  []messages.EngineMessage
	rows   []value.Row
	// job, unless nil, is the job of a work queue that item is, or stands in for.
	job *work.Job
	// caughtUp, unless nil, marks the end of the values, and is the doubt about them.
	caughtUp *string
	at       int64 // when it was published, in nanoseconds since 1970
	err      error // why the topic ends here
	final    bool  // the subscription ends with it

	// On a private topic, opened holds what secret has made of the item's events.
	opened []*private.Content
	secret *private.Invitation
}

// span is a notice, or the events of a chunk from one index up to but excluding another.
type span struct {
	*chunk
	from, to int
	order    int64
	skip     bool // the reader does not want the events
}

func (c *chunk) isEvents() bool { return c.item.Run != nil || c.local != nil || c.rows != nil }

func (c *chunk) seq(i int) uint64 { return c.item.Run.First() + uint64(i) }

func (c *chunk) content(i int) *private.Content { return c.opened[i-c.item.From] }

func (c *chunk) payload(i int) []byte {
	switch {
	case c.local != nil:
		return c.local[i].Body
	case c.rows != nil:
		return c.message(i).Body
	case c.opened != nil:
		return c.content(i).Body
	}
	return c.item.Run.Payload(i)
}

func (c *chunk) attributes(i int) messages.Attributes {
	switch {
	case c.local != nil:
		return c.local[i].Attributes
	case c.rows != nil:
		return c.message(i).Attributes
	case c.opened != nil:
		return c.content(i).Attributes
	}
	return c.item.Run.Attributes(i)
}

// split calls visit with each longest part of the span for whose events holds says the same.
func (s span) split(holds func(i int) bool, visit func(part span, held bool)) {
	for from := s.from; from < s.to; {
		held, to := holds(from), from+1
		for to < s.to && held == holds(to) {
			to++
		}
		visit(s.cut(from, to), held)
		from = to
	}
}

func (c *chunk) message(i int) messages.EngineMessage {
	if c.local != nil {
		return c.local[i]
	} else if c.rows != nil {
		return c.rows[i].Versions[0].Message()
	}
	m := c.item.Run.Message(i)
	if c.opened != nil {
		c.content(i).Restore(&m)
	}
	return m
}

// weight is what event i counts for against a bound in bytes, which must also stop empty events.
func (c *chunk) weight(i int) int { return max(len(c.payload(i)), 1) }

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
	return span{chunk: &chunk{source: s.source, topic: s.topic, label: s.label, at: s.at, job: s.job, item: engine.Item{Gap: gap, At: s.logItem().At}}}
}

// discard counts the span's events as dropped.
func (s span) discard() {
	if s.isEvents() && !s.skip {
		s.source.count(topics.Dropped, s.len())
	}
}

func (s span) notice() error { return &Notice{s.label, s.topic, s.item, s.err, s.final, s.caughtUp} }

// Notice comes in the place of events: the Gap or Fork of Item, the mark that follows the values, or else the end of a topic.
// Package router turns it into a GapError, a ForkError, a CaughtUp or a TopicError.
type Notice struct {
	Topic   string
	TopicID identity.Topic
	Item    engine.Item
	Err     error
	Final   bool // the subscription ends with it
	// CaughtUp, unless nil, is the doubt about the values.
	CaughtUp *string
}

func (n *Notice) Error() string { return "a notice about " + n.Topic }

// GoesOn reports whether a subscription goes on after it has returned err.
func GoesOn(err error) bool {
	n, ok := err.(*Notice) //nolint:errorlint // a subscription never wraps its own notices
	return ok && !n.Final
}
