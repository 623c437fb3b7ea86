// Package inside gives the root package what a PubSub engine does for a node
// and does not export. The engine hands it over in answer to a Request.
package inside

import (
	"context"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/wire"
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
	// Import adds a run from messages.ParseRun to its topic's log, as if a peer had
	// sent it. It returns how many of its events were new, once they are durable.
	Import(ctx context.Context, advert *messages.TopicAdvert, run *messages.Run) (added int, err error)
	// ImportGap gives up the events of head's publisher up to seq upTo, so that later ones can be imported.
	ImportGap(ctx context.Context, topic identity.Topic, advert *messages.TopicAdvert, head messages.Head, upTo uint64) error
}

// Of asks an engine of package pubsub, which must be attached to its Router.
func Of(pubsub *engine.Engine) (PubSub, error) {
	answer, err := pubsub.Ask(context.Background(), pubsub, Request{})
	insides, _ := answer.(PubSub)
	return insides, err
}
