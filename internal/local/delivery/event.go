package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/requests"
	"github.com/hearsay/hearsay/messages"
)

// Event refers to one event that was handed over. The zero Event refers to none.
type Event struct {
	Index       int // in its run
	Redelivered bool
	chunk       *chunk
	reader      *Subscription
	handout     *handout
}

// Fields returns those of a router.Event, which e must refer to.
func (e *Event) Fields() (data []byte, topic string, id identity.Topic, publisher identity.Engine, seq uint64, at time.Time) {
	c := e.chunk
	if run := c.item.Run; run != nil {
		publisher, seq = run.Publisher(), c.seq(e.Index)
	} else {
		publisher = e.reader.inbox.env.Publisher
	}
	return c.payload(e.Index), c.label, c.topic, publisher, seq, time.Unix(0, c.at)
}

// Run returns the event's run, or nil for a message of Local scope.
func (e *Event) Run() *messages.Run {
	if e.chunk == nil {
		return nil
	}
	return e.chunk.item.Run
}

// Position returns the place right after the event.
func (e *Event) Position() messages.Position {
	if e.Run() == nil {
		return messages.Position{}
	}
	return e.chunk.item.Cut(e.Index, e.Index+1).At
}

// Message returns the message that the event carries.
func (e *Event) Message() messages.EngineMessage {
	if e.chunk == nil {
		return messages.EngineMessage{}
	}
	return e.chunk.message(e.Index)
}

// Ack acknowledges the event, if its reader is durable or in a group.
func (e *Event) Ack() error {
	if e.handout == nil {
		return nil
	}
	return e.reader.ack(e.handout)
}

// Reply answers the event's sender.
func (e *Event) Reply(ctx context.Context, data []byte) error {
	if e.reader == nil {
		return errors.New("there is nothing to reply to: the event did not come from a subscription")
	}
	return requests.SendReply(ctx, e.reader.inbox.env, e.Message(), data, e.chunk.secret)
}
