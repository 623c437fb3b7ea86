package delivery

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/messages"
)

// Readers are the sources on one topic, in order of subscribing. The slice is replaced, never changed.
type Readers []*source

func (readers Readers) anyRemote() bool {
	return slices.ContainsFunc(readers, func(src *source) bool { return src.remote })
}

// DeliverLocal gives the readers a copy of messages of Local scope.
func (readers Readers) DeliverLocal(msgs []messages.EngineMessage) {
	if len(readers) == 0 {
		return
	}
	msgs, at := shared.Clone(msgs), time.Now().UnixNano()
	for _, src := range readers {
		if o := &src.inbox.options; !o.Latest && o.Queue == "" {
			src.deliverLocal(msgs, at)
		}
	}
}

// Outcome names the subscriptions that took this node's event with seq n or, if it is local, with ID n, and those that had no room.
func (readers Readers) Outcome(local bool, n uint64, attributes messages.Attributes) (accepted, dropped []string) {
	accepted, dropped = []string{}, []string{}
	for _, src := range readers {
		switch in := src.inbox; {
		case !in.takesOwn() || in.options.filtersKeys() && !src.wantsKey(attributes.Key()) || in.options.Latest && !record.IsPut(attributes):
		case local && in.options.Queue != "":
		case src.dropped(local, n):
			dropped = append(dropped, in.options.Name)
		default:
			accepted = append(accepted, in.options.Name)
		}
	}
	return accepted, dropped
}

// dropLog holds the latest of this node's own events that a source dropped on
// arrival, kept for their receipts.
type dropLog []dropRange

// dropRange is a range of seqs or, for Local messages, of IDs.
type dropRange struct {
	local       bool
	first, last uint64
}

func (r *dropLog) add(s span) {
	const most = 1024
	next := dropRange{local: s.local != nil}
	switch {
	case next.local:
		next.first, next.last = s.local[s.from].ID, s.local[s.to-1].ID
	case s.item.Run != nil && s.item.Run.Publisher() == s.source.inbox.env.Publisher:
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

func (r dropLog) has(local bool, n uint64) bool {
	return slices.ContainsFunc(r, func(r dropRange) bool { return r.local == local && r.first <= n && n <= r.last })
}

// dropped reports whether the source had no room for this node's event with that seq or, if it is local, that ID.
func (src *source) dropped(local bool, n uint64) (dropped bool) {
	in := src.inbox
	if in.bounded() {
		in.mu.Lock()
		dropped = in.err != nil
		in.catchUp(src)
		in.mu.Unlock()
	} else if !local {
		return false
	}
	in.wakeMu.Lock()
	defer in.wakeMu.Unlock()
	return dropped || src.refused.has(local, n)
}
