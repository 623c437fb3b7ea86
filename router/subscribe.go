package router

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// Overflow is what a bounded subscription does with an event that does not fit.
type Overflow string

// The overflow policies. What they drop is counted, and the reader is told.
const (
	// DropOldest makes room by dropping the events that have waited longest.
	DropOldest Overflow = "drop-oldest"
	// RejectNew drops the event that does not fit.
	RejectNew Overflow = "reject-new"
	// Disconnect ends the subscription with ErrSlowReader.
	Disconnect Overflow = "disconnect"
)

const (
	maxNameBytes   = 128
	defaultUnacked = 4096
	// maxUnackedBytes is how much payload a reader may hold unacknowledged, plus one event.
	maxUnackedBytes = 64 << 20
)

// SubscribeOptions says how to subscribe. The zero value reads losslessly from now.
type SubscribeOptions struct {
	// Name stands for the subscription in receipts and statistics. It defaults to
	// Group, Durable, or "sub-" and a number.
	Name string
	// Start is where each topic is read from. Start.After needs a single topic.
	Start messages.Start
	// Tags narrows the topics to those with an advert that has any of them.
	// Any node can use any tag.
	Tags []string
	// Publishers, unless empty, leaves out the events, gaps and forks of all other
	// publishers. Patterns and Tags then heed only the adverts that name one of them.
	Publishers []identity.Engine
	// SkipOwn leaves out the events that this node published.
	SkipOwn bool
	// Overflow, unless empty, bounds what waits to be read at MaxEvents, at MaxBytes
	// of payload, or at both. An empty payload counts as one byte.
	Overflow  Overflow
	MaxEvents int
	MaxBytes  int
	// Durable names a stored position, which moves as events are acknowledged.
	// Start applies only while there is none.
	Durable string
	// Group names a set of subscriptions, alike in topics and options, of which
	// only one gets each event. What one has not acknowledged when it closes goes to another.
	Group string
	// MaxUnacked is how many events a durable or group reader may hold
	// unacknowledged before it gets no more: by default 4,096, and at most 64 MiB.
	MaxUnacked int
	// Observer marks a reader that only looks, as the dashboard does. What it reads, drops and
	// misses counts for the subscription and not for its topics, so it sets off no alert.
	Observer bool
}

func (o *SubscribeOptions) check() error {
	refuse := func(why string, args ...any) error {
		return fmt.Errorf("%w: %s", messages.ErrMalformed, fmt.Sprintf(why, args...))
	}
	for _, name := range []string{o.Name, o.Durable, o.Group} {
		if len(name) > maxNameBytes || !record.IsText(name) {
			return refuse("the name %.80q must be at most %d bytes of UTF-8 with no control characters", name, maxNameBytes)
		}
	}
	for _, tag := range o.Tags {
		if tag == "" || len(tag) > messages.MaxTagBytes || !record.IsText(tag) {
			return refuse("tag %.80q must be 1 to %d bytes of UTF-8 with no control characters", tag, messages.MaxTagBytes)
		}
	}
	bounded := o.Overflow != "" || o.MaxEvents != 0 || o.MaxBytes != 0
	switch {
	case bounded && o.Overflow != DropOldest && o.Overflow != RejectNew && o.Overflow != Disconnect:
		return refuse("the overflow policy is %.40q; choose %s, %s or %s", o.Overflow, DropOldest, RejectNew, Disconnect)
	case bounded && (min(o.MaxEvents, o.MaxBytes) < 0 || max(o.MaxEvents, o.MaxBytes) < 1):
		return refuse("a subscription's bound must be at least 1; leave it out to read losslessly")
	case bounded && o.Durable != "":
		return refuse("a durable reader loses nothing, so it takes no bound; leave out one or the other")
	case o.Observer && (o.Durable != "" || o.Group != ""):
		return refuse("an observer only looks, so it is neither durable nor in a group; leave out one or the other")
	case o.MaxUnacked < 0:
		return refuse("the most unacknowledged events must be at least 1")
	}
	return nil
}

