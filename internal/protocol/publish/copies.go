package publish

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol/receipts"
)

// copyWaits answers each of a topic's durable batches once enough followers have given receipts for it.
type copyWaits struct {
	batches []*Batch
	// fresh says that a batch has come since the last update.
	fresh bool
}

func (w *copyWaits) add(b *Batch) { w.batches, w.fresh = append(w.batches, b), true }

func (w *copyWaits) update(copies *receipts.Copies) {
	if len(w.batches) == 0 {
		return
	}
	t := copies.Topic
	w.batches = slices.DeleteFunc(w.batches, func(b *Batch) bool {
		switch {
		case copies.Has(b.events, b.Copies):
			b.Answer(t.Env, nil)
		case t.Due(b.deadline()):
			b.Answer(t.Env, fmt.Errorf("%w: %d of %d other nodes stored the events in time (%d within reach follow the topic on disk); they are published and stay in this node's log, so do not publish them again",
				engine.ErrNotReplicated, copies.Count(b.events), b.Copies, copies.Followers()))
		default:
			return false
		}
		return true
	})
	if len(w.batches) > 0 {
		copies.Hurry(w.fresh)
	}
	w.fresh = false
}
