package topics

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// LearnName looks in the adverts for the name of a named topic that was given by its identity.
func (tb *Table) LearnName(t *Topic) {
	if !t.Unnamed() {
		return
	}
	if adverts := tb.env.PubSub.TopicAdverts(t.ID); len(adverts) > 0 {
		t.name.Store(&adverts[0].Name)
	}
}

// Grant returns the advert that names this node as a topic's publisher, or that deletes the topic.
func (tb *Table) Grant(id identity.Topic) (found *messages.TopicAdvert) {
	for _, advert := range tb.env.PubSub.TopicAdverts(id) {
		if advert.State == messages.AdvertDeleted {
			return advert
		} else if advert.Publisher == tb.env.Publisher {
			found = advert
		}
	}
	return found
}

// Verified returns advert as it was signed, if that was for the topic id.
func Verified(advert *messages.TopicAdvert, id identity.Topic) (*messages.TopicAdvert, error) {
	signed, err := wire.AsSigned(advert)
	if err == nil && signed.Topic != id {
		err = fmt.Errorf("%w: the advert is for %s and not %s", messages.ErrMalformed, signed.Topic, id)
	}
	return signed, err
}

// Record keeps a verified advert that this node is about to publish under.
func (tb *Table) Record(t *Topic, advert *messages.TopicAdvert) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	t.SetName(advert.Name)
	if known := t.Known.Load(); known == nil || advert.Version >= known.Version {
		t.Known.Store(advert)
	}
}

// Adverts returns PubSub's, and this node's own, which it may not have seen yet
// and never sees if their messages are all Local.
func (tb *Table) Adverts() []*messages.TopicAdvert {
	adverts := slices.Clone(tb.env.PubSub.TopicAdverts(identity.Topic{}))
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for _, t := range tb.byID {
		if known := t.Known.Load(); known != nil {
			adverts = append(adverts, known)
		}
	}
	return adverts
}

// NextAdvert returns a channel that is closed when an advert has come.
func (tb *Table) NextAdvert() <-chan struct{} {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return tb.nextAdvert.Next()
}

// AdvertArrived wakes those who wait on NextAdvert.
func (tb *Table) AdvertArrived() {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.nextAdvert.Send()
}

// Secret returns the invitation to a topic, or nil.
func (tb *Table) Secret(id identity.Topic) *private.Invitation {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return tb.secrets[id]
}

// SetSecret keeps an invitation in memory or, given nil, forgets it. Open subscriptions keep theirs.
func (tb *Table) SetSecret(id identity.Topic, secret *private.Invitation) error {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	switch {
	case secret == nil:
		delete(tb.secrets, id)
	case len(tb.secrets) >= maxInvitations && tb.secrets[id] == nil:
		return tb.env.Limits.Refuse(limits.Invitations, "the node holds %d invitations; remove some", maxInvitations)
	default:
		tb.secrets[id] = secret
	}
	return nil
}

// Privacy returns the secret of a private topic, or nil for another. It fails with
// ErrNoInvitation, or with messages.ErrUnknownTopic if no advert says which the topic is.
func (tb *Table) Privacy(t *Topic) (*private.Invitation, error) {
	if !t.ID.Owned {
		return nil, nil
	}
	if secret := tb.Secret(t.ID); secret != nil || t.public.Load() {
		return secret, nil
	}
	adverts := tb.env.PubSub.TopicAdverts(t.ID)
	if known := t.Known.Load(); known != nil {
		adverts = append(adverts[:len(adverts):len(adverts)], known)
	}
	if len(adverts) == 0 {
		return nil, messages.ErrUnknownTopic
	}
	var err error
	for _, advert := range adverts {
		if advert.State == messages.AdvertDeleted {
			return nil, fmt.Errorf("%w: %s; create a new one", engine.ErrTopicDeleted, t.ID)
		} else if advert.Private {
			err = remedy.NoInvitation(t.ID)
		}
	}
	t.public.Store(err == nil)
	return nil, err
}
