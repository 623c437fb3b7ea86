package router

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

func (r *Router) createTopic(from identity.Engine, request messages.TopicCreateRequest) (err error) {
	if err := wire.CheckScope(request.Scope); err != nil {
		return err
	}
	if from.IsZero() {
		return fmt.Errorf("%w: the request has no sender to record as creator; set Mail.From", messages.ErrMalformed)
	}
	if request.Advert != nil {
		if request.Advert, err = verified(request.Advert, request.Topic); err != nil {
			return err
		}
	}
	r.mu.Lock()
	t, err := r.topicLocked(request.Topic)
	if err == nil && !t.creator.IsZero() {
		err = fmt.Errorf("%w: %s created %s; subscribe or publish to it as it is", messages.ErrTopicExists, t.creator, t.label())
	}
	if err == nil {
		t.creator = from
	}
	r.mu.Unlock()
	if err != nil || request.Scope == messages.ScopeLocal {
		return err
	}
	if err := r.ask(messages.StartAdvertRequest{TopicCreateRequest: request}); err != nil {
		r.forgetCreator(t)
		return err
	}
	if request.Advert != nil {
		r.discover(request.Advert)
	}
	return nil
}

func (r *Router) deleteTopic(from identity.Engine, request messages.TopicDeleteRequest) error {
	t, creator, known := r.lookUp(request.Topic)
	switch {
	case request.Advert != nil:
		// The topic's signature proves ownership, also after a restart, when no creator is on record.
		advert, err := verified(request.Advert, request.Topic)
		if err != nil {
			return err
		}
		if advert.State != messages.AdvertDeleted {
			return fmt.Errorf("%w: the advert of a TopicDeleteRequest must be in state Deleted", messages.ErrMalformed)
		}
		if err := r.ask(startAdvert(advert)); err != nil {
			return err
		}
	case !known:
		return fmt.Errorf("%w: %s; check its identity", messages.ErrUnknownTopic, request.Topic)
	case creator.IsZero() || creator != from:
		return fmt.Errorf("%w: %s did not create %s; unsubscribe instead", messages.ErrNotCreator, from, request.Topic)
	}
	if err := r.ask(messages.StopAdvertRequest{TopicRequest: request.TopicRequest}); err != nil {
		return err
	}
	if t != nil {
		r.control.Lock()
		for _, f := range r.feedsOf(t) {
			r.endFeed(f, engine.ErrTopicDeleted)
		}
		r.control.Unlock()
		r.forgetCreator(t)
	}
	return nil
}

func (r *Router) subscribeEngine(from identity.Engine, request messages.TopicSubRequest) error {
	if err := wire.CheckScope(request.Scope); err != nil {
		return err
	}
	local := request.Scope == messages.ScopeLocal
	if _, _, known := r.lookUp(request.Topic); local && !known {
		return fmt.Errorf("%w: %s; create it first, or subscribe with scope Any", messages.ErrUnknownTopic, request.Topic)
	}
	r.control.Lock()
	defer r.control.Unlock()
	e := r.localEngine(from)
	if e == nil {
		return fmt.Errorf("%w back to %s; register it with the Router before it subscribes", messages.ErrNoRoute, from)
	}
	s := selector{text: request.Topic.String(), topic: request.Topic, start: request.Start, local: local}
	if slices.ContainsFunc(e.reader.inbox.selectors, s.same) {
		return fmt.Errorf("%w to %s", messages.ErrAlreadySubscribed, request.Topic)
	}
	return r.join(r.ctx, e.reader.inbox, s)
}

func (r *Router) unsubscribeEngine(from identity.Engine, request messages.TopicUnsubRequest) error {
	r.control.Lock()
	defer r.control.Unlock()
	if e := r.localEngine(from); e != nil {
		return r.leave(e.reader.inbox, selector{text: request.Topic.String(), topic: request.Topic})
	}
	return fmt.Errorf("%w to %s", messages.ErrNotSubscribed, request.Topic)
}

// lookUp returns a topic's entry, if any, and whether it is created, subscribed to or advertised.
func (r *Router) lookUp(id identity.Topic) (t *topic, creator identity.Engine, known bool) {
	r.mu.Lock()
	if t = r.topics[id]; t != nil {
		creator, known = t.creator, !t.creator.IsZero() || len(t.feeds) > 0
	}
	r.mu.Unlock()
	active := func(a *messages.TopicAdvert) bool { return a.State == messages.AdvertActive }
	return t, creator, known || !id.IsZero() && slices.ContainsFunc(r.pubsub.TopicAdverts(id), active)
}

func (r *Router) forgetCreator(t *topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.creator, t.own, t.known = identity.Engine{}, nil, nil
}
