package playground

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
	"github.com/hearsay/hearsay/testnet"
)

const (
	maxSubscribers = 100
	previewBytes   = 200
)

// Pace is how quickly a subscriber reads.
type Pace string

const (
	fast   Pace = "fast"
	slow   Pace = "slow" // an event a second
	paused Pace = "paused"
)

func (p Pace) check() error {
	if p != fast && p != slow && p != paused {
		return fmt.Errorf("there is no pace %.40q; choose fast, slow or paused", p)
	}
	return nil
}

// Order is the subscriber that the page asks for.
type Order struct {
	Node    string `json:"node"`
	Pattern string `json:"pattern"`
	// Policy is what happens to events past Depth. With none, reading is lossless.
	Policy    hearsay.Overflow `json:"policy"`
	Depth     int              `json:"depth"`
	FromStart bool             `json:"from_start"`
	Pace      Pace             `json:"pace"`
}

// A subscriber reads at its pace. It keeps its place through its node's restarts, unless it has ended.
type subscriber struct {
	Order
	name   string
	member *member
	sub    *testnet.Subscription
	stop   func() // ends the reading, and waits
	// suspended says that sub has been given up with its node. atStop is what it then counted.
	suspended bool
	atStop    router.Counts
	// earlier is what it had been handed when sub opened. What was queued or dropped
	// beyond that comes to sub again, which counts it anew.
	earlier router.Counts

	mu     sync.Mutex
	handed router.Counts // events and gaps, by all its subscriptions
	last   string        // the start of the last payload
	ended  string        // why it gets no more
}

func (p *Playground) subscribe(ctx context.Context, order Order) (err error) {
	if len(p.subscribers) >= maxSubscribers {
		return fmt.Errorf("there are %d subscribers already; remove one first", maxSubscribers)
	}
	if err := order.Pace.check(); err != nil {
		return err
	}
	s := &subscriber{Order: order, name: fmt.Sprint("inbox-", p.serial+1), stop: func() {}}
	s.member, err = p.runningMember(order.Node)
	if err != nil {
		return err
	}
	options := []hearsay.SubscribeOption{hearsay.Named(s.name)}
	if s.FromStart {
		options = append(options, hearsay.FromStart())
	}
	if s.Policy != "" {
		options = append(options, hearsay.MaxEvents(s.Depth, s.Policy))
	}
	s.sub, err = s.member.Subscribe(ctx, s.Pattern, options...)
	if err != nil {
		return err
	}
	p.serial++
	p.subscribers = append(p.subscribers, s)
	s.read()
	return nil
}

// read starts reading at the present pace, in place of any other.
func (s *subscriber) read() {
	s.stop()
	sub, pace := s.sub, s.Pace
	s.stop = task.Start(context.Background(), func(ctx context.Context) {
		for awaitTurn(ctx, pace, sub) {
			event, err := sub.Next(ctx)
			for isNotice(err) { // or a slow reader that keeps overflowing would read nothing but gaps
				s.countGap(err)
				event, err = sub.Next(ctx)
			}
			if err != nil {
				if !errors.Is(err, context.Canceled) {
					s.end(err)
				}
				return
			}
			s.mu.Lock()
			s.handed.Read++
			s.last = strings.ToValidUTF8(string(event.Data[:min(len(event.Data), previewBytes)]), "\ufffd")
			s.mu.Unlock()
		}
	})
}

func (s *subscriber) countGap(notice error) {
	gap, ok := errors.AsType[*hearsay.GapError](notice)
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch gap.Reason {
	case messages.GapOverflow:
		s.handed.Dropped += gap.Count
	case messages.GapExpired:
		s.handed.Expired += gap.Count
	default:
		s.handed.Missed += gap.Count
	}
}

// end keeps the first reason why the subscriber gets no more.
func (s *subscriber) end(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = cmp.Or(s.ended, why.Error())
}

// awaitTurn waits until the reader may read, or must learn that it was disconnected.
func awaitTurn(ctx context.Context, pace Pace, sub *testnet.Subscription) bool {
	if pace != fast {
		var turn <-chan time.Time
		if pace == slow {
			turn = time.After(time.Second)
		}
		select {
		case <-turn:
		case <-sub.Done():
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// isNotice reports whether err is a notice. Gaps show in the counts, and the rest in the node's dashboard.
func isNotice(err error) bool {
	return errors.As(err, new(*hearsay.GapError)) || errors.As(err, new(*hearsay.ForkError)) || errors.As(err, new(*hearsay.TopicError))
}

func (s *subscriber) counts() router.Counts {
	if s.suspended {
		return s.atStop
	}
	c, was := s.sub.Stats().Counts, s.earlier
	c.Read, c.Dropped, c.Expired, c.Missed = c.Read+was.Read, c.Dropped+was.Dropped, c.Expired+was.Expired, c.Missed+was.Missed
	c.Delivered = c.Read + c.Dropped + c.Expired + c.Queued
	return c
}

func (s *subscriber) state() SubscriberState {
	counts := s.counts()
	s.mu.Lock()
	defer s.mu.Unlock()
	return SubscriberState{s.Order, counts, s.name, s.last, s.ended}
}

// suspend comes before the node stops. The checker goes on expecting events for the subscriber.
func (s *subscriber) suspend() {
	s.stop()
	s.atStop = s.counts()
	s.suspended = true
	s.sub.Suspend()
}

// resume goes on in each topic after the last event read, or from where the subscriber first began.
func (s *subscriber) resume(ctx context.Context) error {
	if s.ended != "" {
		return nil
	}
	next, err := s.sub.Resume(ctx)
	if err != nil {
		s.sub.Close()
		s.end(err)
		return err
	}
	s.sub, s.earlier, s.suspended = next, s.handed, false
	s.read()
	return nil
}

type subscriberChange struct {
	Name string `json:"name"`
	Pace Pace   `json:"pace"`
}

func (p *Playground) subscriberIndex(name string) (int, error) {
	i := slices.IndexFunc(p.subscribers, func(s *subscriber) bool { return s.name == name })
	if i < 0 {
		return 0, fmt.Errorf("there is no subscriber %.40q; it may have been removed from another tab", name)
	}
	return i, nil
}

func (p *Playground) setPace(_ context.Context, want subscriberChange) error {
	i, err := p.subscriberIndex(want.Name)
	err = errors.Join(err, want.Pace.check())
	if err != nil {
		return err
	}
	s := p.subscribers[i]
	s.Pace = want.Pace
	if !s.suspended {
		s.read()
	}
	return nil
}

func (p *Playground) unsubscribe(_ context.Context, want subscriberChange) error {
	i, err := p.subscriberIndex(want.Name)
	if err != nil {
		return err
	}
	s := p.subscribers[i]
	s.stop()
	s.sub.Close()
	p.subscribers = slices.Delete(p.subscribers, i, i+1)
	return nil
}
