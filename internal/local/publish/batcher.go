package publish

import (
	"context"
	"sync"

	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/messages"
)

// A Batcher has one batch on its way and fills the next, up to these sizes.
// With two on their way, the second could be published after the first had failed.
const (
	batchEvents = 4 * messages.MaxRunEvents
	batchBytes  = 4 << 20
)

// Batcher is the body of a router.Publisher, which says what it promises.
type Batcher struct {
	target     target
	newFailure func(published, inDoubt uint64, cause error) error

	mu                  sync.Mutex
	next, spare         pending
	sending             bool
	accepted, published uint64
	refused             error // of the event after the last accepted
	failure             error
	progress            chan struct{} // closed when a batch is taken or answered
}

type pending struct {
	msgs     []messages.EngineMessage
	payloads []byte
}

// NewBatcher returns a Batcher. newFailure makes the error that it returns once it has failed.
func (s *Service) NewBatcher(topic string, options Options, newFailure func(published, inDoubt uint64, cause error) error) (*Batcher, error) {
	o, err := s.prepare(context.Background(), topic, options)
	if err != nil {
		return nil, err
	}
	probe := o.message(nil)
	if err := probe.Check(); err != nil {
		return nil, err
	}
	return &Batcher{target: o, newFailure: newFailure}, nil
}

// Publish accepts a copy of data, to be published after the events before it.
func (p *Batcher) Publish(ctx context.Context, data []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.failure == nil && p.refused == nil && len(p.next.msgs) > 0 &&
		(len(p.next.msgs) >= batchEvents || len(p.next.payloads)+len(data) > batchBytes) {
		if err := p.wait(ctx); err != nil {
			return err
		}
	}
	if p.failure == nil && p.refused == nil {
		p.refused = p.admit(data)
	}
	if p.failure != nil || p.refused != nil {
		return p.flush(ctx)
	}
	start := len(p.next.payloads)
	p.next.payloads = append(p.next.payloads, data...)
	p.next.msgs = append(p.next.msgs, p.target.message(p.next.payloads[start:]))
	p.accepted++
	return nil
}

// admit says why data cannot be accepted, and otherwise sees that it will be sent.
func (p *Batcher) admit(data []byte) error {
	s := p.target.service
	if len(data) > messages.MaxPayload {
		m := p.target.message(data)
		if err := m.Check(); err != nil {
			return err
		}
	}
	if !p.sending {
		s.starting.Lock()
		defer s.starting.Unlock()
	}
	if s.env.Closing.Load() {
		return shared.ErrClosed
	}
	if !p.sending {
		p.sending = true
		s.flushing.Go(p.send)
	}
	return nil
}

// send sends batches until none is waiting.
func (p *Batcher) send() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.next.msgs) > 0 && p.failure == nil {
		batch := p.next
		p.next = p.spare
		p.signal()
		p.mu.Unlock()
		receipt := p.target.send(context.Background(), batch.msgs)
		p.mu.Lock()
		if receipt.Err != nil {
			p.failure = p.newFailure(p.published, uint64(signed(receipt)), receipt.Err)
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
func (p *Batcher) Flush(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flush(ctx)
}

func (p *Batcher) flush(ctx context.Context) error {
	for target := p.accepted; p.failure == nil && p.published < target; {
		if err := p.wait(ctx); err != nil {
			return err
		}
	}
	if p.failure == nil && p.refused != nil && p.published == p.accepted {
		p.failure = p.newFailure(p.published, 0, p.refused)
	}
	return p.failure
}

// Published returns how many events are durable so far.
func (p *Batcher) Published() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.published
}

// wait lets go of p.mu until a batch is taken or answered.
func (p *Batcher) wait(ctx context.Context) error {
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

func (p *Batcher) signal() {
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}
