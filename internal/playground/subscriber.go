package playground

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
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

// A subscriber reads at its pace, and lasts through its node's restarts.
type subscriber struct {
	Order
	name   string
	member *member
	sub    *testnet.Subscription // nil if it could not be opened again
	task   task
	// earlier is what its subscriptions counted before the node last stopped.
	earlier router.Counts

	mu    sync.Mutex
	last  string // the start of the last payload
	ended string // why it gets no more
}

func (p *Playground) subscribe(ctx context.Context, order Order) (err error) {
	if len(p.subscribers) >= maxSubscribers {
		return fmt.Errorf("there are %d subscribers already; remove one first", maxSubscribers)
	}
	if err := order.Pace.check(); err != nil {
		return err
	}
	s := &subscriber{Order: order, name: fmt.Sprint("inbox-", p.serial+1)}
	if s.member, err = p.runningMember(order.Node); err != nil {
		return err
	}
	if s.sub, err = s.open(ctx); err != nil {
		return err
	}
	p.serial++
	p.subscribers = append(p.subscribers, s)
	s.read()
	return nil
}

func (s *subscriber) open(ctx context.Context) (*testnet.Subscription, error) {
	options := []hearsay.SubscribeOption{hearsay.Named(s.name)}
	if s.FromStart {
		options = append(options, hearsay.FromStart())
	}
	if s.Policy != "" {
		options = append(options, hearsay.MaxEvents(s.Depth, s.Policy))
	}
	return s.member.Subscribe(ctx, s.Pattern, options...)
}

func (s *subscriber) live() bool { return s.sub != nil && s.member.Running() }

// read starts reading at the present pace, in place of any other.
func (s *subscriber) read() {
	sub, pace := s.sub, s.Pace
	s.task.start(func(ctx context.Context) {
		for awaitTurn(ctx, pace, sub) {
			event, err := sub.Next(ctx)
			for goesOn(err) { // or a slow reader that keeps overflowing would read nothing but gaps
				event, err = sub.Next(ctx)
			}
			over := err != nil && ctx.Err() == nil
			s.mu.Lock()
			if err == nil {
				s.last = strings.ToValidUTF8(string(event.Data[:min(len(event.Data), previewBytes)]), "\ufffd")
			} else if over && s.ended == "" {
				s.ended = err.Error()
			}
			s.mu.Unlock()
			if over {
				return
			}
		}
	})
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

// goesOn reports whether err is a notice. Gaps show in the counts, and the rest in the node's dashboard.
func goesOn(err error) bool {
	return errors.As(err, new(*hearsay.GapError)) || errors.As(err, new(*hearsay.ForkError)) || errors.As(err, new(*hearsay.TopicError))
}

func (s *subscriber) counts() router.Counts {
	c := s.earlier
	if s.live() {
		now := s.sub.Stats().Counts
		c.Read, c.Dropped, c.Expired, c.Missed = c.Read+now.Read, c.Dropped+now.Dropped, c.Expired+now.Expired, c.Missed+now.Missed
		c.Queued = now.Queued
	}
	c.Delivered = c.Read + c.Dropped + c.Expired + c.Queued
	return c
}

// suspend comes before the node stops.
func (s *subscriber) suspend() {
	s.task.stop()
	s.earlier = s.counts()
	s.earlier.Queued = 0
}

// resume goes on after the last event read. A pattern has no one position, so it
// begins afresh, as does a reader that has read nothing.
func (s *subscriber) resume(ctx context.Context) (err error) {
	if s.sub == nil || s.earlier.Read == 0 || strings.ContainsAny(s.Pattern, "*>") {
		s.earlier = router.Counts{}
		s.sub, err = s.open(ctx)
	} else {
		s.sub, err = s.sub.Resume(ctx)
	}
	if err != nil {
		s.ended = err.Error()
		return err
	}
	s.ended = ""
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
	if err = errors.Join(err, want.Pace.check()); err != nil {
		return err
	}
	s := p.subscribers[i]
	if s.Pace = want.Pace; s.live() {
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
	if s.task.stop(); s.sub != nil {
		s.sub.Close()
	}
	p.subscribers = slices.Delete(p.subscribers, i, i+1)
	return nil
}
