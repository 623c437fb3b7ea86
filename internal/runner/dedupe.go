package runner

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/format/seqs"
)

// Dedupe is the engine's [retry.Record].
type Dedupe struct{ m *machine }

// Recall reads the store on the caller's goroutine.
func (d Dedupe) Recall(claims []retry.Claim) ([]retry.First, error) {
	var recall func([]retry.Claim) ([]retry.First, error)
	var err error
	d.m.doForCaller(func() {
		// After a failed commit, the record may name events that are not durable.
		recall, err = d.m.node.Dedupe.Recaller(), d.m.node.Storage.CommitErr()
		if d.m.closing {
			err = engine.ErrClosed
		}
	})
	if err != nil {
		return nil, err
	}
	return recall(claims)
}

// AwaitReplicas waits until so many neighbours hold some events of this node.
func (d Dedupe) AwaitReplicas(ctx context.Context, topic identity.Topic, events seqs.Range, replicas int, deadline time.Time) error {
	return d.m.await(ctx, func(done func(error)) error {
		return d.m.node.AwaitReplicas(topic, events, engine.Batch{Replicas: replicas, Deadline: deadline}, done)
	})
}
