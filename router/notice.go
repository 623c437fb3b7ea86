package router

import (
	"cmp"
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/messages"
)

// GapError stands in the place of events that a reader will never get. The subscription goes on.
type GapError struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Topic is the name or, if none is known, the identity.
	Topic   string         `json:"topic"`
	TopicID identity.Topic `json:"topic_id"`
	messages.Gap
	// Position is the place after the gap. It can be zero.
	Position messages.Position `json:"position,omitzero"`
}

// Error names the topic and what was missed.
func (e *GapError) Error() string { return fmt.Sprintf("%s: %s", e.Topic, e.Gap) }

// ForkError proves that a publisher signed two events under one seq. The subscription goes on.
type ForkError struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Topic is the name or, if none is known, the identity.
	Topic   string
	TopicID identity.Topic
	Fork    *messages.Fork
	// Position is the place after the report. It can be zero.
	Position messages.Position
}

// Error names the topic, the publisher and the remedy.
func (e *ForkError) Error() string { return fmt.Sprintf("%s: %s", e.Topic, e.Fork) }

// TopicError says that a reader gets no more of one topic: it was deleted, it is
// private, its log failed, or a pattern matched more than the node can follow. The
// subscription goes on if it has other topics or a pattern. A pattern does not take up
// again a topic that it has read from; [Subscription.Join] with its name does.
//
// One cause can pass. When a relay has no room for the topic, Err wraps messages.ErrLimit,
// the subscription goes on in any case, and the events follow in order once there is room.
type TopicError struct {
	// Topic is the name or, if none is known, the identity. When 1,024 of these
	// errors wait unread, one with no Topic or TopicID stands for all further topics.
	Topic   string
	TopicID identity.Topic
	Err     error

	final bool
}

// Error names the topic and the cause.
func (e *TopicError) Error() string {
	return fmt.Sprintf("cannot read %s: %v", cmp.Or(e.Topic, "further topics"), e.Err)
}

// Unwrap returns the cause.
func (e *TopicError) Unwrap() error { return e.Err }

// CaughtUp tells a reader of the latest values that it has had all those of a topic. It is no failure, and changes follow it.
type CaughtUp struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Topic is the name or, if none is known, the identity.
	Topic   string
	TopicID identity.Topic
	// Doubt is as in a [Value].
	Doubt string
}

// Error names the topic, and gives the doubt.
func (e *CaughtUp) Error() string {
	if e.Doubt != "" {
		return fmt.Sprintf("%s: caught up, but the values may not be current: %s", e.Topic, e.Doubt)
	}
	return e.Topic + ": caught up"
}

// isNotice reports whether a subscription goes on after it has returned err.
func isNotice(err error) bool {
	switch err := err.(type) { //nolint:errorlint // a subscription never wraps its own notices
	case *GapError, *ForkError, *CaughtUp:
		return true
	case *TopicError:
		return !err.final
	}
	return false
}

// public turns a *delivery.Notice into the error that users know, and leaves any other as it is.
func public(err error) error {
	switch n, ok := err.(*delivery.Notice); { //nolint:errorlint // a subscription never wraps its own notices
	case !ok:
		return err
	case n.CaughtUp != nil:
		return &CaughtUp{Topic: n.Topic, TopicID: n.TopicID, Doubt: *n.CaughtUp}
	case n.Item.Gap != nil:
		return &GapError{Topic: n.Topic, TopicID: n.TopicID, Gap: *n.Item.Gap, Position: n.Item.At}
	case n.Item.Fork != nil:
		return &ForkError{Topic: n.Topic, TopicID: n.TopicID, Fork: n.Item.Fork, Position: n.Item.At}
	default:
		return &TopicError{Topic: n.Topic, TopicID: n.TopicID, Err: n.Err, final: n.Final}
	}
}
