package router

import (
	"context"
	"log/slog"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local"
	"github.com/hearsay/hearsay/internal/local/engines"
	"github.com/hearsay/hearsay/messages"
)

// Config is what a Router is made from.
type Config struct {
	// Key is the node's. It signs what is sent to other nodes.
	Key identity.Key
	// PubSub is attached by New. Close it after the Router.
	PubSub engine.PubSub
	// Save, unless nil, durably replaces the little that the Router remembers: the
	// patterns of durable readers. State is what it was last given.
	Save  func(state []byte) error
	State []byte
	// Log defaults to the go-log subsystem hearsay/router.
	Log *slog.Logger
}

// Router is the Router engine. Its methods are safe for concurrent use.
type Router local.Router

func (r *Router) body() *local.Router { return (*local.Router)(r) }

// New starts a Router and attaches the PubSub engine to it.
func New(config Config) (*Router, error) {
	r, err := local.New(local.Config{Key: config.Key, PubSub: config.PubSub, Save: config.Save, State: config.State, Log: config.Log})
	return (*Router)(r), err
}

// Engine returns the Router's identity, which is also the node's, and its mailbox.
func (r *Router) Engine() *engine.Engine { return r.body().Engine() }

// Close waits for what Publishers have accepted, ends every subscription, and
// stops the Router. The node goes on following its topics when it next starts.
// Closing again does nothing.
func (r *Router) Close() { r.body().Close() }

// ErrRegistered means that an engine with that identity is already on the node.
var ErrRegistered = engines.ErrRegistered

// EngineOptions says what a local engine gets beside the messages addressed to it
// and to its topics.
type EngineOptions struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Notifications asks for those of package messages, such as TopicAdvertReceived
	// and NodeConnected. One that meets a full mailbox is dropped, and an
	// engine.NotificationsDropped says so once there is room.
	Notifications bool
	// NodeMessages asks for the messages addressed to the node as a whole.
	NodeMessages bool
	// Batches asks for messages as an engine.Batch, several to a piece of mail,
	// in place of a messages.EngineMessage each.
	Batches bool
}

// Register makes e a local engine and tells the network where it lives. It stays
// one until it is closed or unregistered.
//
// A topic's messages wait in the log until e has room for them. Among them come
// a *GapError, *ForkError or *TopicError, as for a Subscription. A message
// addressed to e itself does not wait: when the mailbox is full, a local sender
// gets messages.ErrBusy, and one from another node is dropped and counted.
func (r *Router) Register(e *engine.Engine, options EngineOptions) error {
	return r.body().Engines().Register(e, engines.Options{
		Notifications: options.Notifications, NodeMessages: options.NodeMessages, Batches: options.Batches, Public: public,
	})
}

// Unregister ends an engine's subscriptions and tells the network that it has left.
// It does not close the engine.
func (r *Router) Unregister(id identity.Engine) { r.body().Engines().Unregister(id) }

// Send posts one message from an engine to the Router, waits for the answer, and
// returns the message's ID. A message for a topic is then durable; any other is
// in its engine's mailbox, or on its way to another node.
func (r *Router) Send(ctx context.Context, from *engine.Engine, message messages.EngineMessage) (id uint64, err error) {
	return r.body().Env().Send(ctx, from, message)
}
