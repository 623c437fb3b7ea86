package router

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/identity"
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

	from   *delivery
	index  int
	reader *Subscription
	claim  *claim
}

func (e Event) run() *messages.Run {
	if e.from == nil {
		return nil
	}
	return e.from.item.Run
}

// ID returns the hash that names the event.
func (e Event) ID() messages.ID {
	if e.run() == nil {
		return messages.ID{}
	}
	return e.run().ID(e.index)
}

// Deps returns the events that this one directly depends on.
func (e Event) Deps() []messages.Ref {
	if e.run() == nil {
		return nil
	}
	return e.run().DepsOf(e.index)
}

// Seen returns events that the publisher had heard of and that this one does not depend on.
func (e Event) Seen() []messages.Ref {
	if e.run() == nil {
		return nil
	}
	return e.run().SeenOf(e.index)
}

// Position returns the place right after the event in this node's log, from which a reader can resume.
func (e Event) Position() messages.Position {
	if e.run() == nil {
		return messages.Position{}
	}
	return e.from.item.Cut(e.index, e.index+1).At
}

// Message returns the message that the event carries, with its protocol and expiry.
func (e Event) Message() messages.EngineMessage {
	if e.from == nil {
		return messages.EngineMessage{}
	}
	return e.from.message(e.index)
}

// Signed returns the event with its proof, which anyone can check with messages.ParseEvent.
// On a private topic its payload is the sealed one.
func (e Event) Signed() *messages.Event {
	if e.run() == nil {
		return nil
	}
	return e.run().Event(e.index)
}

// Ack tells a durable reader or a group that the event has been dealt with. Events
// may be acknowledged in any order, and more than once; the stored position moves
// up to the first that is not. Once the subscription has ended it fails, and the
// event will come again. For other subscriptions it does nothing.
//
// It does not wait for the disk: [Subscription.Flush] and Close do.
func (e Event) Ack() error {
	if e.claim == nil {
		return nil
	}
	return e.reader.ack(e.claim)
}

// Reply answers the event's sender alone, with a message whose ReplyTo names it.
// It returns once the reply is on its way, and waits a few seconds for a route if need be.
func (e Event) Reply(ctx context.Context, data []byte) error {
	if e.reader == nil {
		return errNoEvent
	}
	return e.reader.inbox.router.reply(ctx, e.Message(), data, e.from.secret)
}
