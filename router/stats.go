package router

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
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
	Topics    []string `json:"topics"`
	Tags      []string `json:"tags"`
	Durable   string   `json:"durable,omitempty"`
	Group     string   `json:"group,omitempty"`
	Overflow  Overflow `json:"overflow,omitempty"`
	MaxEvents int      `json:"max_events,omitempty"`
	MaxBytes  int      `json:"max_bytes,omitempty"`
	// Publishers, if there are any, are the only ones read. Queued and Delivered
	// then include other nodes' events until the reader has passed over them.
	Publishers []identity.Engine `json:"publishers,omitempty"`
	Observer   bool              `json:"observer,omitempty"`
	// Readers is the number of subscriptions in the group, or 1.
	Readers int `json:"readers"`
	Counts
	// Unacked are read and not acknowledged. Redelivered were read again after a reader closed.
	Unacked     uint64 `json:"unacked"`
	Redelivered uint64 `json:"redelivered"`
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
	Counts
	// MissedBy names the last 8 readers that were told of a gap, the latest first.
	MissedBy []ReaderGaps `json:"missed_by,omitempty"`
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

type counter int

const (
	countRead counter = iota
	countDropped
	countExpired
	countMissed
	counters
)

type tally [counters]atomic.Uint64

func (f *feed) count(c counter, events int) {
	f.inbox.tally[c].Add(uint64(events))
	if f.inbox.options.Observer {
		return
	}
	f.topic.tally[c].Add(uint64(events))
	if c == countMissed {
		f.topic.missedBy.add(f.inbox.options.Name, uint64(events))
	}
}

func (t *tally) counts(queued uint64) Counts {
	c := Counts{Read: t[countRead].Load(), Dropped: t[countDropped].Load(), Expired: t[countExpired].Load(), Missed: t[countMissed].Load(), Queued: queued}
	c.Delivered = c.Read + c.Dropped + c.Expired + c.Queued
	return c
}

// eachQueued visits the events that wait to be read, wherever they are.
func (in *inbox) eachQueued(visit func(f *feed, events int)) {
	for _, s := range in.queue.spans {
		if s.isEvents() && !s.skip {
			visit(s.feed, s.len())
		}
	}
	for _, f := range in.feeds {
		for ; f != nil; f = f.successor {
			visit(f, f.unread())
		}
	}
}

// awaited asks the cursors, if they can say. Those of a PubSub engine of the user's own may not.
func (in *inbox) awaited() (list []engine.Awaited) {
	const most = 256
	for _, f := range in.feeds {
		if cursor, ok := f.cursor.(interface{ Awaited() []engine.Awaited }); ok {
			list = append(list, cursor.Awaited()...)
		}
	}
	slices.SortStableFunc(list, func(a, b engine.Awaited) int {
		return cmp.Or(a.Since.Compare(b.Since), slices.Compare(a.TopicID.Key[:], b.TopicID.Key[:]))
	})
	return list[:min(len(list), most)]
}

// Stats returns the subscription's counts, which its group shares.
func (s *Subscription) Stats() SubscriptionStats { return s.inbox.stats(map[*topic]uint64{}) }

// stats describes the inbox, and adds what it has queued to byTopic.
func (in *inbox) stats(byTopic map[*topic]uint64) SubscriptionStats {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range in.feeds {
		if in.bounded() && f.cursor != nil && f.unread() > 0 {
			in.catchUp(f)
		}
	}
	var queued uint64
	in.eachQueued(func(f *feed, events int) {
		queued += uint64(events)
		if !in.options.Observer {
			byTopic[f.topic] += uint64(events)
		}
	})
	o := in.options
	stats := SubscriptionStats{
		Name: o.Name, Topics: texts(in.selectors), Tags: append([]string{}, o.Tags...), Durable: o.Durable, Group: o.Group,
		Overflow: o.Overflow, MaxEvents: o.MaxEvents, MaxBytes: o.MaxBytes, Publishers: slices.Clone(o.Publishers), Observer: o.Observer,
		Counts: in.tally.counts(queued), Unacked: uint64(len(in.returned)), Redelivered: in.redelivered, Awaited: in.awaited(),
	}
	in.signal.Lock()
	defer in.signal.Unlock()
	stats.Readers = len(in.readers)
	for _, s := range in.readers {
		stats.Unacked += uint64(len(s.held))
	}
	return stats
}

// Stats returns a snapshot of the subscriptions and topics. It is exact when no
// event is moving.
func (r *Router) Stats() Stats {
	stats := Stats{Subscriptions: []SubscriptionStats{}, Topics: []TopicStats{}, Refusals: Refusals{
		Expired: r.refusals.expired.Load(), Invalid: r.refusals.invalid.Load(), Replayed: r.refusals.replayed.Load(),
		Unroutable: r.refusals.unroutable.Load(), MailboxFull: r.refusals.mailboxFull.Load(), Notifications: r.refusals.notifications.Load(),
	}}
	stats.Limits = r.limits.List()
	inboxes, queued := r.allInboxes(), map[*topic]uint64{}
	slices.SortFunc(inboxes, func(a, b *inbox) int {
		return cmp.Or(cmp.Compare(a.options.Name, b.options.Name), cmp.Compare(a.serial, b.serial))
	})
	for _, in := range inboxes {
		if s := in.stats(queued); !in.ofEngine || len(s.Topics) > 0 || s.Queued > 0 {
			stats.Subscriptions = append(stats.Subscriptions, s)
		}
	}
	r.mu.Lock()
	for _, t := range r.topics {
		s := TopicStats{Topic: t.label(), TopicID: t.id, Subscriptions: []string{}, Published: t.published.Load(), Counts: t.tally.counts(queued[t]), MissedBy: t.missedBy.list()}
		for _, f := range t.feeds {
			s.Subscriptions = append(s.Subscriptions, f.inbox.options.Name)
		}
		if len(t.feeds) > 0 || !t.creator.IsZero() || s.Published > 0 || s.Counts != (Counts{}) {
			stats.Topics = append(stats.Topics, s)
		}
	}
	r.mu.Unlock()
	slices.SortFunc(stats.Topics, func(a, b TopicStats) int { return cmp.Compare(a.Topic, b.Topic) })
	return stats
}
