package router

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// This file joins inboxes to topics and parts them. All of it runs under Router.control.

// opened is a feed with its cursor, which the inbox does not read yet.
type opened struct {
	feed   *feed
	cursor engine.Cursor
}

// attach has an inbox read a topic, and the node follow it.
func (r *Router) attach(ctx context.Context, in *inbox, s selector, id identity.Topic, name string) error {
	if !in.wants(s, id) {
		return nil
	}
	o, err := r.open(ctx, in, s, id, name)
	if err != nil {
		return err
	}
	return r.begin(in, []opened{o})
}

// attachMatching attaches the topics of a pattern or tags. None is read until all
// have opened, or trying again after a failure would repeat their events.
func (r *Router) attachMatching(ctx context.Context, in *inbox, s selector) error {
	var all []opened
	for _, advert := range r.adverts() {
		if !s.matches(advert) || !in.wants(s, advert.Topic) {
			continue
		}
		switch o, err := r.open(ctx, in, s, advert.Topic, advert.Name); {
		case err == nil:
			all = append(all, o)
		case errors.Is(err, ErrNoInvitation):
			in.cannotFollow(advert, err)
		case !errors.Is(err, engine.ErrTopicDeleted):
			r.abandon(all...)
			return err
		}
	}
	return r.begin(in, all)
}

// wants reports whether a selector that covers a topic should attach it.
func (in *inbox) wants(s selector, id identity.Topic) bool {
	return in.attached[id] == nil && (s.pattern == nil || !in.ended[id])
}

func (r *Router) begin(in *inbox, all []opened) error {
	if err := in.add(all); err != nil {
		r.abandon(all...)
		return err
	}
	for _, o := range all {
		delete(in.ended, o.feed.topic.id)
	}
	return nil
}

func (r *Router) abandon(all ...opened) {
	for _, o := range all {
		o.cursor.Close()
		r.detach(o.feed)
	}
}

func (r *Router) open(ctx context.Context, in *inbox, s selector, id identity.Topic, name string) (opened, error) {
	f := &feed{inbox: in, remote: !s.local}
	// The feed is listed before its cursor opens, which keeps the topic's entry in the table.
	r.mu.Lock()
	t, err := r.topicLocked(id)
	if err != nil {
		r.mu.Unlock()
		return opened{}, err
	}
	if name != "" {
		t.name.Store(&name)
	}
	f.topic, f.ownBefore = t, t.published.Load()
	followed := slices.ContainsFunc(t.feeds, func(f *feed) bool { return f.remote })
	i, _ := slices.BinarySearchFunc(t.feeds, in.serial, func(f *feed, serial uint64) int { return cmp.Compare(f.inbox.serial, serial) })
	t.feeds = slices.Insert(slices.Clone(t.feeds), i, f)
	r.mu.Unlock()

	if f.secret, err = r.privacy(t); errors.Is(err, ErrNoInvitation) {
		f.remote = false // peers have not been asked
		r.detach(f)
		return opened{}, err
	}
	if position, ok := s.resume[id]; ok {
		s.start = messages.Start{After: position}
	}
	cursor, err := r.pubsub.OpenCursor(ctx, engine.CursorOptions{
		Topic: id, Start: s.start, Durable: in.options.Durable, Selector: s.text, Wake: f.wake,
	})
	if err != nil {
		r.detach(f)
		return opened{}, err
	}
	o := opened{f, cursor}
	if f.remote && !followed {
		if err := r.ask(messages.SubscribeRequest{TopicRequest: messages.TopicRequest{Topic: id}}); err != nil {
			r.abandon(o)
			return opened{}, err
		}
	}
	in.attached[id] = f
	return o, nil
}

// detach takes a feed off its topic. After the last, the node stops following,
// unless it is closing: then it should take the topic up again when it next starts.
func (r *Router) detach(f *feed) {
	t := f.topic
	delete(f.inbox.attached, t.id)
	r.mu.Lock()
	t.feeds = slices.DeleteFunc(slices.Clone(t.feeds), func(other *feed) bool { return other == f })
	followed := slices.ContainsFunc(t.feeds, func(f *feed) bool { return f.remote })
	r.mu.Unlock()
	if f.remote && !followed && !r.closing.Load() {
		if err := r.ask(messages.UnsubscribeRequest{TopicRequest: messages.TopicRequest{Topic: t.id}}); err != nil {
			r.log.Debug("cannot stop following a topic", "topic", t.label(), "error", err)
		}
	}
}
