package router

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/node/inside"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// This file gives inboxes their selectors and takes them away. All of it runs under Router.control.

// join adds a selector to an inbox, whole or not at all.
func (r *Router) join(ctx context.Context, in *inbox, s selector) (err error) {
	if err := ctx.Err(); err != nil || slices.ContainsFunc(in.selectors, s.same) {
		return err
	}
	if len(in.selectors) >= maxTopics {
		return r.limits.Refuse(limits.Topics, "a subscription has at most %d topics and patterns; open another for the rest", maxTopics)
	}
	if s.watches() && s.start == (messages.Start{}) {
		s.start.NowAsOf = time.Now() // its cursors open as adverts come, and must all mean the same "now"
	}
	s.resume = inside.PositionsOf(ctx)
	r.setSelectors(in, append(slices.Clip(in.selectors), s))
	if s.watches() {
		err = r.attachMatching(ctx, in, s)
	} else {
		err = r.attach(ctx, in, s, s.topic, s.name)
	}
	if err != nil {
		_ = r.leave(in, s) // it was added just above
	}
	return err
}

// leave removes a selector. The topics that no other covers end at what has been delivered.
func (r *Router) leave(in *inbox, s selector) error {
	rest := slices.DeleteFunc(slices.Clone(in.selectors), s.same)
	if len(rest) == len(in.selectors) {
		return fmt.Errorf("%w to %s", messages.ErrNotSubscribed, s.text)
	}
	r.setSelectors(in, rest)
	for _, f := range in.attached {
		if !slices.ContainsFunc(rest, func(s selector) bool { return s.covers(f.topic.id, f.topic.label()) }) {
			r.detach(f)
			in.stop(f, nil)
		}
	}
	return nil
}

// endFeed takes a topic away from an inbox, which is told why after the mail it has.
func (r *Router) endFeed(f *feed, cause error) {
	in := f.inbox
	if in.attached[f.topic.id] != f {
		return
	}
	r.setSelectors(in, slices.DeleteFunc(slices.Clone(in.selectors), func(s selector) bool { return s.topic == f.topic.id }))
	r.detach(f)
	in.stop(f, cause)
	r.bar(f)
}

// bar keeps patterns from taking up an ended feed's topic again, which
// would repeat its events. Joining the topic itself lifts that.
func (r *Router) bar(f *feed) {
	in, id := f.inbox, f.topic.id
	if _, watching := r.watchers[in]; !watching {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if f.cursor == nil && f.taken == 0 { // it has nothing to repeat, and may only lack an invitation
		return
	}
	if advert := r.grant(id); advert != nil && advert.State == messages.AdvertDeleted { // no cursor opens on it
		return
	}
	if len(in.ended) >= maxTopics {
		in.fail(r.limits.Refuse(limits.Topics, "%d of the subscription's topics have ended, and it can keep track of no more; subscribe again", len(in.ended)))
		return
	}
	in.ended[id] = true
}

func (r *Router) setSelectors(in *inbox, selectors []selector) {
	in.mu.Lock()
	in.selectors = selectors
	in.mu.Unlock()
	if slices.ContainsFunc(selectors, selector.watches) {
		r.watchers[in] = struct{}{}
	} else {
		delete(r.watchers, in)
	}
	r.noteWatchers()
}

func (r *Router) noteWatchers() { r.watching.Store(len(r.watchers)+len(r.standing) > 0) }

// closeInbox ends an inbox and all its readers with cause, unless it has already failed.
func (r *Router) closeInbox(in *inbox, cause error) {
	in.mu.Lock()
	in.fail(cause)
	in.mu.Unlock()
	r.setSelectors(in, nil)
	for _, f := range in.attached {
		r.detach(f)
	}
	r.readers -= in.counted
	in.counted = 0
	if r.shared[in.options.Group] == in {
		delete(r.shared, in.options.Group)
	}
	if r.durables[in.options.Durable] == in {
		delete(r.durables, in.options.Durable)
	}
	r.mu.Lock()
	delete(r.inboxes, in)
	r.mu.Unlock()
}
