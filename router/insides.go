package router

import (
	"context"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/node/inside"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// insides keeps the methods of inside.Router out of Router's own.
type insides struct{ *Router }

var _ inside.Router = insides{}

func (r insides) Advertise(ctx context.Context, advert *messages.TopicAdvert) error {
	advert, err := verified(advert, advert.Topic)
	if err != nil {
		return err
	}
	if err := r.self.Request(ctx, r.pubsub.Engine(), startAdvert(advert)); err != nil {
		return err
	}
	r.discover(advert)
	r.announceNews()
	return nil
}

func (r insides) AddInvitation(secret *private.Invitation) error {
	r.mu.Lock()
	full := len(r.secrets) >= maxTopics && r.secrets[secret.Topic()] == nil
	if !full {
		r.secrets[secret.Topic()] = secret
	}
	r.mu.Unlock()
	if full {
		return r.limits.Refuse(limits.Invitations, "the node holds %d invitations; remove some", maxTopics)
	}
	r.discover(r.pubsub.TopicAdverts(secret.Topic())...)
	return nil
}

func (r insides) ForgetTopic(id identity.Topic) { r.dropTopic(id) }

func (r insides) Limits() *limits.Tally { return r.limits }

func (r insides) RemoveInvitation(topic identity.Topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.secrets, topic)
}
