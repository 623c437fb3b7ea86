// Package publish takes a topic's messages from callers and local engines to the PubSub engine.
// A caller's messages travel on the caller's goroutine, so that no topic waits for another on the way.
package publish

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/internal/local/requests"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/internal/local/topics"
	"github.com/hearsay/hearsay/messages"
)

// grantWait is how long a publish waits for a grant that may be on its way.
const grantWait = 2 * time.Second

// Options are router.PublishOptions, which describes them.
type Options struct {
	TTL      time.Duration
	Local    bool
	Protocol messages.Protocol
	Tags     []string
	Replicas int
	Timeout  time.Duration
}

// Receipt is a router.Receipt.
type Receipt struct {
	Topic             string
	TopicID           identity.Topic
	Publisher         identity.Engine
	Seq               uint64
	ID                messages.ID
	Accepted, Dropped []string
}

// Service publishes for one Router. Its methods are safe for concurrent use.
type Service struct {
	env      *shared.Env
	topics   *topics.Table
	readers  *delivery.Registry
	requests *requests.Table

	starting sync.Mutex     // so that Close either waits for a Batcher's goroutine or has refused it
	flushing sync.WaitGroup // Batchers with events on their way
}

// New returns a Service.
func New(env *shared.Env, table *topics.Table, readers *delivery.Registry, waiting *requests.Table) *Service {
	return &Service{env: env, topics: table, readers: readers, requests: waiting}
}

// Close marks the Router as closing, and waits for what Batchers have accepted.
func (s *Service) Close() {
	s.starting.Lock()
	s.env.Closing.Store(true)
	s.starting.Unlock()
	s.flushing.Wait()
}

// Publish publishes one event, and returns when it is durable.
func (s *Service) Publish(ctx context.Context, topic string, data []byte, options Options) (Receipt, error) {
	t, err := s.prepare(ctx, topic, options)
	if err != nil {
		return Receipt{}, err
	}
	return t.publish(ctx, data, 0)
}

// Request publishes one event, and returns the first reply. In between it calls published, and from then on it does not hold data.
func (s *Service) Request(ctx context.Context, topic string, data []byte, options Options, published func()) (requests.Reply, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, shared.DefaultTimeout)
		defer cancel()
	}
	t, err := s.prepare(ctx, topic, options)
	if err != nil {
		return requests.Reply{}, err
	}
	return s.requests.Await(ctx, t.topic, func(id uint64) error {
		defer published()
		_, err := t.publish(ctx, data, id)
		return err
	})
}

// target is a topic that is ready to be published on.
type target struct {
	service *Service
	topic   *topics.Topic
	options Options
}

func (s *Service) prepare(ctx context.Context, topic string, options Options) (t target, err error) {
	if err := ctx.Err(); err != nil {
		return t, err
	}
	if s.env.Closing.Load() {
		return t, shared.ErrClosed
	}
	t = target{service: s, options: options}
	if t.topic, err = s.topics.Resolve(topic); err != nil {
		return t, err
	}
	switch {
	case !t.topic.ID.Owned:
		err = s.ownAdvert(t.topic, options.Tags)
	case len(options.Tags) > 0:
		err = fmt.Errorf("%w: the tags of %s are its owner's to set; publish without them", messages.ErrMalformed, t.topic.ID)
	}
	return t, err
}

func (t target) message(data []byte) messages.EngineMessage {
	m := messages.EngineMessage{Dst: messages.ToTopic(t.topic.ID), Protocol: t.options.Protocol, Body: data}
	if t.options.Local {
		m.RPrefs.Scope = messages.ScopeLocal
	}
	return m
}

