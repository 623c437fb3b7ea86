// Package inside gives the root package what the Router and PubSub engines do for
// a node and do not export. Each hands it over in answer to a Request.
package inside

import (
	"context"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// Request is mail that only this module can write.
type Request struct{}

// PubSub answers a Request.
type PubSub interface {
	engine.PubSub
	RoutingTable() engine.PubSubRoutingTable
	// NodeAdverts returns the adverts of the reachable nodes, nearest first, starting with this one.
	NodeAdverts() []*wire.NodeAdvert
	// LinkVersions returns the version of the protocol that each neighbour's link speaks.
	LinkVersions() map[identity.Node]int
	// KnownNodes returns them, and a channel that is closed when they may have changed.
	KnownNodes() (nodes []engine.KnownNode, changed <-chan struct{})
	// Dismiss says that a neighbour is disconnected on purpose, and so is not missed.
	Dismiss(id identity.Node)
	// ForgetNode retires an offline node.
	ForgetNode(ctx context.Context, id identity.Node) error
	// ForgetTopic drops a named topic's log. It returns how many events that was, and how many were unconfirmed.
	ForgetTopic(ctx context.Context, id identity.Topic) (events, unconfirmed uint64, err error)
	// Saved returns the bytes that links did not have to send: because they compressed them, and because they resumed.
	Saved() (compressed, resumed uint64)
	// Reconfigure replaces two fields of the engine's Config. Neither may be negative.
	Reconfigure(retention engine.Retention, gapAfter time.Duration)
	// Import adds a run from messages.ParseRun to its topic's log, as if a peer had
	// sent it. It returns how many of its events were new, once they are durable.
	Import(ctx context.Context, advert *messages.TopicAdvert, run *messages.Run) (added int, err error)
	// ImportGap gives up the events of head's publisher up to seq upTo, so that later ones can be imported.
	ImportGap(ctx context.Context, topic identity.Topic, advert *messages.TopicAdvert, head messages.Head, upTo uint64) error
	// ImportAdvert takes a signed advert, as if a peer had sent it.
	ImportAdvert(ctx context.Context, advert *messages.TopicAdvert) error
}

// Router answers a Request.
type Router interface {
	Engine() *engine.Engine
	// Advertise keeps and spreads a signed advert that grants or revokes a publisher.
	// It returns once the advert is durable on this node.
	Advertise(ctx context.Context, advert *messages.TopicAdvert) error
	// AddInvitation gives the Router a private topic's secret, which it keeps in
	// memory. From then on it seals what local engines and callers publish there, and
	// opens what they read. It seals what Event.Reply sends, but not a message that an
	// engine addresses to another engine itself.
	AddInvitation(invitation *private.Invitation) error
	// RemoveInvitation forgets a topic's secret. Subscriptions that are open on it keep theirs.
	RemoveInvitation(topic identity.Topic)
	// ForgetTopic drops the Router's counters and adverts of a topic, unless it is in use.
	ForgetTopic(topic identity.Topic)
	// Limits is where the Router counts those that it reaches. The rest of the node can use it too.
	Limits() *limits.Tally
}

// Of asks a running engine for its insides: a PubSub or a Router.
func Of[T any](e *engine.Engine) (T, error) {
	answer, err := e.Ask(context.Background(), e, Request{})
	insides, ok := answer.(T)
	if err == nil && !ok {
		err = fmt.Errorf("asked for its insides, an engine answered %v", answer)
	}
	return insides, err
}
