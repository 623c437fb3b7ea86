package router

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// Receipt describes an event that was published.
type Receipt struct {
	// Topic is the topic's name or, for an owned topic, its identity as text.
	Topic     string          `json:"topic"`
	TopicID   identity.Topic  `json:"topic_id"`
	Publisher identity.Engine `json:"publisher"`
	// Seq and ID are zero for a message of Local scope.
	Seq uint64      `json:"seq"`
	ID  messages.ID `json:"id,omitzero"`
	// Accepted and Dropped name this node's subscriptions that took the event, and
	// those that had no room for it, in order of subscribing. They are never nil.
	Accepted []string `json:"accepted"`
	Dropped  []string `json:"dropped"`
}

// refusals are the latest of this node's own events that a feed dropped on
// arrival, kept for their receipts.
type refusals []refusal

// refusal is a range of seqs or, for Local messages, of IDs.
type refusal struct {
	local       bool
	first, last uint64
}

func (r *refusals) add(s span) {
	const most = 1024
	next := refusal{local: s.local != nil}
	switch {
	case next.local:
		next.first, next.last = s.local[s.from].ID, s.local[s.to-1].ID
	case s.item.Run.Publisher() == s.feed.inbox.router.publisher:
		next.first, next.last = s.seq(s.from), s.seq(s.to-1)
	default:
		return
	}
	if n := len(*r); n > 0 && (*r)[n-1].local == next.local && (*r)[n-1].last+1 == next.first {
		(*r)[n-1].last = next.last
		return
	}
	*r = append((*r)[max(len(*r)-most, 0):], next)
}

func (r refusals) has(local bool, n uint64) bool {
	return slices.ContainsFunc(r, func(r refusal) bool { return r.local == local && r.first <= n && n <= r.last })
}

// dropped reports whether the feed had no room for this node's event with that seq or, if it is local, that ID.
func (f *feed) dropped(local bool, n uint64) (dropped bool) {
	in := f.inbox
	if in.bounded() {
		in.mu.Lock()
		dropped = in.err != nil
		in.catchUp(f)
		in.mu.Unlock()
	} else if !local {
		return false
	}
	in.signal.Lock()
	defer in.signal.Unlock()
	return dropped || f.refused.has(local, n)
}
