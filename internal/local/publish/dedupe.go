package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/messages"
)

// ErrDedupeMismatch means that a dedupe ID was used before, for an event with other content.
var ErrDedupeMismatch = errors.New("the dedupe ID is taken")

// outcome is what became of a batch.
type outcome struct {
	// Receipt has the new events.
	engine.Receipt
	// published counts its messages, from the first, that are published.
	published int
	// inDoubt counts the messages after those that may have been.
	inDoubt int
	// duplicates counts the published ones that an earlier batch had published.
	duplicates int
	// first is the event that its first message had been published as, if any.
	first messages.Ref
}

// heldIDs are those of the batches that are under way. A retry waits for the try before it.
type heldIDs struct {
	mu sync.Mutex
	// released has a channel for each ID, which is closed when its batch has been answered.
	released map[retry.Hash]chan struct{}
}

func (h *heldIDs) hold(ctx context.Context, claims []retry.Claim) (release func(), err error) {
	own := make(chan struct{})
	for other := h.tryHold(claims, own); other != nil; other = h.tryHold(claims, own) {
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	ids := slices.Clone(claims) // the caller may reuse its own once it has the answer
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, claim := range ids {
			delete(h.released, claim.ID)
		}
		close(own)
	}, nil
}

// tryHold takes all the IDs, or else none and returns what to wait for.
func (h *heldIDs) tryHold(claims []retry.Claim, own chan struct{}) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, claim := range claims {
		if other := h.released[claim.ID]; other != nil {
			return other
		}
	}
	for _, claim := range claims {
		if claim != (retry.Claim{}) {
			h.released[claim.ID] = own
		}
	}
	return nil
}

// sendNew is send for messages with dedupe IDs, unless claims is nil. It stops before one whose ID was used for other content.
func (t target) sendNew(ctx context.Context, msgs []messages.EngineMessage, claims []retry.Claim, done func()) (o outcome) {
	if claims == nil {
		o.Receipt = t.send(ctx, msgs, nil, done)
		if o.Err == nil {
			o.published = len(msgs)
		} else {
			o.inDoubt = signed(o.Receipt)
		}
		return o
	}
	record, err := shared.Ability[retry.Record](t.service.env, "dedupe IDs")
	release := func() {}
	if err == nil {
		release, err = t.service.held.hold(ctx, claims)
	}
	if err != nil {
		done()
		return outcome{Receipt: engine.Receipt{Err: err}}
	}
	firsts, err := record.Recall(ctx, claims)
	b := sortOut(claims[:len(firsts)], firsts)
	if err != nil || len(b.fresh) == 0 {
		release()
		done()
		o.Err = err
	} else {
		o.Receipt = t.send(ctx, pick(msgs, b.fresh), pick(claims, b.fresh), func() { release(); done() })
	}
	if o.Err != nil {
		if count := signed(o.Receipt); count > 0 {
			o.inDoubt = b.fresh[count-1] + 1
		}
		return o
	}
	if b.count > 0 {
		o.first = firsts[0].Ref
	}
	// The try that published them may have failed for want of replicas or copies.
	if t.awaitsHolders() && b.earlier.Last > 0 {
		o.Err, o.inDoubt = record.AwaitHolders(ctx, t.topic.ID, b.earlier, t.newBatch()), b.count
	}
	if o.Err == nil {
		o.published, o.inDoubt, o.duplicates, o.Err = b.count, 0, b.count-len(b.fresh), b.mismatch
	}
	t.topic.Deduplicated.Add(uint64(b.count - len(b.fresh)))
	return o
}

// sorted is a batch's first count messages, after which comes the mismatch if there is one.
type sorted struct {
	count    int
	mismatch error
	// fresh are the indexes of the new messages.
	fresh []int
	// earlier spans the events that the others were published as.
	earlier seqs.Range
}

func sortOut(claims []retry.Claim, firsts []retry.First) (b sorted) {
	inBatch := map[retry.Hash]retry.Hash{}
	for i, claim := range claims {
		content, repeated := inBatch[claim.ID]
		if firsts[i].Seq > 0 {
			content, repeated = firsts[i].Content, true
		}
		switch {
		case !repeated || claim == retry.Claim{}:
			inBatch[claim.ID], b.fresh = claim.Content, append(b.fresh, i)
		case content != claim.Content:
			b.mismatch = fmt.Errorf("%w by an event with another payload, key or headers; repeat that one exactly, or give this one a new ID", ErrDedupeMismatch)
			return b
		case firsts[i].Seq > 0:
			b.earlier = seqs.Range{First: min(cmp.Or(b.earlier.First, firsts[i].Seq), firsts[i].Seq), Last: max(b.earlier.Last, firsts[i].Seq)}
		}
		b.count++
	}
	return b
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}
