package publish

import (
	"fmt"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/messages"
)

const (
	// maxUnsignedPerTopic and maxUnsigned bound the bytes of publishes that wait to be signed.
	maxUnsignedPerTopic = 128 << 20
	maxUnsigned         = 512 << 20
	// queuedOverhead is what a waiting message is charged beside its body.
	queuedOverhead = 256
	// defaultWait is how long a batch with no deadline waits for replicas and copies.
	defaultWait = 30 * env.Second
)

// Batch is one publish on its way.
type Batch struct {
	engine.Batch
	// Claims, unless nil, has one for each message. Release gives back the room that was reserved for them.
	Claims  []retry.Claim
	Release func()
	// Done is called once, through the output's Calls.
	Done func(engine.Receipt)

	receipt engine.Receipt
	weight  int
	// signed counts its messages that are in runs, and end is the log's End after the last of those.
	signed int
	end    uint64
	// These are set if it waits for replicas or copies.
	durableAt int64
	events    seqs.Range
}

// Check returns the topic of a batch that has messages, or why it is malformed.
func (b *Batch) Check() (identity.Topic, error) {
	dst := b.Messages[0].Dst
	id, ok := dst.Topic()
	b.weight, ok = 0, ok && (b.Claims == nil || len(b.Claims) == len(b.Messages))
	for i := range b.Messages {
		m := &b.Messages[i]
		if !ok || m.Dst != dst || m.ID == 0 || m.RPrefs.Scope == messages.ScopeLocal {
			return id, fmt.Errorf("%w: a batch's messages must have IDs, one topic, and a scope beyond the node", messages.ErrMalformed)
		}
		b.weight += len(m.Body) + len(m.Attributes) + queuedOverhead
	}
	return id, nil
}

// size returns about what the messages of a checked batch take in runs.
func (b *Batch) size() int { return b.weight - len(b.Messages)*(queuedOverhead-messageOverhead) }

// deadline returns when the wait for replicas and copies ends.
func (b *Batch) deadline() int64 {
	if b.Deadline.IsZero() {
		return b.durableAt + defaultWait
	}
	return env.Nanos(b.Deadline)
}

// CheckRoom says why a checked batch cannot join q, which is nil for a new topic. The error may be a job.
func (b *Batch) CheckRoom(e *env.Env, q *Queue) error {
	const busy = "too many publishes are waiting; wait for their receipts before sending more"
	if q != nil && q.unsignedBytes > 0 && q.unsignedBytes+b.weight > maxUnsignedPerTopic || e.UnsignedBytes > 0 && e.UnsignedBytes+b.weight > maxUnsigned {
		e.Limits.Note(limits.WaitingPublishes, busy)
		return fmt.Errorf("%w: %s", messages.ErrBusy, busy)
	}
	if q == nil {
		return nil
	}
	return q.Retention.RoomForPublisher(e.Publisher)
}

// Answer gives the batch its receipt.
func (b *Batch) Answer(e *env.Env, err error) {
	b.receipt.Err = err
	e.Call(func() { b.Done(b.receipt) })
}
