package router

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// topic is the Router's entry for a topic. Router.mu guards what is not atomic.
type topic struct {
	id      identity.Topic
	name    atomic.Pointer[string]
	creator identity.Engine
	// feeds are in order of subscribing. The slice is replaced, never changed.
	feeds  []*feed
	lastID uint64
	public bool // it is owned, and its adverts have shown that it is not private
	// own is the advert that Publish sends with each batch, and known the last
	// advert from this node that was verified and matched against patterns.
	own, known *messages.TopicAdvert
	signing    sync.Mutex // held while own is replaced
	// toldRefused are the feeds that have been told that a relay refuses the topic.
	toldRefused []*feed

	published atomic.Uint64
	tally     tally
	missedBy  missedBy
}

// label is the topic's name or, if it has none that is known, its identity.
func (t *topic) label() string {
	if name := t.name.Load(); name != nil {
		return *name
	}
	return t.id.String()
}

// firstID starts a series of message IDs. It is random so that no series meets
// one from before a restart, whatever the clock did.
func firstID() uint64 { return rand.Uint64N(1 << 62) }

// topicLocked returns the entry for id, and makes one if need be.
func (r *Router) topicLocked(id identity.Topic) (*topic, error) {
	if t := r.topics[id]; t != nil {
		return t, nil
	}
	if id.IsZero() {
		return nil, fmt.Errorf("%w: no topic is named; get one from identity.NamedTopic or OwnedTopic", messages.ErrMalformed)
	}
	if len(r.topics) >= maxTopics {
		// An entry that nobody reads or created holds only counters and caches.
		maps.DeleteFunc(r.topics, func(_ identity.Topic, t *topic) bool { return len(t.feeds) == 0 && t.creator.IsZero() })
		maps.DeleteFunc(r.names, func(_ string, t *topic) bool { return r.topics[t.id] != t })
	}
	if len(r.topics) >= maxTopics {
		return nil, r.limits.Refuse(limits.Topics, "the node has %d topics in use; leave or delete some", len(r.topics))
	}
	t := &topic{id: id, lastID: firstID()}
	r.topics[id] = t
	return t, nil
}

// dropTopic removes a topic's entry, unless somebody reads it or created it.
func (r *Router) dropTopic(id identity.Topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.topics[id]; t != nil && len(t.feeds) == 0 && t.creator.IsZero() {
		delete(r.topics, id)
		delete(r.names, t.label())
		delete(r.names, id.String())
	}
}

// resolve returns the entry for a topic's name or identity. Deriving a key is
// slow, so names are remembered.
func (r *Router) resolve(text string) (*topic, error) {
	r.mu.Lock()
	t := r.names[text]
	r.mu.Unlock()
	if t != nil {
		return t, nil
	}
	id, name, err := private.ParseTopic(text)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if t, err = r.topicLocked(id); err != nil {
		return nil, err
	}
	if name == "" {
		r.names[id.String()] = t
	} else {
		t.name.Store(&name)
		r.names[name] = t
	}
	return t, nil
}

// learnName looks in the adverts for the name of a named topic that was given by its identity.
func (r *Router) learnName(t *topic) {
	if t.id.Owned || t.name.Load() != nil {
		return
	}
	if adverts := r.pubsub.TopicAdverts(t.id); len(adverts) > 0 {
		t.name.Store(&adverts[0].Name)
	}
}

func (r *Router) feedsOf(t *topic) []*feed {
	r.mu.Lock()
	defer r.mu.Unlock()
	return t.feeds
}

func (r *Router) allInboxes() []*inbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.inboxes))
}
