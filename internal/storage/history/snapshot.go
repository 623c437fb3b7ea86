package history

import (
	"context"
	"errors"
	"io"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/messages"
)

// snapshot reads a log from its start to where it ended when opened.
type snapshot struct {
	cursor engine.Cursor
	wake   task.Signal
}

func openSnapshot(ctx context.Context, pubsub engine.PubSub, topic identity.Topic) (s *snapshot, err error) {
	s = &snapshot{wake: task.NewSignal()}
	s.cursor, err = pubsub.OpenCursor(ctx, engine.CursorOptions{Topic: topic, Start: messages.Start{Beginning: true}, Wake: s.wake.Raise})
	if err != nil {
		return nil, err
	}
	s.cursor.Stop()
	return s, nil
}

func (s *snapshot) each(ctx context.Context, visit func(engine.Item) error) error {
	for ctx.Err() == nil {
		items, err := s.cursor.Read(1 << 20)
		for _, item := range items {
			if err := visit(item); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(items) == 0:
			select {
			case <-s.wake:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}