// publish publishes one message. The id is its message ID, which a request sets to match the reply; with 0 the Router chooses one.
func (t target) publish(ctx context.Context, data []byte, id uint64) (Receipt, error) {
	s := t.service
	msgs := []messages.EngineMessage{t.message(data)}
	if err := msgs[0].Check(); err != nil {
		return Receipt{}, err
	}
	msgs[0].ID = id
	readers := s.readers.Of(t.topic.ID)
	answer := t.onceGranted(ctx, func() engine.Receipt {
		// A message of Local scope waits for nothing. One that waits for replicas would keep others waiting for as long, and past their timeouts.
		room := room{target: &t}
		if !t.options.Local && t.options.Replicas == 0 {
			if err := room.grow(ctx, len(data)+messageBytes); err != nil {
				return engine.Receipt{Err: err}
			}
		}
		msgs[0].Body = bytes.Clone(data) // if ctx ends first, the caller may reuse data while it is still queued
		return t.send(ctx, msgs, room.free)
	})
	if answer.Err != nil && len(answer.Events) == 0 {
		return Receipt{}, answer.Err
	}
	receipt := Receipt{Topic: t.topic.Label(), TopicID: t.topic.ID, Publisher: s.env.Publisher}
	number := msgs[0].ID // a Local message has no seq, so its message ID stands in
	if len(answer.Events) > 0 {
		event := answer.Events[0]
		receipt.Seq, receipt.ID = event.Run.First()+uint64(event.From), event.Run.ID(event.From)
		number = receipt.Seq
	}
	receipt.Accepted, receipt.Dropped = readers.Outcome(t.options.Local, number)
	return receipt, answer.Err
}

// onceGranted calls send. On an owned topic it does so again once a grant that it lacked has come.
func (t target) onceGranted(ctx context.Context, send func() engine.Receipt) engine.Receipt {
	receipt := send()
	if !errors.Is(receipt.Err, messages.ErrNotGranted) || !t.topic.ID.Owned {
		return receipt
	}
	if err := t.service.awaitGrant(ctx, t.topic.ID); err != nil {
		receipt.Err = err
		return receipt
	}
	return send()
}

// send publishes messages and waits for their receipt. It calls done once the node no longer holds them, which is later if ctx ends first.
func (t target) send(ctx context.Context, msgs []messages.EngineMessage, done func()) engine.Receipt {
	s, batch := t.service, engine.Batch{Messages: msgs, Advert: t.topic.Own.Load(), Replicas: t.options.Replicas}
	if batch.Replicas > 0 {
		batch.Deadline = time.Now().Add(cmp.Or(t.options.Timeout, shared.DefaultTimeout))
	}
	if t.options.TTL != 0 {
		expiry := time.Now().Add(t.options.TTL)
		for i := range msgs {
			msgs[i].Expiry = expiry
		}
	}
	answers := make(chan any, 1)
	mail := engine.Mail{From: s.env.Self.ID(), OnReply: func(answer any) {
		done()
		answers <- answer
	}}
	err := s.Check(mail.From, batch)
	if err == nil {
		err = s.Multicast(ctx, mail, t.topic.ID, batch)
	}
	if err != nil {
		done()
		return engine.Receipt{Err: err}
	}
	select {
	case answer := <-answers:
		return shared.ReceiptOf(answer)
	case <-ctx.Done():
		return engine.Receipt{Err: ctx.Err()}
	}
}

// awaitGrant gives a grant that was just made elsewhere the time to arrive.
func (s *Service) awaitGrant(ctx context.Context, id identity.Topic) error {
	timeout := time.NewTimer(grantWait)
	defer timeout.Stop()
	for {
		arrived := s.topics.NextAdvert()
		if advert := s.topics.Grant(id); advert != nil && advert.State == messages.AdvertRevoked {
			return remedy.Revoked(id, s.env.Publisher)
		} else if advert != nil {
			return nil
		}
		select {
		case <-arrived:
		case <-timeout.C:
			return remedy.NotGranted(id, s.env.Publisher)
		case <-ctx.Done():
			return ctx.Err()
		case <-s.env.Ctx.Done():
			return shared.ErrClosed
		}
	}
}
