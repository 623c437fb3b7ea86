package testnet

import (
	"context"
	"errors"
	"fmt"

	"github.com/hearsay/hearsay"
)

// TestSubscription is a [Subscription] of a [Test].
type TestSubscription struct {
	*Subscription
	test     *Test
	ahead    []item // read by Settle, and not yet by the test
	followed bool
}

type item struct {
	event hearsay.Event
	err   error
}

func (s *TestSubscription) readAhead(ctx context.Context) {
	for {
		event, err := s.Subscription.Next(ctx)
		if err != nil && !isNotice(err) {
			return
		}
		s.ahead = append(s.ahead, item{event, err})
	}
}

// Next waits for an event, or for a gap, fork or topic error in its place.
func (s *TestSubscription) Next() (hearsay.Event, error) {
	s.test.t.Helper()
	return s.next("an event")
}

func (s *TestSubscription) next(want string) (hearsay.Event, error) {
	s.test.t.Helper()
	if len(s.ahead) > 0 {
		first := s.ahead[0]
		s.ahead = s.ahead[1:]
		return first.event, first.err
	}
	ctx, cancel := s.test.context()
	defer cancel()
	event, err := s.Subscription.Next(ctx)
	if err != nil && !isNotice(err) {
		s.fail(want, event, err)
	}
	return event, err
}

func (s *TestSubscription) fail(want string, event hearsay.Event, err error) {
	s.test.t.Helper()
	got := fmt.Sprintf("%.80q", event.Data)
	if err != nil {
		got = err.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		for _, l := range s.test.Links() {
			if l.Cut || l.Stalled {
				got += fmt.Sprintf("; the link %s-%s is still cut or stalled", l.A, l.B)
			}
		}
	}
	s.test.t.Fatalf("testnet: %s on %s: want %s, got %s", s.node.name, s.topic, want, got)
}

// Expect reads one event for each payload, and fails on anything else. It returns the last.
func (s *TestSubscription) Expect(payloads ...string) (event hearsay.Event) {
	s.test.t.Helper()
	for _, payload := range payloads {
		want := fmt.Sprintf("%.80q", payload)
		var err error
		event, err = s.next(want)
		if err != nil || string(event.Data) != payload {
			s.fail(want, event, err)
		}
	}
	return event
}

// ExpectGap reads gaps that hold exactly count events in all, and fails on anything else.
func (s *TestSubscription) ExpectGap(count uint64) {
	s.test.t.Helper()
	for count > 0 {
		want := fmt.Sprint("a gap of ", count)
		event, err := s.next(want)
		gap, ok := errors.AsType[*hearsay.GapError](err)
		if !ok || gap.Count > count {
			s.fail(want, event, err)
			return
		}
		count -= gap.Count
	}
}

// Follow reads the subscription in the background until it ends, and calls handle,
// unless nil, with each event. Gaps are recorded, and counted in the [Verdict].
func (s *TestSubscription) Follow(handle func(hearsay.Event)) *TestSubscription {
	ahead := s.ahead
	s.ahead, s.followed = nil, true
	s.test.followers.Go(func() {
		for {
			var next item
			if len(ahead) > 0 {
				next, ahead = ahead[0], ahead[1:]
			} else {
				next.event, next.err = s.Subscription.Next(context.Background())
			}
			switch {
			case next.err == nil && handle != nil:
				handle(next.event)
			case next.err != nil && !isNotice(next.err):
				return
			}
		}
	})
	return s
}

// Resume is [Subscription.Resume].
func (s *TestSubscription) Resume() *TestSubscription {
	s.test.t.Helper()
	next := s.test.keep(s.Subscription.Resume(context.Background()))
	next.ahead, s.ahead = s.ahead, nil
	return next
}
