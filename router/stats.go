package router

import (
	"cmp"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/internal/local/topics"
)

// Counts says what became of the events that reached a subscription, or all the
// subscriptions of a topic. Delivered = Read + Dropped + Expired + Queued.
type Counts struct {
	Delivered uint64 `json:"delivered"`
	// Read were handed over.
	Read uint64 `json:"read"`
	// Dropped fell to an overflow policy, or were unread when their subscription closed.
	Dropped uint64 `json:"dropped"`
	Expired uint64 `json:"expired"`
	// Queued wait to be read.
	Queued uint64 `json:"queued"`
	// Missed never reached it, and were reported as gaps.
	Missed uint64 `json:"missed"`
}

// SubscriptionStats describes a subscription, or a whole group.
type SubscriptionStats struct {
	Name string `json:"name"`
	// Topics are the topics and patterns subscribed to, in order.
	Topics  []string `json:"topics"`
	Tags    []string `json:"tags"`
	Durable string   `json:"durable,omitempty"`
	Group   string   `json:"group,omitempty"`
	// Queue, if there is one, is also its Durable and its Group.
	Queue     string   `json:"queue,omitempty"`
	Overflow  Overflow `json:"overflow,omitempty"`
	MaxEvents int      `json:"max_events,omitempty"`
	MaxBytes  int      `json:"max_bytes,omitempty"`
	// Publishers, if there are any, are the only ones read. Queued and Delivered
	// then include other nodes' events until the reader has passed over them.
	Publishers []identity.Engine `json:"publishers,omitempty"`
	// Keys, if there are any, are the only ones read, and the counts include others likewise.
	Keys     []string `json:"keys,omitempty"`
	Observer bool     `json:"observer,omitempty"`
	// Readers is the number of subscriptions in the group, or 1.
	Readers int `json:"readers"`
	Counts
	// Unacked are read and not acknowledged. Redelivered were read again, and DeadLettered went to a dead-letter topic.
	Unacked      uint64 `json:"unacked"`
	Redelivered  uint64 `json:"redelivered"`
	DeadLettered uint64 `json:"dead_lettered,omitempty"`
	// Awaited are the events that it cannot go on without, and that the node has yet to get. It lists at most 256 ranges.
	Awaited []engine.Awaited `json:"awaited,omitempty"`
}

// TopicStats counts a topic's events since the node started.
type TopicStats struct {
	// Topic is the name or, if none is known, the identity.
	Topic   string         `json:"topic"`
	TopicID identity.Topic `json:"topic_id"`
	// Subscriptions names those on the topic, in order of subscribing.
	Subscriptions []string `json:"subscriptions"`
	// Published came from this node, with any scope.
	Published uint64 `json:"published"`
	// Deduplicated publishes made no event, since their dedupe ID had one.
	Deduplicated uint64 `json:"deduplicated"`
	// Failed counts the deliveries that failed, and DeadLettered the events that then went to a dead-letter topic.
	Failed       uint64 `json:"failed"`
	DeadLettered uint64 `json:"dead_lettered"`
	Counts
	// MissedBy names the last 8 readers that were told of a gap, the latest first.
	MissedBy []ReaderGaps `json:"missed_by,omitempty"`
}

// ReaderGaps is what the subscriptions of one name were told that they missed on a topic.
type ReaderGaps struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	Reader string `json:"reader"`
	Missed uint64 `json:"missed"`
	// Last is when it was last told.
	Last time.Time `json:"last"`
}

// Refusals count the messages that the Router did not hand over, by cause.
type Refusals struct {
	// Expired had expired when they were sent, or when they came for an engine.
	Expired uint64 `json:"expired"`
	// Invalid were P2PMessages with a bad signature, or replies that were not sealed as their request was.
	Invalid uint64 `json:"invalid"`
	// Replayed were P2PMessages that had come before, or were meant for an earlier run of this node.
	Replayed uint64 `json:"replayed"`
	// Unroutable had no engine or node to go to. A reply that comes late is one.
	Unroutable uint64 `json:"unroutable"`
	// MailboxFull were for an engine that had no room.
	MailboxFull uint64 `json:"mailbox_full"`
	// Notifications met a full mailbox.
	Notifications uint64 `json:"notifications"`
}

// Stats is a snapshot of the Router. Its lists are sorted by name, and never nil.
type Stats struct {
	Subscriptions []SubscriptionStats `json:"subscriptions"`
	Topics        []TopicStats        `json:"topics"`
	Refusals      Refusals            `json:"refusals"`
	// Limits are those that have been reached since the Router started.
	Limits []engine.Limit `json:"limits"`
}

// Stats returns the subscription's counts, which its group shares.
func (s *Subscription) Stats() SubscriptionStats { return subscriptionStats(s.body().Stats()) }

// Stats returns a snapshot of the subscriptions and topics. It is exact when no
// event is moving.
func (r *Router) Stats() Stats {
	env, readers := r.body().Env(), r.body().Readers()
	stats := Stats{Subscriptions: []SubscriptionStats{}, Topics: []TopicStats{}, Limits: env.Limits.List(), Refusals: Refusals{
		Expired: env.Refusals.Expired.Load(), Invalid: env.Refusals.Invalid.Load(), Replayed: env.Refusals.Replayed.Load(),
		Unroutable: env.Refusals.Unroutable.Load(), MailboxFull: env.Refusals.MailboxFull.Load(), Notifications: env.Refusals.Notifications.Load(),
	}}
	subscriptions, queued := readers.Stats()
	for _, s := range subscriptions {
		stats.Subscriptions = append(stats.Subscriptions, subscriptionStats(s))
	}
	for _, t := range r.body().Topics().Active() {
		s := TopicStats{Topic: t.Label(), TopicID: t.ID, Subscriptions: readers.Of(t.ID).Names(), Published: t.Published.Load(), Deduplicated: t.Deduplicated.Load(), Counts: counts(t.Counters.Load(queued[t]))}
		s.Failed, s.DeadLettered = t.Failed.Load(), t.DeadLettered.Load()
		for _, g := range t.MissedBy.List() {
			s.MissedBy = append(s.MissedBy, ReaderGaps{Reader: g.Reader, Missed: g.Missed, Last: g.Last})
		}
		stats.Topics = append(stats.Topics, s)
	}
	slices.SortFunc(stats.Topics, func(a, b TopicStats) int { return cmp.Compare(a.Topic, b.Topic) })
	return stats
}

func subscriptionStats(s delivery.Stats) SubscriptionStats {
	o := s.Options
	return SubscriptionStats{
		Name: o.Name, Topics: s.Topics, Tags: append([]string{}, o.Tags...), Durable: o.Durable, Group: o.Group, Queue: o.Queue,
		Overflow: Overflow(o.Overflow), MaxEvents: o.MaxEvents, MaxBytes: o.MaxBytes, Publishers: slices.Clone(o.Publishers), Keys: slices.Clone(o.Keys), Observer: o.Observer,
		Readers: s.Readers, Counts: counts(s.Counts), Unacked: s.Unacked, Redelivered: s.Redelivered, DeadLettered: s.DeadLettered, Awaited: s.Awaited,
	}
}

func counts(by topics.Counts) Counts {
	c := Counts{Read: by[topics.Read], Dropped: by[topics.Dropped], Expired: by[topics.Expired], Queued: by[topics.Queued], Missed: by[topics.Missed]}
	c.Delivered = c.Read + c.Dropped + c.Expired + c.Queued
	return c
}
