package testnet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/topicname"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/router"
	"github.com/hearsay/hearsay/testnet/check"
)

// Subscription is a hearsay.Subscription, recorded. An event counts as received
// when Next returns it. It ends when its node stops.
type Subscription struct {
	request
	node  *Node
	life  *life
	inner *hearsay.Subscription
	turn  chan struct{} // held by Next, so that items are recorded in their order

	// Under Network.mu.
	readers          map[identity.Topic]*check.Reader
	bookmarks        map[identity.Topic]bookmark
	ended, suspended bool
}

// request is what was subscribed to. It stays the same for a subscription that resumes.
type request struct {
	topic   string
	id      identity.Topic // zero for a pattern
	name    string         // empty unless it was Named
	options []hearsay.SubscribeOption
	start   check.Start
	since   time.Time
}

// Subscribe is hearsay.Node.Subscribe, recorded. The checker must know what is due
// to the reader, so After, FromTime, SkipOwn, Tagged and PublishedBy are refused.
// For Durable, Group and Queue there is [Node.Work].
// It calls the reader what Named does, and otherwise gives it a number.
func (n *Node) Subscribe(ctx context.Context, topic string, options ...hearsay.SubscribeOption) (*Subscription, error) {
	o := option.Apply(options).Options
	s := &Subscription{node: n, request: request{topic: topic, name: o.Name, options: options, since: time.Now()}}
	if o.Durable+o.Group+o.Queue != "" {
		return nil, errors.New("the checker cannot follow Durable, Group or Queue in a Subscription; use Work")
	}
	if !o.Start.After.IsZero() || !o.Start.Time.IsZero() || o.SkipOwn || len(o.Tags)+len(o.Publishers) > 0 {
		return nil, errors.New("the checker cannot follow After, FromTime, SkipOwn, Tagged or PublishedBy; use Resume, or subscribe through the node's Hearsay")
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
	return s.open(ctx, options, nil)
}

// open subscribes, in the place of an earlier subscription unless that is nil.
func (s *Subscription) open(ctx context.Context, options []hearsay.SubscribeOption, earlier *Subscription) (_ *Subscription, err error) {
	s.life, err = s.node.running()
	if err != nil {
		return nil, err
	}
	s.turn, s.readers, s.bookmarks = make(chan struct{}, 1), map[identity.Topic]*check.Reader{}, map[identity.Topic]bookmark{}
	s.inner, err = s.life.Subscribe(ctx, s.topic, options...)
	if err != nil {
		return nil, err
	}
	net := s.node.net
	net.mu.Lock()
	defer net.mu.Unlock()
	if s.life.over.Load() {
		return nil, fmt.Errorf("%s: %w", s.node.name, ErrDown)
	}
	if earlier != nil {
		s.takeOver(earlier)
	}
	for id, name := range net.topics {
		s.cover(id, name)
	}
	net.subscriptions = append(net.subscriptions, s)
	return s, nil
}

// cover makes a topic due to the subscription, if it asked for it.
func (s *Subscription) cover(id identity.Topic, name string) {
	if id == s.id || s.id.IsZero() && !identity.IsTopicIdentity(name) && topicname.Matches(s.topic, name) {
		s.reader(id, name)
	}
}

func (s *Subscription) reader(id identity.Topic, name string) *check.Reader {
	if reader := s.readers[id]; reader != nil {
		return reader
	}
	reader := s.life.record.Reader(name, s.start)
	reader.SetName(s.name)
	if s.ended {
		reader.Close()
	}
	s.readers[id] = reader
	return reader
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
		s.node.net.noteLetter(event)
	} else if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
		s.advance(gap.TopicID, gap.Topic, gap.Position).Told(gap.Gap)
	} else if lost, ok := errors.AsType[*hearsay.TopicError](err); ok && lost.Topic != "" {
		s.advance(lost.TopicID, lost.Topic, hearsay.Position{}).Close()
	} else if err != nil && !isNotice(err) && s.inner.Err() != nil {
		s.closeUnlessSuspended()
	}
	return event, err
}

// isNotice reports whether a subscription goes on after err.
func isNotice(err error) bool {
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
		s.bookmarks[id] = bookmark{position: position}
	} else if mark := s.bookmarks[id]; mark.saved == nil {
		mark.saved = reader.Resume()
		mark.saved.Close()
		s.bookmarks[id] = mark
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
	s.node.net.mu.Lock()
	defer s.node.net.mu.Unlock()
	s.release()
}

func (s *Subscription) closeUnlessSuspended() {
	s.inner.Close()
	s.node.net.mu.Lock()
	defer s.node.net.mu.Unlock()
	if !s.suspended {
		s.release()
	}
}

// release tells the checker that nothing more is due. It needs Network.mu.
func (s *Subscription) release() {
	s.ended = true
	for _, reader := range s.readers {
		reader.Close()
	}
	net := s.node.net
	net.subscriptions = slices.DeleteFunc(net.subscriptions, func(other *Subscription) bool { return other == s })
}

func (n *Network) endSubscriptions(l *life) {
	n.mu.Lock()
	open := slices.Clone(n.subscriptions)
	n.mu.Unlock()
	for _, s := range open {
		if s.life == l {
			s.closeUnlessSuspended()
		}
	}
}
