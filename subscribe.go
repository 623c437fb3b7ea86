package hearsay

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

// Subscription is a reader of one or more topics. Range over its Events, and
// Close it when done. See [router.Subscription] for the rest: Next, More, Join,
// Leave, Flush and Stats.
type Subscription = router.Subscription

// Event is one verified event: its Data, Topic, Publisher, Seq and Time. See
// [router.Event] for its methods, among them Ack, Reply, ID and Position.
type Event = router.Event

// Position is a place in one node's log of one topic. It can be saved as text.
type Position = messages.Position

// Subscribe reads a topic, or every topic that a pattern matches: "*" is one
// segment of a dotted name, and a final ">" is one or more. A pattern also takes
// in topics that appear later, from their first event.
//
// By default it starts now, and is lossless. It does not wait for a peer, yet
// misses no event published after it returns. ctx bounds only this call.
func (n *Node) Subscribe(ctx context.Context, topic string, options ...SubscribeOption) (*Subscription, error) {
	s := option.Apply(options)
	sub, err := n.parts().Router.Readers().Subscribe(ctx, append([]string{topic}, s.Also...), s.Options)
	return (*Subscription)(sub), err
}

// A SubscribeOption configures [Node.Subscribe]. The zero value sets nothing.
type SubscribeOption option.ForSubscribe

func subscribeOption(set func(*option.Subscription)) SubscribeOption {
	return option.Make[SubscribeOption](set)
}

// FromStart starts at the first event that any reachable node retains.
func FromStart() SubscribeOption { return from(messages.Start{Beginning: true}) }

// FromTime starts at the events published at or after t, by their publishers' clocks.
func FromTime(t time.Time) SubscribeOption {
	return from(messages.Start{Time: t, Beginning: t.IsZero()})
}

// After resumes a single topic right after an event's Position. Another node's
// position fails with [ErrForeignPosition]. The zero Position is now.
func After(position Position) SubscribeOption { return from(messages.Start{After: position}) }

func from(start messages.Start) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Start = start })
}

// Also reads more topics or patterns into the same inbox. A topic that several
// of them cover is read once.
func Also(topics ...string) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Also = append(s.Also, topics...) })
}

// Tagged reads only topics that are advertised with any of these tags. With the
// pattern ">" that is every such topic, named or owned.
//
// Any node can put any tag on a topic. To read only nodes that you trust, add [PublishedBy].
func Tagged(tags ...string) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Tags = append(s.Tags, tags...) })
}

// PublishedBy reads only the events that one of these publishers signed: at least
// 1 and at most 256, each a node's [Node.PublisherID]. Patterns and tags then take in
// only the topics that are advertised for them, and ">" is all of those, named or owned.
func PublishedBy(publishers ...identity.Engine) SubscribeOption {
	if len(publishers) == 0 {
		publishers = []identity.Engine{{}} // which is refused: an empty list must not let everyone in
	}
	return subscribeOption(func(s *option.Subscription) { s.Publishers = append(s.Publishers, publishers...) })
}

// Keyed reads only the events whose [Key] one of these matches: at least 1 and at most 256 keys, or patterns
// like those for topics. Gaps are all reported, and a durable reader's position moves past the other events.
func Keyed(patterns ...string) SubscribeOption {
	if len(patterns) == 0 {
		patterns = []string{""} // which is refused: an empty list must not let everything in
	}
	return subscribeOption(func(s *option.Subscription) { s.Keys = append(s.Keys, patterns...) })
}

// SkipOwn leaves out the events that this node published.
func SkipOwn() SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.SkipOwn = true })
}

// Named names the subscription in receipts and in [Status].
func Named(name string) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Name = name })
}

// Overflow is what a bounded subscription does with an event that does not fit.
type Overflow = router.Overflow

// The overflow policies. The reader gets a [GapError] for what the first two drop.
const (
	// DropOldest makes room by dropping the events that have waited longest.
	DropOldest = router.DropOldest
	// RejectNew drops the event that does not fit.
	RejectNew = router.RejectNew
	// Disconnect ends the subscription with ErrSlowReader.
	Disconnect = router.Disconnect
)

// MaxEvents bounds the events that wait to be read, for a reader that would
// rather lose events than fall behind. n must be at least 1.
func MaxEvents(n int, policy Overflow) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.MaxEvents, s.Overflow = bound(n), string(policy) })
}

// MaxBytes is [MaxEvents] for bytes of payload. With both, the later policy applies.
func MaxBytes(n int, policy Overflow) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.MaxBytes, s.Overflow = bound(n), string(policy) })
}

// bound turns 0, which would mean no bound, into a value that Subscribe refuses.
func bound(n int) int {
	if n == 0 {
		return -1
	}
	return n
}

// Group shares the events among this node's subscriptions with the same name,
// topics and options. Each event must be acknowledged with its Ack method: what a
// subscription has not acknowledged when it closes goes to another. The group ends
// with its last subscription, unless it is also Durable.
func Group(name string) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Group = name })
}

// MaxUnacked is how many events a [Durable], [Group] or [Queue] reader may hold
// unacknowledged before it has to wait. The default is 4,096, or 32 in a queue.
func MaxUnacked(n int) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.MaxUnacked = bound(n) })
}
