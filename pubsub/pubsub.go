// Package pubsub is the PubSub engine. It keeps each topic's log, and exchanges
// adverts, subscriptions and events with peers so that every log fills in causal order.
//
// A node opened with hearsay.Open has one already. To build a node by hand, give
// the result of [New] to router.New, and close the Router first. An event is read
// from a cursor only once it is durable and all that it depends on has been read,
// or reported as a gap.
package pubsub

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/internal/protocol/rules"
	"github.com/hearsay/hearsay/internal/runner"
	"github.com/hearsay/hearsay/messages"
)

// PubSub is an [engine.PubSub], where its mail is described. Its methods are safe for concurrent use.
type PubSub struct {
	_    [0]func() // forbids ==
	body *runner.PubSub
}

var _ engine.PubSub = (*PubSub)(nil)

// New returns an engine with the state that cfg.Store holds. It does nothing until a Router attaches it.
func New(cfg Config) (*PubSub, error) {
	var set rules.Set
	if err := set.Add(cfg.Rules...); err != nil {
		return nil, err
	}
	body, err := runner.New(runner.Config{Network: cfg.Network, Config: protocol.Config{
		Key: cfg.Key, NodeKey: cfg.NodeKey, Name: cfg.Name, Temporary: cfg.Temporary, Leaf: cfg.Leaf, Store: cfg.Store, Retention: cfg.Retention,
		GapAfter: cfg.GapAfter, Rules: set, NewKey: cfg.NewKey, AwaitPeers: cfg.AwaitPeers, Log: cfg.Log,
	}})
	if err != nil {
		return nil, err
	}
	return &PubSub{body: body}, nil
}

// Engine returns the mailbox, and the identity that signs this node's events.
func (p *PubSub) Engine() *engine.Engine { return p.body.Engine() }

// Attach starts the engine and its Network. router.New calls it, and it works only once.
func (p *PubSub) Attach(router *engine.Engine) error { return p.body.Attach(router) }

// Close stores what has been accepted, answers everything that waits, and closes the Network.
func (p *PubSub) Close() error { return p.body.Close() }

// Health says why the engine cannot store events just now, or is nil.
func (p *PubSub) Health() error { return p.body.Health() }

// UntilNextRun returns for how long a caller that can gather a topic's messages into one batch should go on doing so,
// since the readers cannot take runs any faster. It is 0 or less on a quiet topic. A router.Publisher heeds it.
func (p *PubSub) UntilNextRun(topic identity.Topic) time.Duration { return p.body.UntilNextRun(topic) }

// RoutingTable returns a snapshot of the engine's state.
func (p *PubSub) RoutingTable() engine.PubSubRoutingTable { return p.body.RoutingTable() }

// OpenCursor opens a cursor on a topic's log. It does not make the node follow the topic.
func (p *PubSub) OpenCursor(ctx context.Context, options engine.CursorOptions) (engine.Cursor, error) {
	return p.body.OpenCursor(ctx, options)
}

// Durables lists the durable readers, by name and then topic.
func (p *PubSub) Durables() []engine.DurableInfo { return p.body.Durables() }

// RemoveDurable removes the reader of that name from topic or, if that is zero, from all topics.
func (p *PubSub) RemoveDurable(ctx context.Context, name string, topic identity.Topic) error {
	return p.body.RemoveDurable(ctx, name, topic)
}

// TopicAdverts returns the adverts known for topic or, if that is zero, for all topics.
func (p *PubSub) TopicAdverts(topic identity.Topic) []*messages.TopicAdvert {
	return p.body.TopicAdverts(topic)
}

// Announce spreads where a local engine lives, or that it has left.
func (p *PubSub) Announce(advert *messages.EngineAdvert) error { return p.body.Announce(advert) }

// Locate returns the reachable node that dst names or lives on, and the epoch that a P2PMessage for it must carry.
func (p *PubSub) Locate(dst messages.DestinationIdentity) (node identity.Node, epoch uint64, err error) {
	return p.body.Locate(dst)
}

// Forward sends a message that this node has signed toward its destination.
func (p *PubSub) Forward(message *messages.P2PMessage) error { return p.body.Forward(message) }
