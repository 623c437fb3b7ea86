package router

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/delivery"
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

// ErrSlowReader ends a subscription that passed its bound under the Disconnect policy.
var ErrSlowReader = delivery.ErrSlowReader

// SubscribeOptions says how to subscribe. The zero value reads losslessly from now.
type SubscribeOptions struct {
	// Name stands for the subscription in receipts and statistics. It defaults to
	// Group, Durable, or "sub-" and a number.
	Name string
	// Start is where each topic is read from. Start.After needs a single topic.
	Start messages.Start
	// Latest reads values in place of the log: each that a topic has, then a *CaughtUp, then each change to one.
	// A reader that falls far behind gets a gap, and then the present values of the keys that changed.
	Latest bool
	// Tags narrows the topics to those with an advert that has any of them.
	// Any node can use any tag.
	Tags []string
	// Publishers, unless empty, leaves out the events, gaps and forks of all other
	// publishers. Patterns and Tags then heed only the adverts that name one of them.
	Publishers []identity.Engine
	// Keys, unless empty, leaves out the events whose key none of these keys or patterns matches, and those
	// with no key. Gaps are all reported, since their keys are not known. A durable reader's position moves past what it leaves out.
	Keys []string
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
	// Queue names a durable queue that workers on any nodes share, in place of Durable and Group. It starts at the first event
	// that is retained. While the nodes are connected each job goes to one worker, and jobs with the same key are done in order.
	// In a partition a job may be done on both sides. Nodes share a queue if they give it the same Keys and Publishers.
	Queue string
	// AckWait, unless 0, takes an event back from a reader that has been silent on it for that long.
	AckWait time.Duration
	// MaxAttempts, unless 0, is how many deliveries of an event may fail before it is published on the topic DeadLetter, and
	// counts as acknowledged. Give both or neither. A durable reader then stores each attempt before it hands the event over.
	MaxAttempts int
	DeadLetter  string
	// MaxUnacked is how many events a durable, group or queue reader may hold
	// unacknowledged before it gets no more: by default 4,096, or 32 in a queue, and
	// no more bytes than a quarter of the node's memory budget.
	MaxUnacked int
	// Observer marks a reader that only looks, as the dashboard does. What it reads, drops and
	// misses counts for the subscription and not for its topics, so it sets off no alert.
	Observer bool
}

// Subscribe opens a subscription on topics. Each is a name, an identity, or a pattern
// over dotted names in which "*" is one segment and a final ">" is one or more.
// With Tags or Publishers, ">" alone covers owned topics too. Patterns and tags also
// take in topics that appear later, from their first event.
//
// It does not wait for a peer, and misses no event published after it returns.
// ctx bounds only this call.
func (r *Router) Subscribe(ctx context.Context, topics []string, options SubscribeOptions) (*Subscription, error) {
	s, err := r.body().Readers().Subscribe(ctx, topics, delivery.Options{
		Name: options.Name, Start: options.Start, Latest: options.Latest, Tags: options.Tags, Publishers: options.Publishers, Keys: options.Keys, SkipOwn: options.SkipOwn,
		Overflow: string(options.Overflow), MaxEvents: options.MaxEvents, MaxBytes: options.MaxBytes,
		Durable: options.Durable, Group: options.Group, MaxUnacked: options.MaxUnacked, Observer: options.Observer,
		Queue: options.Queue, AckWait: options.AckWait, MaxAttempts: options.MaxAttempts, DeadLetter: options.DeadLetter,
	})
	return (*Subscription)(s), err
}

// Subscription is a reader of one or more topics. Its methods are safe for concurrent use.
type Subscription delivery.Subscription

func (s *Subscription) body() *delivery.Subscription { return (*delivery.Subscription)(s) }

// Events yields the subscription's events until it is closed or ctx ends.
//
// A *GapError, *ForkError, *TopicError or *CaughtUp comes as an error in its place among
// the events, and the iteration goes on. Any other error is the last thing
// yielded. After the subscription's own Close there is none.
func (s *Subscription) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for {
			event, err := s.Next(ctx)
			if errors.Is(err, delivery.ErrUnsubscribed) || !yield(event, err) || err != nil && !isNotice(err) {
				return
			}
		}
	}
}

// Next waits for one event. After a *GapError, *ForkError, *TopicError or *CaughtUp, or
// when ctx ends, it can be called again.
func (s *Subscription) Next(ctx context.Context) (event Event, err error) {
	if err := s.body().Next(ctx, nil, &event.ref); err != nil {
		return Event{}, public(err)
	}
	event.load()
	return event, nil
}

// More reports whether Next would return at once. A reader that buffers its
// output can flush when it is false. In a group, another reader may be quicker.
func (s *Subscription) More() bool { return s.body().More() }

// Join adds a topic or a pattern to the subscription, and so to its group. It
// starts where the subscription's options say, or now if they name a position.
// Joining twice is harmless. A durable reader's topics are those it subscribed with.
func (s *Subscription) Join(ctx context.Context, topic string) error {
	return public(s.body().Join(ctx, topic))
}

// Leave removes a topic or a pattern that was subscribed to or joined. The events
// already delivered stay to be read. It fails with messages.ErrNotSubscribed.
func (s *Subscription) Leave(topic string) error { return public(s.body().Leave(topic)) }

// Name returns what stands for the subscription in receipts and statistics.
func (s *Subscription) Name() string { return s.body().Name() }

// Done is closed when the subscription has ended.
func (s *Subscription) Done() <-chan struct{} { return s.body().Done() }

// Err returns why the subscription has ended, or nil while it has not.
func (s *Subscription) Err() error { return public(s.body().Err()) }

// Close ends the subscription and discards what it has not read. A durable reader
// keeps its position, which is on disk when Close returns, and the rest of a group
// get what this one has not acknowledged. Closing again does nothing.
func (s *Subscription) Close() { s.body().Close() }

// Flush waits until a durable reader's position is on disk, as far as its
// acknowledgements have moved it. Ack does not wait for that. Close does, and only
// logs a failure, so call Flush, before or after, to learn of one. For other
// subscriptions it does nothing. It fails with errors.ErrUnsupported if the
// cursors of a PubSub engine of your own have no Flush method.
func (s *Subscription) Flush(ctx context.Context) error { return s.body().Flush(ctx) }
