package publish

import (
	"context"

	"github.com/hearsay/hearsay/internal/process/memory"
)

// messageBytes is what a waiting message takes beside its payload.
const messageBytes = 256

// room is the memory for one topic's copies of payloads, until their receipts.
// It counts against the topic's share and the node's, so a topic that is held up leaves room for the others.
type room struct{ topic, node *memory.Pool }

func (t target) room() room { return room{t.topic.Publishes, t.service.env.Publishes} }

func (r room) tryTake(bytes int) bool {
	if !r.topic.TryTake(bytes) {
		return false
	}
	if !r.node.TryTake(bytes) {
		r.topic.Return(bytes)
		return false
	}
	return true
}

func (r room) take(ctx context.Context, bytes int) error {
	if err := r.topic.Take(ctx, bytes); err != nil {
		return err
	}
	if err := r.node.Take(ctx, bytes); err != nil {
		r.topic.Return(bytes)
		return err
	}
	return nil
}

func (r room) free(bytes int) {
	r.node.Return(bytes)
	r.topic.Return(bytes)
}
