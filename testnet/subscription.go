package testnet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/hook"
	"github.com/hearsay/hearsay/router"
	"github.com/hearsay/hearsay/testnet/check"
)

// Subscription is a hearsay.Subscription, recorded. An event counts as received
// when Next returns it. It ends when its node stops.
type Subscription struct {
	node    *Node
	life    *life
	inner   *hearsay.Subscription
	topic   string
	id      identity.Topic // zero for a pattern
	options []hearsay.SubscribeOption
	start   check.Start
	turn    chan struct{} // held by Next, so that items are recorded in their order

	// Under Network.mu.
	readers map[identity.Topic]*check.Reader
	ended   bool
	// position is the last that an item had. If items without one followed it, saved is the reader as it was there.
	position hearsay.Position
	saved    *check.Reader
}

// Subscribe is hearsay.Node.Subscribe, recorded. The checker must know what is due
// to the reader, so After, FromTime, Durable, Group, SkipOwn, Tagged and PublishedBy are refused.
func (n *Node) Subscribe(ctx context.Context, topic string, options ...hearsay.SubscribeOption) (*Subscription, error) {
	s := &Subscription{node: n, topic: topic, options: options}
	o := hook.Apply(options).SubscribeOptions
	if !o.Start.After.IsZero() || !o.Start.Time.IsZero() || o.Durable != "" || o.Group != "" || o.SkipOwn || len(o.Tags)+len(o.Publishers) > 0 {
		return nil, errors.New("the checker cannot follow After, FromTime, Durable, Group, SkipOwn, Tagged or PublishedBy; use Resume, or subscribe through the node's Hearsay")
	}
	if o.Start.Beginning {
		s.start = check.FromStart
	}
	if !strings.ContainsAny(topic, "*>") {
		id, name, err := resolve(topic)
		if err != nil {
			return nil, err
		}
		s.id = id
		n.net.noteTopic(id, name)
	}
	return s.open(ctx, nil)
}

// Resume closes the subscription, and opens one that goes on after the last event
// it read, also if the node has restarted since. It needs a single topic. If nothing
// was read, the new one starts as this one did: from the start, or from a new now.
func (s *Subscription) Resume(ctx context.Context) (*Subscription, error) {
	if s.id.IsZero() {
		return nil, fmt.Errorf("cannot resume %q: a position belongs to one topic, not to a pattern", s.topic)
	}
	s.Close()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	next := &Subscription{node: s.node, topic: s.topic, id: s.id, options: s.options, start: s.start}
	s.node.net.mu.Lock()
	next.position = s.position
	from := s.saved
	if from == nil {
		from = s.readers[s.id]
	}
	s.node.net.mu.Unlock()
	if next.position.IsZero() {
		from = nil
	}
	return next.open(ctx, from)
}

func (s *Subscription) open(ctx context.Context, from *check.Reader) (_ *Subscription, err error) {
	if s.life, err = s.node.running(); err != nil {
		return nil, err
	}
	options := s.options
	s.turn, s.readers = make(chan struct{}, 1), map[identity.Topic]*check.Reader{}
	if from != nil {
		options = append(slices.Clone(options), hearsay.After(s.position))
	}
	if s.inner, err = s.life.Subscribe(ctx, s.topic, options...); err != nil {
		return nil, err
	}
	net := s.node.net
	net.mu.Lock()
	defer net.mu.Unlock()
	if s.life.over.Load() {
		return nil, fmt.Errorf("%s: %w", s.node.name, ErrDown)
	}
	if from != nil {
		s.readers[s.id] = from.Resume()
	}
	for id, name := range net.topics {
		s.cover(id, name)
	}
	net.subscriptions = append(net.subscriptions, s)
	return s, nil
}

// cover makes a topic due to the subscription, if it asked for it.
func (s *Subscription) cover(id identity.Topic, name string) {
	if id == s.id || s.id.IsZero() && !identity.IsTopicIdentity(name) && matches(s.topic, name) {
		s.reader(id, name)
	}
}

func (s *Subscription) reader(id identity.Topic, name string) *check.Reader {
	if s.readers[id] == nil {
		if s.readers[id] = s.life.record.Reader(name, s.start); s.ended {
			s.readers[id].Close()
		}
	}
	return s.readers[id]
}

// matches is written apart from the Router's matching, which it checks.
func matches(pattern, name string) bool {
	want, have := strings.Split(pattern, "."), strings.Split(name, ".")
	for i, segment := range want {
		if i == len(have) || segment != "*" && segment != ">" && segment != have[i] {
			return false
		}
	}
	return len(want) == len(have) || want[len(want)-1] == ">"
}

// Next is hearsay.Subscription.Next: after a *hearsay.GapError, *hearsay.ForkError
// or *hearsay.TopicError, or when ctx ends, it can be called again.
func (s *Subscription) Next(ctx context.Context) (hearsay.Event, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return hearsay.Event{}, ctx.Err()
	}
	event, err := s.inner.Next(ctx)
	if err == nil && event.Seq > 0 {
		s.advance(event.TopicID, event.Topic, event.Position()).Deliver(event.Publisher, event.Seq, event.ID(), event.Data)
	} else if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
		s.advance(gap.TopicID, gap.Topic, gap.Position).Told(gap.Gap)
	} else if lost, ok := errors.AsType[*hearsay.TopicError](err); ok && lost.Topic != "" {
		s.advance(lost.TopicID, lost.Topic, hearsay.Position{}).Close()
	} else if err != nil && !notice(err) && s.inner.Err() != nil {
		s.Close()
	}
	return event, err
}

// notice reports whether a subscription goes on after err.
func notice(err error) bool {
	return errors.As(err, new(*hearsay.GapError)) || errors.As(err, new(*hearsay.ForkError)) || errors.As(err, new(*hearsay.TopicError))
}

// advance returns the reader that must record an item, and notes the position after the item.
func (s *Subscription) advance(id identity.Topic, name string, position hearsay.Position) *check.Reader {
	net := s.node.net
	name = net.noteTopic(id, name)
	net.mu.Lock()
	defer net.mu.Unlock()
	reader := s.reader(id, name)
	if !position.IsZero() {
		s.position, s.saved = position, nil
	} else if s.saved == nil && id == s.id {
		s.saved = reader.Resume()
		s.saved.Close()
	}
	return reader
}

// Stats returns the subscription's counts.
func (s *Subscription) Stats() router.SubscriptionStats { return s.inner.Stats() }

// Done is closed once the subscription has ended. Next then says why.
func (s *Subscription) Done() <-chan struct{} { return s.inner.Done() }

// Close ends the subscription. Nothing more is due to it.
func (s *Subscription) Close() {
	s.inner.Close()
	net := s.node.net
	net.mu.Lock()
	defer net.mu.Unlock()
	s.ended = true
	for _, reader := range s.readers {
		reader.Close()
	}
	net.subscriptions = slices.DeleteFunc(net.subscriptions, func(other *Subscription) bool { return other == s })
}

func (n *Network) endSubscriptions(l *life) {
	n.mu.Lock()
	open := slices.Clone(n.subscriptions)
	n.mu.Unlock()
	for _, s := range open {
		if s.life == l {
			s.Close()
		}
	}
}
