package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hearsay/hearsay"
)

// stream writes one subscription to one response. It flushes only when the buffer
// is full or nothing more is waiting.
type stream struct {
	w       http.ResponseWriter
	sub     *hearsay.Subscription
	encoder encoder
	// heartbeatEvery, unless 0, is the longest that it stays silent.
	heartbeatEvery time.Duration
	// count, unless 0, is how many events to send.
	count uint64
	// shared says that it is one of a group.
	shared bool
	// unacked is nil unless the client acknowledges or replies.
	unacked *unacked

	buffer  []byte
	flushed time.Time
}

func (s *stream) run(ctx context.Context, subscribed *Subscribed) {
	s.buffer = s.encoder.notice(nil, &Notice{Subscribed: subscribed})
	err := s.flush()
	if err == nil {
		err = s.send(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.buffer = s.encoder.notice(s.buffer, lastNotice(err))
	}
	if lines, ok := s.encoder.(*ndjsonEncoder); ok {
		s.buffer = lines.endPadding(s.buffer)
	}
	_ = s.flush() // there is nobody left to tell
}

func (s *stream) send(ctx context.Context) (err error) {
	var event hearsay.Event
	for sent := uint64(0); s.count == 0 || sent < s.count; {
		if s.unacked != nil {
			if err := s.await(ctx, s.unacked.hasRoom); err != nil {
				return err
			}
		}
		// In a group, another reader may take what More saw, and leave this one waiting with events unsent.
		if s.shared || len(s.buffer) >= streamBuffer || !s.sub.More() {
			err = s.next(ctx, &event)
		} else {
			event, err = s.sub.Next(ctx)
		}
		if err != nil {
			// The end of a subscription's only topic is also its own, and would be returned for ever.
			notice := noticeOf(err)
			if notice == nil || notice.TopicEnded != nil && s.sub.Err() != nil {
				return err
			}
			s.buffer = s.encoder.notice(s.buffer, notice)
			continue
		}
		var delivery uint64
		sent++
		if s.unacked != nil {
			delivery = s.unacked.add(event)
		}
		s.buffer = s.encoder.event(s.buffer, &event, delivery)
	}
	if s.unacked == nil {
		return nil
	}
	// Closing now would hand the last events to the next reader.
	if err := s.await(ctx, s.unacked.isEmpty); err != nil {
		return err
	}
	return s.sub.Flush(ctx) // a clean end says that the position is stored
}

// next flushes, and waits for an event.
func (s *stream) next(ctx context.Context, event *hearsay.Event) (err error) {
	for {
		if err := s.flush(); err != nil {
			return err
		}
		quiet, cancel := s.untilHeartbeat(ctx)
		*event, err = s.sub.Next(quiet)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil || s.sub.Err() != nil {
			return err
		}
		s.buffer = s.encoder.heartbeat(s.buffer)
	}
}

// untilHeartbeat counts from the last write, since a proxy sees nothing else.
func (s *stream) untilHeartbeat(ctx context.Context) (context.Context, func()) {
	if s.heartbeatEvery == 0 {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, s.flushed.Add(s.heartbeatEvery))
}

// await waits for acknowledgements until enough reports true.
func (s *stream) await(ctx context.Context, enough func() bool) error {
	for !enough() {
		if err := s.flush(); err != nil {
			return err
		}
		var err error
		quiet, cancel := s.untilHeartbeat(ctx)
		select {
		case <-s.unacked.changed:
		case <-s.sub.Done():
			err = s.sub.Err()
		case <-quiet.Done():
			err = ctx.Err()
			if err == nil {
				s.buffer = s.encoder.heartbeat(s.buffer)
			}
		}
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) flush() error {
	if len(s.buffer) == 0 {
		return nil
	}
	_, err := s.w.Write(s.buffer)
	s.flushed = time.Now()
	s.buffer = s.buffer[:0]
	if cap(s.buffer) > 4*streamBuffer {
		s.buffer = nil // one large event must not cost its size for as long as the stream lasts
	}
	if err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}
