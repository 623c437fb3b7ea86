package router

import (
	"errors"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// discover adds an advert's topic to the subscriptions whose patterns or tags
// match it. The advert must be among r.adverts first: a subscription that is
// just starting then either finds it there, or is found here.
func (r *Router) discover(adverts ...*messages.TopicAdvert) {
	if !r.watching.Load() {
		return
	}
	r.control.Lock()
	defer r.control.Unlock()
	for _, advert := range adverts {
		for in := range r.watchers {
			i := slices.IndexFunc(in.selectors, func(s selector) bool { return s.watches() && s.matches(advert) && in.wants(s, advert.Topic) })
			if i < 0 {
				continue
			}
			err := r.attach(r.ctx, in, in.selectors[i], advert.Topic, advert.Name)
			if err != nil && !errors.Is(err, engine.ErrTopicDeleted) && !r.closing.Load() {
				in.cannotFollow(advert, err)
			}
		}
		r.extendDurables(advert)
	}
}

// rediscover makes up for adverts that the Router may not have been told of.
func (r *Router) rediscover() {
	if r.watching.Load() {
		r.discover(r.adverts()...)
	}
}

// adopt records a verified advert that this node is about to publish under, and
// lets patterns take up its topic before the first event.
func (r *Router) adopt(t *topic, advert *messages.TopicAdvert) {
	r.mu.Lock()
	if advert.Name != "" {
		t.name.Store(&advert.Name)
	}
	if t.known == nil || advert.Version >= t.known.Version {
		t.known = advert
	}
	r.mu.Unlock()
	r.discover(advert)
}

// adverts returns PubSub's, and this node's own, which it may not have seen yet
// and never sees if their messages are all Local.
func (r *Router) adverts() []*messages.TopicAdvert {
	adverts := slices.Clone(r.pubsub.TopicAdverts(identity.Topic{}))
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.topics {
		if t.known != nil {
			adverts = append(adverts, t.known)
		}
	}
	return adverts
}

// nextNews returns a channel that is closed when an advert has come.
func (r *Router) nextNews() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.news == nil {
		r.news = make(chan struct{})
	}
	return r.news
}

func (r *Router) announceNews() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.news != nil {
		close(r.news)
		r.news = nil
	}
}
