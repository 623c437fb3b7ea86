package router

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/messages"
)

// Event is one event as a subscriber gets it. Its signature and its publisher's
// grant have been verified.
type Event struct {
	// Data is the payload. It is shared with other readers: keep it, but do not change it.
	Data []byte
	// Topic is the topic's name or, for an owned topic, its identity as text.
	Topic     string
	TopicID   identity.Topic
	Publisher identity.Engine
	// Seq counts the publisher's events on the topic, from 1. A message of Local
	// scope has 0, and no ID, deps, position or signature.
	Seq uint64
	// Time is when it was published, by the publisher's clock.
	Time time.Time
	// Redelivered says that another reader of the group had it and closed without acknowledging it.
	Redelivered bool

	ref delivery.Event
}

// ID returns the hash that names the event.
func (e Event) ID() messages.ID {
	if e.ref.Run() == nil {
		return messages.ID{}
	}
	return e.ref.Run().ID(e.ref.Index)
}

// Deps returns the events that this one directly depends on.
func (e Event) Deps() []messages.Ref {
	if e.ref.Run() == nil {
		return nil
	}
	return e.ref.Run().DepsOf(e.ref.Index)
}

// Seen returns events that the publisher had heard of and that this one does not depend on.
func (e Event) Seen() []messages.Ref {
	if e.ref.Run() == nil {
		return nil
	}
	return e.ref.Run().SeenOf(e.ref.Index)
}

// Signed returns the event with its proof, which anyone can check with messages.ParseEvent.
// On a private topic its payload is the sealed one.
func (e Event) Signed() *messages.Event {
	if e.ref.Run() == nil {
		return nil
	}
	return e.ref.Run().Event(e.ref.Index)
}

// Position returns the place right after the event in this node's log, from which a reader can resume.
func (e Event) Position() messages.Position { return e.ref.Position() }

// Message returns the message that the event carries, with its protocol and expiry.
func (e Event) Message() messages.EngineMessage { return e.ref.Message() }

// Ack tells a durable reader or a group that the event has been dealt with. Events
// may be acknowledged in any order, and more than once; the stored position moves
// up to the first that is not. Once the subscription has ended it fails, and the
// event will come again. For other subscriptions it does nothing.
//
// It does not wait for the disk: [Subscription.Flush] and Close do.
func (e Event) Ack() error { return public(e.ref.Ack()) }

// Reply answers the event's sender alone, with a message whose ReplyTo names it.
// It returns once the reply is on its way, and waits a few seconds for a route if need be.
func (e Event) Reply(ctx context.Context, data []byte) error { return e.ref.Reply(ctx, data) }
