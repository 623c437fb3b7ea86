package publish

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/messages"
)

// maxBatchBytes is the largest batch, however large the memory budget.
const maxBatchBytes = 4 << 20

// Batcher is the body of a router.Publisher, which says what it promises. It has one batch on its way and
// fills the next. With two on their way, the second could be published after the first had failed.
type Batcher struct {
	target     target
	newFailure func(published, inDoubt uint64, cause error) error
	batchBytes int
	// hurry ends the gathering of a batch that is full or awaited.
	hurry task.Signal

	mu   sync.Mutex
	next *pending
	// sending says that the goroutine runs, and is set whenever next has a message.
	sending             bool
	accepted, published uint64
	duplicates          uint64 // among the published
	refused             error  // of the event after the last accepted
	failure             error
	progress            task.Broadcast // sent when a batch is taken or answered
}

// pending is a batch that is being filled, or is on its way.
type pending struct {
	msgs     []messages.EngineMessage
	payloads []byte
	// claims is nil until a message has a dedupe ID.
	claims []retry.Claim
	// size is how much of its room its messages take.
	size int
	room room
	// urgent says that it is full, or that a Flush waits for it.
	urgent bool
}

// spareBatches keeps the buffers of busy Batchers from being garbage, and an idle one from holding any.
var spareBatches = sync.Pool{New: func() any { return new(pending) }}

// NewBatcher returns a Batcher. newFailure makes the error that it returns once it has failed.
func (s *Service) NewBatcher(topic string, options Options, newFailure func(published, inDoubt uint64, cause error) error) (*Batcher, error) {
	t, err := s.prepare(context.Background(), topic, options)
	if err != nil {
		return nil, err
	}
	probe, _, err := t.message(&Outgoing{Dedupe: options.Dedupe})
	if err := cmp.Or(err, probe.Check()); err != nil {
		return nil, err
	}
	return &Batcher{target: t, newFailure: newFailure, hurry: task.NewSignal(), batchBytes: int(min(s.env.Memory.TopicPublishes()/2, maxBatchBytes))}, nil
}

// Publish accepts a copy of an event, to be published after those before it.
func (b *Batcher) Publish(ctx context.Context, event *Outgoing) error {
	size := min(len(event.Data), messages.MaxPayload) + messageBytes // admit refuses a larger one
	for name, value := range event.Headers {
		size += min(len(name)+len(value), messages.MaxAttributesBytes/len(event.Headers))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.makeRoom(ctx, size); err != nil {
		return err
	}
	if event.Dedupe == "" {
		event.Dedupe = retry.Nth(b.target.options.Dedupe, b.accepted+1)
	}
	m, claim, invalid := b.target.message(event)
	if b.open() {
		b.refused = invalid
	}
	if b.open() {
		b.refused = b.admit(&m)
	}
	if !b.open() {
		if b.next != nil && len(b.next.msgs) == 0 {
			b.takeNext().discard()
		}
		return b.flush(ctx)
	}
	next := b.next
	start := len(next.payloads)
	next.payloads, next.size = append(next.payloads, m.Body...), next.size+size
	m.Body = next.payloads[start:]
	if event.Dedupe != "" || next.claims != nil {
		next.claims = append(append(next.claims, make([]retry.Claim, len(next.msgs)-len(next.claims))...), claim)
	}
	next.msgs = append(next.msgs, m)
	b.accepted++
	return nil
}

func (b *Batcher) open() bool { return b.failure == nil && b.refused == nil }

// makeRoom waits until the next batch has room for size more bytes, or no more events are accepted.
func (b *Batcher) makeRoom(ctx context.Context, size int) error {
	for b.open() && (b.next == nil || b.next.size+size > b.next.room.taken) {
		var err error
		switch {
		case b.next == nil:
			err = b.beginBatch(ctx, size)
		case !b.growBatch(size): // sending it frees its room
			b.sendSoon()
			err = b.wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// beginBatch lets go of b.mu while it waits for room, so another caller may have begun the batch by then.
func (b *Batcher) beginBatch(ctx context.Context, size int) error {
	first := room{target: &b.target}
	b.mu.Unlock()
	err := first.grow(ctx, size)
	b.mu.Lock()
	if err != nil {
		return err
	}
	if b.next == nil {
		b.next = spareBatches.Get().(*pending)
	}
	b.next.room.absorb(first)
	return nil
}

// growBatch doubles the next batch's room, as far as a batch may go. It reports whether that was free, and enough for size more bytes.
func (b *Batcher) growBatch(size int) bool {
	room := &b.next.room
	more := min(max(size, room.taken), b.batchBytes-room.taken)
	return b.next.size+size <= room.taken+more && room.tryGrow(more)
}

func (b *Batcher) takeNext() (batch *pending) {
	batch, b.next = b.next, nil
	return batch
}

// discard frees a batch that nothing reads any more.
func (batch *pending) discard() {
	batch.room.free()
	*batch = pending{msgs: batch.msgs[:0], payloads: batch.payloads[:0]}
	spareBatches.Put(batch)
}

// admit says why a message cannot be accepted, and otherwise sees that it will be sent.
func (b *Batcher) admit(m *messages.EngineMessage) error {
	s := b.target.service
	if len(m.Body) > messages.MaxPayload {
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
	for b.next != nil && b.failure == nil {
		b.gather()
		batch := b.takeNext()
		b.progress.Send()
		b.mu.Unlock()
		ctx := context.Background()
		answer := b.target.onceGranted(ctx, func() outcome { return b.target.sendNew(ctx, batch.msgs, batch.claims, func() {}) })
		b.mu.Lock()
		b.published, b.duplicates = b.published+uint64(answer.published), b.duplicates+uint64(answer.duplicates)
		if answer.Err != nil {
			b.failure = b.newFailure(b.published, uint64(answer.inDoubt), answer.Err)
		}
		batch.discard()
	}
	if b.next != nil {
		b.takeNext().discard()
	}
	b.sending = false
	b.progress.Send()
}

// spacer is a PubSub engine that knows how many runs the readers can take. One of the user's own may not.
type spacer interface {
	UntilNextRun(identity.Topic) time.Duration
}

// gather lets the next batch grow until the topic's readers are ready for another run.
func (b *Batcher) gather() {
	env := b.target.service.env
	pubsub, ok := env.PubSub.(spacer)
	if !ok || b.next.urgent || env.Closing.Load() {
		return
	}
	b.hurry.Clear() // it was meant for an earlier batch
	b.mu.Unlock()
	defer b.mu.Lock()
	if wait := pubsub.UntilNextRun(b.target.topic.ID); wait > 0 {
		b.hurry.Wait(env.Ctx, wait)
	}
}

// sendSoon has the next batch sent as soon as the one before it is answered.
func (b *Batcher) sendSoon() {
	if b.next != nil {
		b.next.urgent = true
		b.hurry.Raise()
	}
}

// Flush waits until every event accepted so far is durable.
func (b *Batcher) Flush(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.flush(ctx)
}

func (b *Batcher) flush(ctx context.Context) error {
	b.sendSoon()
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

// Duplicates returns how many of those had been published before, under their dedupe IDs.
func (b *Batcher) Duplicates() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.duplicates
}

// wait lets go of b.mu until a batch is taken or answered.
func (b *Batcher) wait(ctx context.Context) error {
	progress := b.progress.Next()
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-progress:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
