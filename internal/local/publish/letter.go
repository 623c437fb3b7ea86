package publish

import (
	"context"
	"errors"

	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/messages"
)

// PublishLetter publishes a dead letter. It does so once for each job, unless the node cannot remember its dedupe ID.
func (s *Service) PublishLetter(ctx context.Context, l delivery.Letter) error {
	event, options := Outgoing{Data: l.Data, Key: l.Key, Headers: l.Headers, Dedupe: l.Dedupe}, Options{Protocol: l.Protocol}
	_, err := s.Publish(ctx, l.Topic, event, options)
	switch {
	case errors.Is(err, ErrDedupeMismatch): // it went before, after another attempt
		return nil
	case errors.Is(err, messages.ErrLimit), errors.Is(err, errors.ErrUnsupported):
		event.Dedupe = ""
		_, err = s.Publish(ctx, l.Topic, event, options)
	}
	return err
}
