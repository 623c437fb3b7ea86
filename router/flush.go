package router

import (
	"context"
	"fmt"
)

// flusher is a cursor that can wait for the store. One of a PubSub engine of the user's own may not be.
type flusher interface {
	// Flush covers the acknowledgements of all the engine's cursors, open or closed.
	Flush(ctx context.Context) error
}

// Flush waits until a durable reader's position is on disk, as far as its
// acknowledgements have moved it. Ack does not wait for that. Close does, and only
// logs a failure, so call Flush, before or after, to learn of one. For other
// subscriptions it does nothing.
func (s *Subscription) Flush(ctx context.Context) error {
	in := s.inbox
	in.mu.Lock()
	cursor, ok := in.acked.(flusher)
	in.mu.Unlock()
	if !ok {
		return nil
	}
	if err := cursor.Flush(ctx); err != nil {
		return fmt.Errorf("the last acknowledgements of %q are not known to be stored, so their events may come again: %w", in.options.Durable, err)
	}
	return nil
}
