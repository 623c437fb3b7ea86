// Package owner holds the keys of a node's owned topics and the invitations to its
// private ones, and signs their adverts. A key is saved before its topic is
// advertised, and deleted only after the advert that ends the topic is durable.
package owner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/messages"
)

// Router is what an Owner needs of the node's *local.Router.
type Router interface {
	Engine() *engine.Engine
	Limits() *limits.Tally
	Advertise(ctx context.Context, advert *messages.TopicAdvert) error
	AddInvitation(invitation *private.Invitation) error
	RemoveInvitation(topic identity.Topic)
}

// Owner acts for the topics whose keys a node holds. Its methods are safe for concurrent use.
type Owner struct {
	router Router
	pubsub engine.PubSub
	dir    *datadir.Dir

	mu          sync.Mutex
	keys        map[identity.Topic]identity.Key
	invitations map[identity.Topic]*private.Invitation
}

// New returns the owner of the keys in dir. With a nil dir, keys are kept in memory.
func New(r Router, pubsub engine.PubSub, dir *datadir.Dir) (*Owner, error) {
	o := &Owner{router: r, pubsub: pubsub, dir: dir, keys: map[identity.Topic]identity.Key{}, invitations: map[identity.Topic]*private.Invitation{}}
	if dir == nil {
		return o, nil
	}
	keys, err := dir.TopicKeys()
	for _, key := range keys {
		o.keys[identity.OwnedTopic(key)] = key
	}
	return o, errors.Join(err, o.loadInvitations())
}

// Create makes a topic on which this node may publish.
func (o *Owner) Create(ctx context.Context, tags []string, isPrivate bool) (identity.Topic, error) {
	key := identity.NewKey()
	advert := &messages.TopicAdvert{Topic: identity.OwnedTopic(key), Tags: tags, Publisher: o.pubsub.Engine().ID(), Private: isPrivate}
	if err := errors.Join(ctx.Err(), advert.Sign(key)); err != nil {
		return identity.Topic{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	var err error
	if isPrivate {
		err = o.addInvitation(private.New(key)) // before the key, for the reason in forget
	}
	if err == nil && o.dir != nil {
		err = o.dir.SaveTopicKey(key)
	}
	if err == nil {
		o.keys[advert.Topic] = key
		err = o.request(ctx, messages.TopicCreateRequest{Topic: advert.Topic, Advert: advert})
	}
	if err != nil {
		return identity.Topic{}, errors.Join(err, o.forget(advert.Topic))
	}
	return advert.Topic, nil
}

// Grant lets a publisher publish.
func (o *Owner) Grant(ctx context.Context, topic string, publisher identity.Engine) error {
	return o.advertise(ctx, topic, &messages.TopicAdvert{Publisher: publisher})
}

// Revoke ends a publisher's events at lastSeq.
func (o *Owner) Revoke(ctx context.Context, topic string, publisher identity.Engine, lastSeq uint64) error {
	return o.advertise(ctx, topic, &messages.TopicAdvert{Publisher: publisher, State: messages.AdvertRevoked, LastSeq: lastSeq})
}

func (o *Owner) advertise(ctx context.Context, topic string, advert *messages.TopicAdvert) error {
	if advert.Publisher.IsZero() {
		return fmt.Errorf("%w: no publisher is named; `hearsay status` on its node shows it", identity.ErrBadName)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.sign(topic, advert); err != nil {
		return err
	}
	return o.router.Advertise(ctx, advert)
}

// Delete ends a topic on every node, and destroys its key and its invitation.
func (o *Owner) Delete(ctx context.Context, topic string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	advert := &messages.TopicAdvert{State: messages.AdvertDeleted}
	if err := o.sign(topic, advert); err != nil {
		return err
	}
	err := o.request(ctx, messages.TopicDeleteRequest{TopicRequest: messages.TopicRequest{Topic: advert.Topic}, Advert: advert})
	if err != nil && !errors.Is(err, engine.ErrTopicDeleted) { // a crash or a backup can leave a deleted topic's key
		return err
	}
	return o.forget(advert.Topic)
}

// sign completes an advert so that it keeps the topic's tags and follows its earlier adverts.
func (o *Owner) sign(topic string, advert *messages.TopicAdvert) (err error) {
	advert.Topic, _, err = private.ParseTopic(topic)
	key, held := o.keys[advert.Topic]
	switch {
	case err != nil:
		return err
	case !advert.Topic.Owned:
		return fmt.Errorf("%w: %.80q is a named topic, which is open to all and has no owner; make an owned one with `hearsay topic create`", messages.ErrNotCreator, topic)
	case !held:
		return fmt.Errorf("%w: this node does not hold the key of %s; do this on the node that created it", messages.ErrNotCreator, advert.Topic)
	}
	advert.Version, advert.Private = uint64(time.Now().UnixNano()), o.invitations[advert.Topic] != nil
	for _, old := range o.pubsub.TopicAdverts(advert.Topic) {
		if old.Publisher == advert.Publisher && old.State == messages.AdvertRevoked && (advert.State != old.State || advert.LastSeq != old.LastSeq) {
			return remedy.Revoked(old.Topic, old.Publisher)
		}
		advert.Version = max(advert.Version, old.Version+1)
		if len(old.Tags) > 0 {
			advert.Tags = old.Tags
		}
		advert.Private = advert.Private || old.Private
	}
	return advert.Sign(key)
}

// request does not give up when ctx ends, since the key's fate depends on the answer.
func (o *Owner) request(ctx context.Context, request any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return o.router.Engine().Request(context.WithoutCancel(ctx), o.router.Engine(), request)
}

func (o *Owner) forget(topic identity.Topic) error {
	delete(o.keys, topic)
	if o.dir != nil {
		// First, so that a crash cannot leave a key whose grants would not say that the topic is private.
		if err := o.dir.DeleteTopicKey(topic); err != nil {
			return err
		}
	}
	return o.removeInvitation(topic)
}
