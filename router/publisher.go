package router

import (
	"context"
	"fmt"
	"sync"

	"github.com/hearsay/hearsay/messages"
)

// A Publisher has one batch on its way and fills the next, up to these sizes.
// With two on their way, the second could be published after the first had failed.
const (
	batchEvents = 4 * messages.MaxRunEvents
	batchBytes  = 4 << 20
)

// Publisher publishes on one topic without waiting for each event, which is many
// times faster. Nothing waits for a timer: events are batched only while the
// node is busy with earlier ones.
//
// Events are published in order. After a failure none is, and every call returns
// the same *PublishError. A Publisher needs no closing, and closing the node
// flushes it. Its methods are safe for concurrent use.
type Publisher struct {
	outlet outlet

	mu                  sync.Mutex
	next, spare         pending
	sending             bool
	accepted, published uint64
	refused             error // of the event after the last accepted
	failure             *PublishError
	progress            chan struct{} // closed when a batch is taken or answered
}

type pending struct {
	msgs     []messages.EngineMessage
	payloads []byte
}

// PublishError says how far a Publisher got.
type PublishError struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Published is how many events, counted from the Publisher's first, were published.
	Published uint64
	// InDoubt is how many after those were signed and may yet be delivered, as when
	// they are stored here but not on enough replicas. No later one will be.
	InDoubt uint64
	Err     error
}

// Error gives the cause and both counts.
func (e *PublishError) Error() string {
	text := fmt.Sprintf("%v; %d events before that were published", e.Err, e.Published)
	if e.InDoubt > 0 {
		text += fmt.Sprintf(", and %d more may yet be delivered", e.InDoubt)
	}
	return text
}

// Unwrap returns the cause.
func (e *PublishError) Unwrap() error { return e.Err }

// NewPublisher returns a Publisher for a topic, given by name or identity.
func (r *Router) NewPublisher(topic string, options PublishOptions) (*Publisher, error) {
	o, err := r.outlet(context.Background(), topic, options)
	if err != nil {
		return nil, err
	}
	probe := o.message(nil)
	if err := probe.Check(); err != nil {
		return nil, err
	}
	return &Publisher{outlet: o}, nil
}

// Publish accepts a copy of data, to be published after the events before it. It
// waits only while the node is a few MiB behind. If ctx ends first, data is not
// accepted and the Publisher can go on. Only Flush says that an event is durable.
func (p *Publisher) Publish(ctx context.Context, data []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.failure == nil && p.refused == nil && len(p.next.msgs) > 0 &&
		(len(p.next.msgs) >= batchEvents || len(p.next.payloads)+len(data) > batchBytes) {
		if err := p.wait(ctx); err != nil {
			return err
		}
	}
	if p.failure != nil || p.refused != nil {
		return p.flush(ctx)
	}
	if p.refused = p.check(data); p.refused != nil {
		return p.flush(ctx)
	}
	start := len(p.next.payloads)
	p.next.payloads = append(p.next.payloads, data...)
	p.next.msgs = append(p.next.msgs, p.outlet.message(p.next.payloads[start:]))
	p.accepted++
	return nil
}

// check says why data cannot be accepted, and otherwise sees that it will be sent.
func (p *Publisher) check(data []byte) error {
	r := p.outlet.router
	if len(data) > messages.MaxPayload {
		m := p.outlet.message(data)
		if err := m.Check(); err != nil {
			return err
		}
	}
	if !p.sending {
		r.mu.Lock() // so that Close either waits for the goroutine or has refused it
		defer r.mu.Unlock()
	}
	if r.closing.Load() {
		return errClosed
	}
	if !p.sending {
		p.sending = true
		r.flushing.Go(p.send)
	}
	return nil
}

// send sends batches until none is waiting.
func (p *Publisher) send() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.next.msgs) > 0 && p.failure == nil {
		batch := p.next
		p.next = p.spare
		p.signal()
		p.mu.Unlock()
		receipt := p.outlet.send(context.Background(), batch.msgs)
		p.mu.Lock()
		if receipt.Err != nil {
			p.failure = &PublishError{Published: p.published, InDoubt: uint64(signed(receipt)), Err: receipt.Err}
			p.next, p.spare = pending{}, pending{}
			break
		}
		p.published += uint64(len(batch.msgs))
		p.spare = pending{batch.msgs[:0], batch.payloads[:0]}
	}
	p.sending = false
	p.signal()
}

// Flush waits until every event accepted so far is durable.
func (p *Publisher) Flush(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flush(ctx)
}

func (p *Publisher) flush(ctx context.Context) error {
	for target := p.accepted; p.failure == nil && p.published < target; {
		if err := p.wait(ctx); err != nil {
			return err
		}
	}
	if p.failure == nil && p.refused != nil && p.published == p.accepted {
		p.failure = &PublishError{Published: p.published, Err: p.refused}
	}
	if p.failure != nil {
		return p.failure
	}
	return nil
}

// Published returns how many events are durable so far.
func (p *Publisher) Published() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.published
}

// wait lets go of p.mu until a batch is taken or answered.
func (p *Publisher) wait(ctx context.Context) error {
	if p.progress == nil {
		p.progress = make(chan struct{})
	}
	progress := p.progress
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-progress:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Publisher) signal() {
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}
