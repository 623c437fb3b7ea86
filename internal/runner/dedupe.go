package runner

import (
	"context"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/format/seqs"
)

// Dedupe is the engine's [retry.Record].
type Dedupe struct{ m *machine }

// Recall reads the store on the caller's goroutine.
func (d Dedupe) Recall(ctx context.Context, claims []retry.Claim) ([]retry.First, error) {
	var recall func([]retry.Claim) ([]retry.First, error)
	var err error
	var unstored bool
	d.m.doForCaller(func() {
		recall, unstored, err = d.m.node.Dedupe.Recaller(), d.m.node.Storage.HasCommit(), d.m.node.Storage.CommitErr()
		if d.m.closing {
			err = engine.ErrClosed
		}
	})
	if err != nil {
		return nil, err
	}
	firsts, err := recall(claims)
	// A batch that fails leaves its signed events in the log and on record, perhaps before they are durable.
	if err == nil && unstored && slices.ContainsFunc(firsts, func(first retry.First) bool { return first.Seq > 0 }) {
		err = d.m.await(ctx, func(done func(error)) error {
			d.m.node.Storage.WhenDurable(done)
			return nil
		})
	}
	return firsts, err
}

// AwaitHolders waits until some events of this node have a batch's replicas and copies.
func (d Dedupe) AwaitHolders(ctx context.Context, topic identity.Topic, events seqs.Range, batch engine.Batch) error {
	return d.m.await(ctx, func(done func(error)) error {
		return d.m.node.AwaitHolders(topic, events, batch, done)
	})
}
