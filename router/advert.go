package router

import (
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/topicname"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// ownAdvert sees that this node has an advert for a named topic, and signs a new one only if it lacks some of tags.
func (r *Router) ownAdvert(t *topic, tags []string) error {
	lacks := func(advert *messages.TopicAdvert) bool {
		return advert == nil || slices.ContainsFunc(tags, func(tag string) bool { return !slices.Contains(advert.Tags, tag) })
	}
	r.mu.Lock()
	advert := t.own
	r.mu.Unlock()
	if !lacks(advert) {
		return nil
	}
	t.signing.Lock()
	defer t.signing.Unlock()
	r.mu.Lock()
	advert = t.own // another publish may have added its tags meanwhile
	r.mu.Unlock()
	if stored := r.grant(t.id); stored != nil && (advert == nil || stored.Version > advert.Version) {
		advert = stored
	}
	if lacks(advert) || advert.State != messages.AdvertActive {
		if r.learnName(t); t.name.Load() == nil {
			return fmt.Errorf("%w: no advert has brought the name of %s; publish to it by name", messages.ErrUnknownTopic, t.id)
		}
		next := &messages.TopicAdvert{Topic: t.id, Name: t.label(), Publisher: r.publisher, Tags: tags}
		if advert != nil {
			next.Tags, next.Version = slices.Concat(tags, advert.Tags), max(advert.Version+1, uint64(time.Now().UnixNano()))
		}
		next.Tags = slices.Compact(slices.Sorted(slices.Values(next.Tags)))
		if err := next.Sign(identity.KeyFromSeed(topicname.Seed(next.Name))); err != nil {
			return err
		}
		advert = next
	}
	r.adopt(t, advert)
	r.mu.Lock()
	defer r.mu.Unlock()
	t.own = advert
	return nil
}

// grant returns the advert that names this node as a topic's publisher, or that deletes the topic.
func (r *Router) grant(id identity.Topic) (found *messages.TopicAdvert) {
	for _, advert := range r.pubsub.TopicAdverts(id) {
		if advert.State == messages.AdvertDeleted {
			return advert
		} else if advert.Publisher == r.publisher {
			found = advert
		}
	}
	return found
}

func startAdvert(advert *messages.TopicAdvert) messages.StartAdvertRequest {
	return messages.StartAdvertRequest{TopicCreateRequest: messages.TopicCreateRequest{Topic: advert.Topic, Advert: advert}}
}

// verified returns advert as it was signed, if that was for the topic id.
func verified(advert *messages.TopicAdvert, id identity.Topic) (*messages.TopicAdvert, error) {
	signed, err := wire.AsSigned(advert)
	if err == nil && signed.Topic != id {
		err = fmt.Errorf("%w: the advert is for %s and not %s", messages.ErrMalformed, signed.Topic, id)
	}
	return signed, err
}
