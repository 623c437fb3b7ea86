package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/local/delivery"
)

// stream writes one subscription to one response. A write can block for as long as the client likes,
// so it first encodes all that the subscription has taken from the logs: a client that has stopped then keeps no run in memory.
type stream struct {
	w       http.ResponseWriter
	sub     *hearsay.Subscription
	encoder encoder
	bearer  bearer
	// someKeys says that its bearer may be limited to the keys that it reads.
	someKeys bool
	// heartbeatEvery, unless 0, is the longest that it stays silent.
	heartbeatEvery time.Duration
	// count, unless 0, is how many events to send.
	count uint64
	// shared says that it is one of a group.
	shared bool
	// unacked is nil unless the client acknowledges or replies.
	unacked *unacked
	// taking ends, through drain, when the client wants no more events.
	taking context.Context
	drain  context.CancelFunc

	large *largeEvents

	buffer  []byte
	flushed time.Time
}

const (
	// fullBuffer is worth a write although more events are waiting.
	fullBuffer = 1536
	// keptBuffer is the largest that a stream keeps when it has little to send.
	keptBuffer = 5 << 10
)

func (s *stream) run(ctx context.Context, subscribed *Subscribed) {
	s.large.streams.Add(1)
	defer s.large.streams.Add(-1)
	s.buffer = s.encoder.notice(nil, &Notice{Subscribed: subscribed})
	err := s.flush()
	if err == nil {
		err = s.send(ctx)
	}
	if ended := s.bearer.tokenErr(); err != nil && ended != nil {
		s.buffer = s.encoder.notice(s.buffer, lastNotice(ended))
	} else if err != nil && ctx.Err() == nil {
		s.buffer = s.encoder.notice(s.buffer, lastNotice(err))
	}
	if lines, ok := s.encoder.(*ndjsonEncoder); ok {
		s.buffer = lines.endPadding(s.buffer)
	}
	_ = s.flush() // there is nobody left to tell
}

func (s *stream) send(ctx context.Context) error {
	err := s.sendEvents(ctx)
	if drained := errors.Is(err, context.Canceled) && ctx.Err() == nil; err != nil && !drained || s.unacked == nil {
		return err
	}
	// Closing now would hand the last events to the next reader.
	if err := s.await(ctx, s.unacked.isSettled); err != nil {
		return err
	}
	return s.sub.Flush(ctx) // a clean end says that the position is stored
}

func (s *stream) sendEvents(ctx context.Context) (err error) {
	var event hearsay.Event
	for sent := uint64(0); s.count == 0 || sent < s.count; {
		if s.unacked != nil {
			if err := s.await(s.taking, s.unacked.hasRoom); err != nil {
				return err
			}
		}
		// In a group, another reader may take what More saw, and leave this one waiting with events unsent.
		if s.shared || s.full() || !s.sub.More() {
			err = s.next(s.taking, &event)
		} else {
			event, err = s.sub.Next(s.taking)
		}
		if err != nil {
			// The end of a subscription's only topic is also its own, and would be returned for ever.
			notice := noticeOf(err)
			if notice == nil || notice.TopicEnded != nil && s.sub.Err() != nil {
				return err
			}
			if notice.Fork != nil && s.someKeys {
				notice.Fork.Proof = []byte{}
			}
			s.buffer = s.encoder.notice(s.buffer, notice)
			continue
		}
		var number uint64
		sent++
		if s.unacked != nil {
			number = s.unacked.add(event)
		}
		s.buffer = s.encoder.beginEvent(s.buffer, &event, number)
		var large *largeEvent
		if len(event.Data) > s.large.piece() {
			large = s.large.hold(s, event.ID(), event.Data)
		} else {
			s.buffer = s.encoder.endEvent(s.encoder.appendData(s.buffer, event.Data))
		}
		event = hearsay.Event{} // or it would keep its run
		if large != nil {
			if err := s.sendLarge(ctx, large); err != nil {
				return err
			}
		}
	}
	return nil
}

// full reports whether the buffer should be written before another event is taken.
func (s *stream) full() bool {
	const most = 1 << 20 // which only a subscription with a bound of its own reaches
	return len(s.buffer) >= most || len(s.buffer) >= fullBuffer && !(*delivery.Subscription)(s.sub).Buffered()
}

// sendLarge sends the payload of an event that has been begun. The next is probably large too, so it then waits for room.
func (s *stream) sendLarge(ctx context.Context, e *largeEvent) (err error) {
	for data := range slices.Chunk(e.data, s.large.piece()) {
		if err = s.write(); err != nil {
			break
		}
		e.moved()
		s.buffer = s.encoder.appendData(s.buffer, data)
	}
	s.large.release(s, e)
	if err != nil {
		return err
	}
	s.buffer = s.encoder.endEvent(s.buffer)
	return cmp.Or(s.flush(), s.large.awaitRoom(ctx))
}

// cutOff fails the write that is under way. Any goroutine may call it.
func (s *stream) cutOff() {
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Unix(1, 0)) // it fails only for a writer that cannot block
}

// next flushes, and waits for an event.
func (s *stream) next(ctx context.Context, event *hearsay.Event) (err error) {
	for {
		if err := s.flush(); err != nil {
			return err
		}
		if cap(s.buffer) > keptBuffer && !s.sub.More() {
			s.buffer = nil // a burst must not cost its size for as long as the stream lasts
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
		case <-s.unacked.retry():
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

func (s *stream) write() error {
	if cap(s.buffer) > max(2*len(s.buffer), keptBuffer) { // the subscription takes less at a time than it did
		s.buffer = bytes.Clone(s.buffer)
	}
	_, err := s.w.Write(s.buffer)
	s.buffer, s.flushed = s.buffer[:0], time.Now()
	return err
}

func (s *stream) flush() error {
	if len(s.buffer) == 0 {
		return nil
	}
	err := s.write()
	if err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}
