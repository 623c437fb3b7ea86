package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/messages"
)

const (
	// defaultTimeout is how long replicas and replies are waited for, unless the caller says.
	defaultTimeout = 10 * time.Second
	// grantWait is how long a publish waits for a grant that may be on its way.
	grantWait = 2 * time.Second
)

// PublishOptions says how to publish. The zero value reaches every subscriber.
type PublishOptions struct {
	// TTL, unless zero, is how long the event is worth handing over. A reader that comes later gets a gap.
	TTL time.Duration
	// Local keeps the message on this node and out of the log: only the present subscriptions get it.
	Local bool
	// Protocol says how to read the payload.
	Protocol messages.Protocol
	// Tags are added to this node's advert for a named topic.
	Tags []string
	// Replicas is how many neighbours must hold the event within Timeout, by
	// default 10 seconds. Otherwise the error is engine.ErrNotReplicated.
	Replicas int
	Timeout  time.Duration
}

// outlet is a topic that is ready to be published on.
type outlet struct {
	router  *Router
	topic   *topic
	options PublishOptions
}

// Publish publishes data on a topic, given by name or identity, and returns when
// the event is durable. If the receipt has a Seq beside an error, or if ctx
// ended, the event may still be delivered.
func (r *Router) Publish(ctx context.Context, topic string, data []byte, options PublishOptions) (Receipt, error) {
	o, err := r.outlet(ctx, topic, options)
	if err != nil {
		return Receipt{}, err
	}
	return o.publish(ctx, data, 0)
}

func (r *Router) outlet(ctx context.Context, topic string, options PublishOptions) (o outlet, err error) {
	if err := ctx.Err(); err != nil {
		return o, err
	}
	if r.closing.Load() {
		return o, errClosed
	}
	o = outlet{router: r, options: options}
	if o.topic, err = r.resolve(topic); err != nil {
		return o, err
	}
	switch {
	case !o.topic.id.Owned:
		err = r.ownAdvert(o.topic, options.Tags)
	case len(options.Tags) > 0:
		err = fmt.Errorf("%w: the tags of %s are its owner's to set; publish without them", messages.ErrMalformed, o.topic.id)
	}
	return o, err
}

func (o outlet) message(data []byte) messages.EngineMessage {
	m := messages.EngineMessage{Dst: messages.ToTopic(o.topic.id), Protocol: o.options.Protocol, Body: data}
	if o.options.Local {
		m.RPrefs.Scope = messages.ScopeLocal
	}
	return m
}

// publish publishes one message. With id 0 the Router chooses one.
func (o outlet) publish(ctx context.Context, data []byte, id uint64) (Receipt, error) {
	r := o.router
	msgs := []messages.EngineMessage{o.message(data)}
	if err := msgs[0].Check(); err != nil {
		return Receipt{}, err
	}
	msgs[0].ID, msgs[0].Body = id, bytes.Clone(data) // the caller has data back if ctx ends first
	feeds := r.feedsOf(o.topic)
	answer := o.send(ctx, msgs)
	if answer.Err != nil && len(answer.Events) == 0 {
		return Receipt{}, answer.Err
	}
	receipt := Receipt{Topic: o.topic.label(), TopicID: o.topic.id, Publisher: r.publisher, Accepted: []string{}, Dropped: []string{}}
	n := msgs[0].ID
	if len(answer.Events) > 0 {
		event := answer.Events[0]
		receipt.Seq, receipt.ID = event.Run.First()+uint64(event.From), event.Run.ID(event.From)
		n = receipt.Seq
	}
	for _, f := range feeds {
		if in := f.inbox; !in.takesOwn() {
			continue
		} else if f.dropped(o.options.Local, n) {
			receipt.Dropped = append(receipt.Dropped, in.options.Name)
		} else {
			receipt.Accepted = append(receipt.Accepted, in.options.Name)
		}
	}
	return receipt, answer.Err
}

// send takes messages through the Router's mailbox, and waits for their receipt.
func (o outlet) send(ctx context.Context, msgs []messages.EngineMessage) engine.Receipt {
	receipt := o.submit(ctx, msgs)
	if errors.Is(receipt.Err, messages.ErrNotGranted) && o.topic.id.Owned {
		if receipt.Err = o.awaitGrant(ctx); receipt.Err == nil {
			receipt = o.submit(ctx, msgs)
		}
	}
	return receipt
}

func (o outlet) submit(ctx context.Context, msgs []messages.EngineMessage) engine.Receipt {
	batch := engine.Batch{Messages: msgs, Replicas: o.options.Replicas}
	o.router.mu.Lock()
	batch.Advert = o.topic.own
	o.router.mu.Unlock()
	if batch.Replicas > 0 {
		timeout := o.options.Timeout
		if timeout == 0 {
			timeout = defaultTimeout
		}
		batch.Deadline = time.Now().Add(timeout)
	}
	if o.options.TTL != 0 {
		expiry := time.Now().Add(o.options.TTL)
		for i := range msgs {
			msgs[i].Expiry = expiry
		}
	}
	return o.router.submit(ctx, o.router.self, batch)
}

// awaitGrant gives a grant that was just made elsewhere the time to arrive.
func (o outlet) awaitGrant(ctx context.Context) error {
	r, id := o.router, o.topic.id
	timeout := time.NewTimer(grantWait)
	defer timeout.Stop()
	for {
		news := r.nextNews()
		if advert := r.grant(id); advert != nil && advert.State == messages.AdvertRevoked {
			return remedy.Revoked(id, r.publisher)
		} else if advert != nil {
			return nil
		}
		select {
		case <-news:
		case <-timeout.C:
			return remedy.NotGranted(id, r.publisher)
		case <-ctx.Done():
			return ctx.Err()
		case <-r.ctx.Done():
			return errClosed
		}
	}
}