// Subscribe opens a subscription on topics. Each is a name, an identity, or a pattern
// over dotted names in which "*" is one segment and a final ">" is one or more.
// With Tags or Publishers, ">" alone covers owned topics too. Patterns and tags also
// take in topics that appear later, from their first event.
//
// It does not wait for a peer, and misses no event published after it returns.
// ctx bounds only this call.
func (r *Router) Subscribe(ctx context.Context, topics []string, options SubscribeOptions) (*Subscription, error) {
	if err := cmp.Or(ctx.Err(), options.check()); err != nil {
		return nil, err
	}
	options.Tags = slices.Compact(slices.Sorted(slices.Values(options.Tags)))
	by, err := newPublisherFilter(options.Publishers)
	if err != nil {
		return nil, err
	}
	options.Publishers = by
	var selectors []selector
	for _, text := range topics {
		s, err := parseSelector(text, options.Tags)
		if err != nil {
			return nil, err
		}
		s.by = by
		if !slices.ContainsFunc(selectors, s.same) {
			selectors = append(selectors, s)
		}
	}
	switch {
	case len(selectors) == 0:
		return nil, fmt.Errorf("%w: no topic to subscribe to; name one", messages.ErrMalformed)
	case !options.Start.After.IsZero() && (len(selectors) > 1 || selectors[0].watches()):
		return nil, fmt.Errorf("%w: a position belongs to one topic; to resume several, a pattern or a tag, use a durable reader", messages.ErrMalformed)
	}

	r.control.Lock()
	defer r.control.Unlock()
	switch {
	case r.closing.Load():
		return nil, errClosed
	case r.readers >= maxSubscriptions:
		return nil, r.limits.Refuse(limits.Subscriptions, "the node has %d subscriptions; close some", r.readers)
	case r.shared[options.Group] != nil:
		return r.joinGroup(r.shared[options.Group], selectors, options)
	case r.durables[options.Durable] != nil:
		return nil, fmt.Errorf("%w: close the other subscription of %.80q, or put both in one group", engine.ErrDurableInUse, options.Durable)
	}
	if options.Durable != "" {
		return r.openDurable(ctx, selectors, options)
	}
	return r.openInbox(ctx, selectors, options, options.Start)
}

// openInbox returns the first reader of a new inbox, whose patterns and tags start at watchFrom.
func (r *Router) openInbox(ctx context.Context, selectors []selector, options SubscribeOptions, watchFrom messages.Start) (*Subscription, error) {
	in := r.newInbox(options)
	reader := r.newReader(in)
	for _, s := range selectors {
		if s.start = options.Start; s.watches() {
			s.start = watchFrom
		}
		if err := r.join(ctx, in, s); err != nil {
			r.closeInbox(in, err)
			return nil, err
		}
	}
	return reader, nil
}

func (r *Router) joinGroup(in *inbox, selectors []selector, o SubscribeOptions) (*Subscription, error) {
	g := in.options
	alike := len(selectors) == len(in.selectors) && slices.Equal(o.Tags, g.Tags) && o.SkipOwn == g.SkipOwn &&
		slices.Equal(o.Publishers, g.Publishers) && o.Overflow == g.Overflow && o.MaxEvents == g.MaxEvents && o.MaxBytes == g.MaxBytes
	for _, s := range selectors {
		alike = alike && slices.ContainsFunc(in.selectors, s.same)
	}
	if o.Durable != g.Durable {
		return nil, fmt.Errorf("%w: the group %.80q has the durable name %q, and this reader %q; give the same, or name another group",
			messages.ErrMalformed, g.Group, g.Durable, o.Durable)
	}
	if !alike {
		return nil, fmt.Errorf("%w: the group %.80q reads %q; give the same topics, tags, publishers, bound and choice of own events, or name another group",
			messages.ErrMalformed, g.Group, texts(in.selectors))
	}
	reader := r.newReader(in)
	reader.window = cmp.Or(o.MaxUnacked, defaultUnacked)
	return reader, nil
}

func (r *Router) newReader(in *inbox) *Subscription {
	s := &Subscription{
		inbox: in, window: cmp.Or(in.options.MaxUnacked, defaultUnacked),
		wake: make(chan struct{}, 1), done: make(chan struct{}), held: map[*claim]struct{}{},
	}
	r.readers++
	in.counted++
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err != nil {
		s.end(in.err)
	}
	in.signal.Lock()
	defer in.signal.Unlock()
	in.readers = append(in.readers, s)
	return s
}

// closeReader closes a subscription and, after its group's last, the inbox.
func (r *Router) closeReader(s *Subscription) {
	in := s.inbox
	in.mu.Lock()
	open := s.err == nil
	if open {
		s.release()
		s.end(errUnsubscribed)
		in.signal.Lock()
		in.readers = slices.DeleteFunc(in.readers, func(other *Subscription) bool { return other == s })
		in.signal.Unlock()
		in.wakeReaders()
	}
	failed := in.err != nil
	in.mu.Unlock()
	if open {
		r.readers--
		in.counted--
	}
	if failed || in.counted == 0 {
		r.closeInbox(in, errUnsubscribed)
	}
}
