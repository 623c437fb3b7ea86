package publish

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/internal/protocol/tree"
)

// widenEvery is how often a publish that still lacks replicas asks one more neighbour.
const widenEvery = env.Second / 2

// Replicas asks neighbours to hold one topic's durable batches, and passes each batch on when enough do.
type Replicas struct {
	Topic *topiclog.Topic
	// IsChild reports whether a neighbour gets the topic's events anyway.
	IsChild func(*link.Link) bool

	batches []*Batch
	holders map[*link.Link]holder
}

// holder is a neighbour that was asked, and the seqs that it says it holds.
type holder struct {
	askedAt     int64
	first, last uint64
}

// OnKept takes a neighbour's answer.
func (r *Replicas) OnKept(l *link.Link, kept *wire.Kept) {
	if h, asked := r.holders[l]; asked {
		r.holders[l] = holder{h.askedAt, kept.First, kept.Last}
		r.Topic.Touch()
	}
}

// ForgetLink stops counting on a neighbour.
func (r *Replicas) ForgetLink(l *link.Link) { delete(r.holders, l) }

// update gives onHeld each batch that has its replicas.
func (r *Replicas) update(onHeld func(*Batch)) {
	t, asks := r.Topic, 0
	r.batches = slices.DeleteFunc(r.batches, func(b *Batch) bool {
		switch held := r.count(b); {
		case held >= b.Replicas:
			onHeld(b)
		case t.Due(b.deadline()):
			b.Answer(t.Env, fmt.Errorf("%w: %d of %d peers held the events in time (%d are connected); they are published and stay in this node's log, so do not publish them again",
				engine.ErrNotReplicated, held, b.Replicas, len(t.Map.Links.All)))
		default:
			asks = max(asks, b.Replicas+int((t.Env.Now-b.durableAt)/widenEvery))
			return false
		}
		return true
	})
	if asks > 0 {
		r.ask(asks)
		t.Due(t.Env.Now + widenEvery)
	}
}

func (r *Replicas) count(b *Batch) (held int) {
	for _, h := range r.holders {
		if h.first <= b.events.First && b.events.Last <= h.last {
			held++
		}
	}
	return held
}

// ask asks count neighbours, children first, and renews each lease at a third of its time.
func (r *Replicas) ask(count int) {
	t := r.Topic
	if r.holders == nil {
		r.holders = map[*link.Link]holder{}
	}
	for _, children := range []bool{true, false} {
		for _, l := range t.Map.Links.All {
			if count == 0 || l.Stalled || r.IsChild(l) != children {
				continue
			}
			count--
			if h := r.holders[l]; t.Env.Now-h.askedAt > tree.KeepLease/3 {
				r.holders[l] = holder{t.Env.Now, h.first, h.last}
				l.Send(&wire.Keep{Topic: t.ID})
			}
		}
	}
}
