package testnet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/testnet/check"
)

// bookmark is where a subscription would go on in one topic.
type bookmark struct {
	// position is the last that an item had, or zero.
	position hearsay.Position
	// saved is the reader as it was there, if items without a position have followed.
	saved *check.Reader
}

// Suspend ends the subscription but keeps its place, so call it before its node stops.
// Events go on becoming due to it, and are Missing from the [Verdict] until it has
// been resumed and has read them, or is closed.
func (s *Subscription) Suspend() {
	s.node.net.mu.Lock()
	s.suspended = s.suspended || !s.ended
	s.node.net.mu.Unlock()
	s.inner.Close()
}

// Resume closes the subscription, and opens one that goes on after the last event
// it read, also if the node has restarted since. After [Subscription.Suspend] the new
// one is due all that this one was. Otherwise it needs a single topic and, if nothing
// was read, starts as this one did: from the start, or from a new now.
func (s *Subscription) Resume(ctx context.Context) (*Subscription, error) {
	net := s.node.net
	net.mu.Lock()
	suspended := s.suspended
	net.mu.Unlock()
	if !suspended && s.id.IsZero() {
		return nil, fmt.Errorf("cannot resume %q: a pattern keeps its place only if it is suspended; call Suspend first", s.topic)
	}
	s.closeUnlessSuspended()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()

	positions := map[identity.Topic]messages.Position{}
	net.mu.Lock()
	for id, mark := range s.bookmarks {
		if !mark.position.IsZero() {
			positions[id] = mark.position
		}
	}
	net.mu.Unlock()
	if !suspended && len(positions) == 0 {
		return s.node.Subscribe(ctx, s.topic, s.options...)
	}

	options := slices.Clone(s.options)
	if s.id.IsZero() {
		positionOf := func(id identity.Topic) messages.Position { return positions[id] }
		options = append(options, option.Make[hearsay.SubscribeOption](func(o *option.Subscription) { o.PositionOf = positionOf }))
	}
	if position, ok := positions[s.id]; ok {
		options = append(options, hearsay.After(position))
	} else if s.start == check.FromNow {
		options = append(options, option.Make[hearsay.SubscribeOption](func(o *option.Subscription) { o.Start = messages.Start{NowAsOf: s.since} }))
	}
	next := &Subscription{node: s.node, request: s.request}
	return next.open(ctx, options, s)
}

// takeOver makes what was due to an earlier subscription due to s in its place. It needs Network.mu.
func (s *Subscription) takeOver(earlier *Subscription) {
	for id, reader := range earlier.readers {
		mark := earlier.bookmarks[id]
		s.readers[id], s.bookmarks[id] = cmp.Or(mark.saved, reader).Resume(), bookmark{position: mark.position}
	}
	earlier.release()
}
