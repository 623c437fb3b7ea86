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
	t, err := s.prepare(context.Background(), topic, options)
	if err != nil {
		return nil, err
	}
	probe := t.message(nil)
	if err := probe.Check(); err != nil {
		return nil, err
	}
	return &Batcher{target: t, newFailure: newFailure}, nil
}

// Publish accepts a copy of data, to be published after the events before it.
func (b *Batcher) Publish(ctx context.Context, data []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.failure == nil && b.refused == nil && len(b.next.msgs) > 0 &&
		(len(b.next.msgs) >= batchEvents || len(b.next.payloads)+len(data) > batchBytes) {
		if err := b.wait(ctx); err != nil {
			return err
		}
	}
	if b.failure == nil && b.refused == nil {
		b.refused = b.admit(data)
	}
	if b.failure != nil || b.refused != nil {
		return b.flush(ctx)
	}
	start := len(b.next.payloads)
	b.next.payloads = append(b.next.payloads, data...)
	b.next.msgs = append(b.next.msgs, b.target.message(b.next.payloads[start:]))
	b.accepted++
	return nil
}

// admit says why data cannot be accepted, and otherwise sees that it will be sent.
func (b *Batcher) admit(data []byte) error {
	s := b.target.service
	if len(data) > messages.MaxPayload {
		m := b.target.message(data)
		if err := m.Check(); err != nil {
			return err
		}
	}
	if !b.sending {
		s.starting.Lock()
		defer s.starting.Unlock()
	}
	if s.env.Closing.Load() {
		return shared.ErrClosed
	}
	if !b.sending {
		b.sending = true
		s.flushing.Go(b.send)
	}
	return nil
}

// send sends batches until none is waiting.
func (b *Batcher) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.next.msgs) > 0 && b.failure == nil {
		batch := b.next
		b.next = b.spare
		b.signal()
		b.mu.Unlock()
		receipt := b.target.send(context.Background(), batch.msgs)
		b.mu.Lock()
		if receipt.Err != nil {
			b.failure = b.newFailure(b.published, uint64(signed(receipt)), receipt.Err)
			b.next, b.spare = pending{}, pending{}
			break
		}
		b.published += uint64(len(batch.msgs))
		b.spare = pending{batch.msgs[:0], batch.payloads[:0]}
	}
	b.sending = false
	b.signal()
}

// Flush waits until every event accepted so far is durable.
func (b *Batcher) Flush(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.flush(ctx)
}

func (b *Batcher) flush(ctx context.Context) error {
	for target := b.accepted; b.failure == nil && b.published < target; {
		if err := b.wait(ctx); err != nil {
			return err
		}
	}
	if b.failure == nil && b.refused != nil && b.published == b.accepted {
		b.failure = b.newFailure(b.published, 0, b.refused)
	}
	return b.failure
}

// Published returns how many events are durable so far.
func (b *Batcher) Published() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.published
}

// wait lets go of b.mu until a batch is taken or answered.
func (b *Batcher) wait(ctx context.Context) error {
	if b.progress == nil {
		b.progress = make(chan struct{})
	}
	progress := b.progress
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-progress:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *Batcher) signal() {
	if b.progress != nil {
		close(b.progress)
		b.progress = nil
	}
}
