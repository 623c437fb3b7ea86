package protocol

import (
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/format/topicname"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

const (
	// maxKeptAdverts is the most adverts in the store: those that this node issued,
	// its own grants, and the revocations and deletions of topics that it carries.
	maxKeptAdverts = directory.MaxAdverts / 2
	// Others cannot use up that room. Past maxKeptForPeers, nothing is stored that this node did not
	// ask for; past maxKeptForOwners, nothing that it did not issue. Its peers then remind it after a restart.
	maxKeptForOwners = maxKeptAdverts / 2
	maxKeptForPeers  = maxKeptAdverts / 8
)

// TopicAdverts returns the adverts of a topic or, if that is zero, of all topics.
func (n *Node) TopicAdverts(id identity.Topic) []*messages.TopicAdvert { return n.directory.Topic(id) }

// StartAdvert makes the node a carrier of a topic, and spreads advert unless it is nil.
func (n *Node) StartAdvert(id identity.Topic, advert *messages.TopicAdvert, done func(error)) error {
	if err := n.Health(); err != nil {
		return err
	}
	t, err := n.ownTopic(id, toPublish)
	if err != nil {
		return err
	}
	if advert != nil {
		if advert.Topic != id {
			return fmt.Errorf("%w: the advert is for %s and not %s", messages.ErrMalformed, advert.Topic, id)
		}
		if _, revoked := t.revoked[advert.Publisher]; revoked && advert.State < messages.AdvertRevoked {
			return remedy.Revoked(id, advert.Publisher)
		}
		if len(n.kept) >= maxKeptAdverts && !n.replacesKept(advert) {
			return n.limits.Refuse(limits.Adverts, "a node keeps at most %d adverts, one for each grant and each deleted topic; "+
				"delete a topic that has many grants, or create topics on another node", maxKeptAdverts)
		}
		n.Announce(advert)
		n.keep(n.directory.Grant(id, advert.Publisher))
	}
	t.setFlag(flagOffered, true)
	n.whenDurable(done)
	return nil
}

// replacesKept reports whether advert takes the place of one in the store.
func (n *Node) replacesKept(advert *messages.TopicAdvert) bool {
	return slices.ContainsFunc(n.directory.Topic(advert.Topic), func(old *messages.TopicAdvert) bool {
		replaced := old.Publisher == advert.Publisher || advert.State == messages.AdvertDeleted && old.State < messages.AdvertRevoked
		return replaced && n.kept[directory.ListingOf(old).Key]
	})
}

// StopAdvert undoes StartAdvert, and withdraws this node's advert of a named topic.
// Adverts that it cannot sign for lapse once nobody carries the topic.
func (n *Node) StopAdvert(id identity.Topic, done func(error)) {
	if t := n.byTopic[id]; t != nil {
		t.setFlag(flagOffered, false)
		t.advert = nil
	}
	n.releaseAdverts(id, func(a *messages.TopicAdvert) bool { return a.State < messages.AdvertRevoked })
	if own := n.directory.Grant(id, n.engine); own != nil && !id.Owned && own.State == messages.AdvertActive {
		n.Announce(n.namedAdvert(own, messages.AdvertWithdrawn))
	}
	n.whenDurable(done)
}

// namedAdvert signs this node's advert for the named topic of like, which has been verified.
func (n *Node) namedAdvert(like *messages.TopicAdvert, state messages.AdvertState) *messages.TopicAdvert {
	a := &messages.TopicAdvert{
		Topic: like.Topic, Name: like.Name, Tags: like.Tags, Publisher: n.engine, State: state,
		Created: time.Unix(0, n.now), Version: max(uint64(n.now), like.Version+1),
	}
	_ = a.Sign(identity.KeyFromSeed(topicname.Seed(like.Name))) // every field has passed the same check in like
	return a
}

func advertKey(a *messages.TopicAdvert) []byte {
	return slices.Concat([]byte{journal.KeyAdvert}, a.Topic.Bytes(), a.Publisher[:])
}

func (n *Node) keep(a *messages.TopicAdvert) {
	if a != nil {
		key := directory.ListingOf(a).Key
		n.directory.Pin(key, true)
		n.kept[key] = true
		n.disk.Put(advertKey(a), a.Bytes())
	}
}

// releaseAdverts stops keeping those of a topic's adverts that are no longer needed.
func (n *Node) releaseAdverts(id identity.Topic, needless func(*messages.TopicAdvert) bool) {
	for _, a := range n.directory.Topic(id) {
		if key := directory.ListingOf(a).Key; n.kept[key] && needless(a) {
			n.directory.Pin(key, false)
			delete(n.kept, key)
			n.disk.Delete(advertKey(a))
		}
	}
}

func (n *Node) onTopicAdvert(a *messages.TopicAdvert) {
	t := n.byTopic[a.Topic]
	if n.kept[directory.ListingOf(a).Key] || a.Topic.Owned && a.Publisher == n.engine && len(n.kept) < maxKeptForPeers {
		n.keep(a)
	}
	if t != nil {
		t.heed(a)
	}
}

// heed applies a revocation or deletion, and makes sure that a restart does not lose it.
func (t *topic) heed(a *messages.TopicAdvert) {
	if a.State < messages.AdvertRevoked {
		return
	}
	if kept := len(t.n.kept); kept < maxKeptForPeers || kept < maxKeptForOwners && t.has(flagMember) {
		t.n.keep(a)
	}
	if a.State == messages.AdvertDeleted {
		t.deleted = true
	} else {
		if t.revoked == nil {
			t.revoked = map[identity.Engine]uint64{}
		}
		t.revoked[a.Publisher] = a.LastSeq
	}
	t.replan()
}

// standing returns the last of publisher's events, up to seq, that no revocation takes away.
func (t *topic) standing(publisher identity.Engine, seq uint64) uint64 {
	if last, revoked := t.revoked[publisher]; revoked {
		return min(seq, last)
	}
	return seq
}

// grantOf returns an advert that names publisher, or nil.
func (t *topic) grantOf(publisher identity.Engine) *messages.TopicAdvert {
	if c := t.log.Chain(publisher); c != nil && c.Advert != nil {
		return c.Advert
	}
	return t.n.directory.Grant(t.id, publisher)
}

// ownGrant finds or makes the advert under which this node publishes on a topic.
func (n *Node) ownGrant(id identity.Topic, given *messages.TopicAdvert) (*messages.TopicAdvert, error) {
	t := n.byTopic[id]
	if t != nil && t.advert != nil && t.revoked == nil && (given == nil || given.Version <= t.advert.Version) {
		return t.advert, nil
	}
	if given != nil {
		if _, err := messages.ParseTopicAdvert(given.Bytes()); err != nil || given.Topic != id || given.Publisher != n.engine {
			return nil, fmt.Errorf("%w: the batch's advert must be signed, and name %s and %s", messages.ErrNotGranted, id, n.engine)
		}
		n.Announce(given)
	}
	own := n.directory.Grant(id, n.engine)
	if own == nil && t != nil {
		own = t.grantOf(n.engine)
	}
	if own == nil {
		own = given
	}
	if id.Owned {
		switch {
		case own == nil:
			return nil, remedy.NotGranted(id, n.engine)
		case own.State == messages.AdvertRevoked:
			return nil, remedy.Revoked(id, n.engine)
		}
		return own, nil
	}
	if own != nil && own.State == messages.AdvertActive {
		return own, nil
	}
	if own == nil {
		others := n.directory.Topic(id)
		if len(others) == 0 {
			return nil, fmt.Errorf("%w: no advert of %s has reached this node, so it does not know the name; publish by name", messages.ErrUnknownTopic, id)
		}
		own = others[0]
	}
	own = n.namedAdvert(own, messages.AdvertActive)
	n.Announce(own)
	return own, nil
}

func (n *Node) checkNotDeleted(id identity.Topic) error {
	if id.Owned && n.directory.Grant(id, identity.Engine{}) != nil {
		return fmt.Errorf("%w: %s; create a new one", engine.ErrTopicDeleted, id)
	}
	return nil
}
