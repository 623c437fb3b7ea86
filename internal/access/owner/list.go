package owner

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Topic is what the adverts say of a topic. Its lists are sorted, and never nil.
type Topic struct {
	ID identity.Topic
	// Name is empty for an owned topic.
	Name string
	// Mine says that this node holds the topic's key.
	Mine bool
	// Private says that payloads are encrypted, and Joined that this node holds the secret.
	Private    bool
	Joined     bool
	Tags       []string
	Publishers []identity.Engine
	Revoked    []identity.Engine
}

// List returns the topics that are advertised, or owned or joined here, and not deleted: the named by name, then the owned.
func (o *Owner) List() []Topic {
	byID, deleted := map[identity.Topic]*Topic{}, map[identity.Topic]bool{}
	entry := func(id identity.Topic) *Topic {
		if byID[id] == nil {
			byID[id] = &Topic{ID: id, Tags: []string{}, Publishers: []identity.Engine{}, Revoked: []identity.Engine{}}
		}
		return byID[id]
	}
	o.mu.Lock()
	for id := range o.keys {
		entry(id).Mine = true
	}
	for id := range o.invitations {
		t := entry(id)
		t.Private, t.Joined = true, true
	}
	o.mu.Unlock()
	for _, advert := range o.pubsub.TopicAdverts(identity.Topic{}) {
		t := entry(advert.Topic)
		t.Name, t.Tags, t.Private = advert.Name, append(t.Tags, advert.Tags...), t.Private || advert.Private
		switch advert.State {
		case messages.AdvertActive, messages.AdvertWithdrawn:
			t.Publishers = append(t.Publishers, advert.Publisher)
		case messages.AdvertRevoked:
			t.Revoked = append(t.Revoked, advert.Publisher)
		case messages.AdvertDeleted:
			deleted[t.ID] = true
		}
	}
	list := []Topic{}
	byKey := func(a, b identity.Engine) int { return bytes.Compare(a[:], b[:]) }
	for id, t := range byID {
		if !deleted[id] {
			slices.Sort(t.Tags)
			t.Tags = slices.Compact(t.Tags)
			slices.SortFunc(t.Publishers, byKey)
			slices.SortFunc(t.Revoked, byKey)
			list = append(list, *t)
		}
	}
	slices.SortFunc(list, func(a, b Topic) int {
		return cmp.Or(cmp.Compare(a.ID.Bytes()[0], b.ID.Bytes()[0]), cmp.Compare(a.Name, b.Name), bytes.Compare(a.ID.Key[:], b.ID.Key[:]))
	})
	return list
}
