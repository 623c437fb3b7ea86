package engine

import (
	"context"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// PubSub is a PubSub engine as its Router sees it.
//
// Its mailbox takes a Batch or a messages.EngineMessage for a topic, answered by
// a Receipt, and a messages.SubscribeRequest, UnsubscribeRequest,
// StartAdvertRequest or StopAdvertRequest, answered by a messages.TopicResponse.
// All are values, not pointers. It never waits for the Router in order to read its mail.
//
// Only package pubsub can make a messages.Position. Another implementation either
// wraps that one, or leaves Item.At zero and has no saved positions or durable readers.
type PubSub interface {
	// Engine returns the identity and the mailbox.
	Engine() *Engine
	// Attach starts the engine. From then on it posts to router each
	// *messages.P2PMessage for this node, the notifications of package messages
	// (as values), and NotificationsDropped.
	Attach(router *Engine) error

	// OpenCursor opens a cursor on a topic's log. It does not make the node
	// follow the topic; a SubscribeRequest does, and should come after. For a new
	// durable reader it returns once the reader is stored.
	OpenCursor(ctx context.Context, options CursorOptions) (Cursor, error)
	// Durables lists the durable readers, by name and then topic.
	Durables() []DurableInfo
	// RemoveDurable removes the reader of that name from topic or, if that is zero, from all topics.
	RemoveDurable(ctx context.Context, name string, topic identity.Topic) error
	// TopicAdverts returns the adverts known for topic or, if that is zero, for all topics.
	TopicAdverts(topic identity.Topic) []*messages.TopicAdvert

	// Announce spreads where a local engine lives, or that it has left.
	Announce(advert *messages.EngineAdvert) error
	// Locate returns the reachable node that dst names or lives on, and the epoch
	// that a P2PMessage for it must carry. It fails with messages.ErrNoRoute.
	Locate(dst messages.DestinationIdentity) (node identity.Node, epoch uint64, err error)
	// Forward sends a signed message toward its node, over any number of links.
	// It fails with messages.ErrNoRoute or ErrBusy, and is lost if a link breaks under it.
	Forward(message *messages.P2PMessage) error
}

// NotificationsDropped tells the Router or a local engine that it fell behind, and
// missed Count notifications. It comes after them, and is never dropped itself. What
// the receiver derives from them, it must read again: the Router from TopicAdverts,
// and a local engine from its node's Topics or Status.
type NotificationsDropped struct{ Count int }
