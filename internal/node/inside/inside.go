// Package inside gives the root package what the Router and PubSub engines do for
// a node and do not export. Each hands it over in answer to a Request.
package inside

import (
	"context"
	"fmt"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// Request is mail that only this module can write.
type Request struct{}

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
