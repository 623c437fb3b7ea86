package delivery

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/local/match"
	"github.com/hearsay/hearsay/internal/local/topics"
)

// Stats is what a router.SubscriptionStats is made from.
type Stats struct {
	Options                            Options
	Topics                             []string
	Readers                            int
	Counts                             topics.Counts
	Unacked, Redelivered, DeadLettered uint64
	Awaited                            []engine.Awaited
}

// Stats describes the subscriptions, by name, and says how many events are queued on each topic.
func (r *Registry) Stats() (list []Stats, queued map[*topics.Topic]uint64) {
	inboxes, queued := r.allInboxes(), map[*topics.Topic]uint64{}
	slices.SortFunc(inboxes, func(a, b *inbox) int {
		return cmp.Or(cmp.Compare(a.options.Name, b.options.Name), cmp.Compare(a.serial, b.serial))
	})
	for _, in := range inboxes {
		s := in.stats(queued)
		if !in.ofEngine || len(s.Topics) > 0 || s.Counts[topics.Queued] > 0 {
			list = append(list, s)
		}
	}
	return list, queued
}

// Names returns the names of the subscriptions.
func (readers Readers) Names() []string {
	names := make([]string, len(readers))
	for i, src := range readers {
		names[i] = src.inbox.options.Name
	}
	return names
}

// eachQueued visits the events that wait to be read, wherever they are.
func (in *inbox) eachQueued(visit func(src *source, events int)) {
	for _, s := range in.queue.spans {
		if s.isEvents() && !s.skip {
			visit(s.source, s.len())
		}
	}
	for _, src := range in.sources {
		for ; src != nil; src = src.successor {
			visit(src, src.unread())
		}
	}
}

// awaited asks the cursors, if they can say. Those of a PubSub engine of the user's own may not.
func (in *inbox) awaited() (list []engine.Awaited) {
	const most = 256
	for _, src := range in.sources {
		if cursor, ok := src.cursor.(interface{ Awaited() []engine.Awaited }); ok {
			list = append(list, cursor.Awaited()...)
		}
	}
	slices.SortStableFunc(list, func(a, b engine.Awaited) int {
		return cmp.Or(a.Since.Compare(b.Since), slices.Compare(a.TopicID.Key[:], b.TopicID.Key[:]))
	})
	return list[:min(len(list), most)]
}

// Stats returns the subscription's counts, which its group shares.
func (s *Subscription) Stats() Stats { return s.inbox.stats(map[*topics.Topic]uint64{}) }

// stats describes the inbox, and adds what it has queued to byTopic.
func (in *inbox) stats(byTopic map[*topics.Topic]uint64) Stats {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, src := range in.sources {
		if in.bounded() && src.cursor != nil && src.unread() > 0 {
			in.catchUp(src)
		}
	}
	var queued uint64
	in.eachQueued(func(src *source, events int) {
		queued += uint64(events)
		if !in.options.Observer {
			byTopic[src.topic] += uint64(events)
		}
	})
	stats := Stats{
		Options: in.options, Topics: match.Texts(in.selection.selectors), Counts: in.counters.Load(queued),
		Unacked: uint64(in.retries.len()), Redelivered: in.retries.redelivered, DeadLettered: in.retries.deadLetters.sent, Awaited: in.awaited(),
	}
	in.wakeMu.Lock()
	defer in.wakeMu.Unlock()
	stats.Readers = len(in.readers)
	for _, s := range in.readers {
		stats.Unacked += uint64(s.worker.held.Len())
	}
	return stats
}
