package router

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/messages"
)

var errUnsubscribed = fmt.Errorf("the subscription is %w", engine.ErrClosed)

// Subscription is a reader of one or more topics. Its methods are safe for concurrent use.
type Subscription struct {
	inbox  *inbox
	window int
	wake   chan struct{}
	done   chan struct{}

	// inbox.mu guards the rest.
	err       error
	held      map[*claim]struct{}
	heldBytes int
	turns     uint64
	notice    *claim   // the last one handed over
	told      []*claim // the notices before it that no later event's acknowledgement has confirmed
}

// Events yields the subscription's events until it is closed or ctx ends.
//
// A *GapError, *ForkError or *TopicError comes as an error in its place among
// the events, and the iteration goes on. Any other error is the last thing
// yielded. After the subscription's own Close there is none.
func (s *Subscription) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for {
			event, err := s.next(ctx, nil)
			if errors.Is(err, errUnsubscribed) || !yield(event, err) || err != nil && !isNotice(err) {
				return
			}
		}
	}
}

// Next waits for one event. After a *GapError, *ForkError or *TopicError, or
// when ctx ends, it can be called again.
func (s *Subscription) Next(ctx context.Context) (Event, error) { return s.next(ctx, nil) }

func (s *Subscription) next(ctx context.Context, stop <-chan struct{}) (event Event, err error) {
	in := s.inbox
	for waited := false; ; waited = true {
		if err := ctx.Err(); err != nil {
			return event, err
		}
		in.mu.Lock()
		ready := s.ready()
		if ready {
			err = s.take(&event)
		}
		in.mu.Unlock()
		if ready {
			if waited {
				poke(s.wake) // another goroutine may be waiting on this subscription
			}
			if err != nil {
				in.reap()
			}
			return event, err
		}
		select {
		case <-s.wake:
		case <-s.done:
		case <-ctx.Done():
		case <-stop:
			return event, engine.ErrClosed
		}
	}
}

// More reports whether Next would return at once. A reader that buffers its
// output can flush when it is false. In a group, another reader may be quicker.
func (s *Subscription) More() bool {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	return s.ready()
}

// ready reports whether take has something to return.
func (s *Subscription) ready() bool {
	in := s.inbox
	if s.err != nil {
		return true
	}
	if len(s.held) >= s.window || s.heldBytes >= maxUnackedBytes {
		return false
	}
	return len(in.returned) > 0 || in.advance() || s.err != nil
}

// take hands over the next event or notice.
func (s *Subscription) take(event *Event) error {
	in := s.inbox
	if s.err != nil {
		return s.err
	}
	s.settleNotice()
	var next span
	var c *claim
	if len(in.returned) > 0 {
		c, in.returned = in.returned[0], in.returned[1:]
		next, event.Redelivered = c.span, true
		if next.expired() {
			next = next.gap(messages.GapExpired)
		}
		in.redelivered++
	} else {
		next = in.pop()
		if in.acknowledges() {
			c = in.claim(next)
		}
	}
	if c != nil {
		s.turns++
		c.turn = s.turns
	}
	if !next.isEvents() {
		s.notice, *event = c, Event{}
		return next.notice()
	}
	next.fill(event)
	event.reader = s
	if c != nil {
		s.hold(c)
		event.claim = c
	}
	return nil
}

// Join adds a topic or a pattern to the subscription, and so to its group. It
// starts where the subscription's options say, or now if they name a position.
// Joining twice is harmless. A durable reader's topics are those it subscribed with.
func (s *Subscription) Join(ctx context.Context, topic string) error {
	return s.change(topic, func(r *Router, in *inbox, joined selector) error {
		if in.options.Start.After.IsZero() {
			joined.start = in.options.Start
		}
		return r.join(ctx, in, joined)
	})
}

// Leave removes a topic or a pattern that was subscribed to or joined. The events
// already delivered stay to be read. It fails with messages.ErrNotSubscribed.
func (s *Subscription) Leave(topic string) error { return s.change(topic, (*Router).leave) }

func (s *Subscription) change(topic string, apply func(*Router, *inbox, selector) error) error {
	in := s.inbox
	parsed, err := parseSelector(topic, in.options.Tags)
	if err != nil {
		return err
	}
	parsed.by = in.options.Publishers
	if in.options.Durable != "" {
		return fmt.Errorf("%w: the topics of the durable reader %q are fixed while it is open; close it and subscribe again", messages.ErrMalformed, in.options.Durable)
	}
	in.router.control.Lock()
	defer in.router.control.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	return apply(in.router, in, parsed)
}

// Name returns what stands for the subscription in receipts and statistics.
func (s *Subscription) Name() string { return s.inbox.options.Name }

// Done is closed when the subscription has ended.
func (s *Subscription) Done() <-chan struct{} { return s.done }

// Err returns why the subscription has ended, or nil while it has not.
func (s *Subscription) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// Close ends the subscription and discards what it has not read. A durable reader
// keeps its position, which is on disk when Close returns, and the rest of a group
// get what this one has not acknowledged. Closing again does nothing.
func (s *Subscription) Close() {
	r := s.inbox.router
	r.control.Lock()
	r.closeReader(s)
	r.control.Unlock()
	// A node that is closing stores the position itself.
	if err := s.Flush(r.ctx); err != nil && !r.closing.Load() {
		r.log.Warn("a durable reader closed before its position was stored", "error", err)
	}
}

func (s *Subscription) end(cause error) {
	if s.err == nil {
		s.err = cause
		close(s.done)
	}
}

func poke(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
