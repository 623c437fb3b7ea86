package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/testnet/check"
)

// workload is what the applications do.
type workload struct {
	// compressible fills payloads with text and not with random bytes.
	compressible bool
	// pauses are the longest that a reader may wait between reads; each reader has one of them.
	pauses []time.Duration
	// answers is how many more times a reader may publish in answer to what it read.
	answers int
	// payload counts the events so far, and published is about what they weigh on a cable.
	payload, published int
}

// reader goes on after a crash from the position that it saved.
type reader struct {
	topic   topic
	record  *check.Reader
	options engine.CursorOptions
	cursor  *protocol.Cursor
	slow    time.Duration
	closed  bool
	// fromStart says where it first began.
	fromStart bool
}

// nextPayload returns size bytes that begin with the event's number.
func (tr *trial) nextPayload(size int, noise *rand.ChaCha8) []byte {
	tr.payload++
	payload := fmt.Appendf(make([]byte, 0, size), "%d ", tr.payload)
	for tr.compressible && len(payload) < size {
		payload = append(payload, `{"sensor":"pump","state":"running"}`...)
	}
	if len(payload) < size {
		_, _ = noise.Read(payload[len(payload):size])
	}
	return payload[:size]
}

// chatter publishes a few small events.
func (tr *trial) chatter(m *member, t topic) {
	tr.publish(m, t, pick(tr.world, []int{1, 1, 1, 3, 10}), 16)
}

func (tr *trial) publish(m *member, t topic, count, size int) {
	const perRun, perEvent = 512, 16
	if m.core == nil {
		return
	}
	var payloads []string
	var records []*check.Publish
	noise := rand.NewChaCha8(tr.seed())
	for range count {
		payload := tr.nextPayload(size, noise)
		payloads, records = append(payloads, string(payload)), append(records, m.record.Begin(t.name, payload))
	}
	tr.published += perRun + count*(perEvent+size)
	tr.tell("%s publishes %d of %d bytes on %.12s", m.name, count, size, t.id)
	m.send(t, 0, payloads, func(receipt engine.Receipt) {
		for _, slice := range receipt.Events {
			for i := slice.From; i < slice.To; i, records = i+1, records[1:] {
				if receipt.Err == nil {
					records[0].Acknowledge(slice.Run.First()+uint64(i), slice.Run.ID(i))
				}
			}
		}
		for _, record := range records {
			record.Refuse()
		}
	})
}

func (tr *trial) subscribe(m *member, t topic, beginning bool) {
	if m.core == nil {
		return
	}
	r := &reader{topic: t, slow: pick(tr.world, tr.pauses), fromStart: beginning}
	r.options = engine.CursorOptions{Topic: r.topic.id, Start: messages.Start{Beginning: beginning}}
	start := check.FromNow
	if r.options.Start.Beginning {
		start = check.FromStart
	}
	tr.tell("%s subscribes to %.12s from %+v", m.name, r.topic.id, r.options.Start.Beginning)
	tr.open(m, r)
	r.record, m.readers = m.record.Reader(r.topic.name, start), append(m.readers, r)
}

func (tr *trial) open(m *member, r *reader) {
	var err error
	r.cursor, err = m.follow(r.options, func() time.Duration { return tr.between(0, r.slow) }, func(c *protocol.Cursor, item engine.Item, err error) {
		if r.closed {
			return
		}
		must(tr.t, err)
		if gap := item.Gap; gap != nil {
			tr.tell("%s is told it %v", m.name, gap)
			r.record.Told(*gap)
		}
		if item.Fork != nil {
			tr.t.Fatalf("%s reports a fork: %v", m.name, item.Fork)
		}
		if item.From < item.To {
			tr.tell("%s reads %d-%d of %.13s", m.name, item.Run.First()+uint64(item.From), item.Run.First()+uint64(item.To-1), item.Run.Publisher())
		}
		for i := item.From; i < item.To; i++ {
			r.record.Deliver(item.Run.Publisher(), item.Run.First()+uint64(i), item.Run.ID(i), item.Run.Payload(i))
		}
		if !item.At.IsZero() {
			r.options.Start = messages.Start{After: item.At}
		}
		if item.Run != nil && tr.faulty && tr.answers > 0 && tr.chance(1/float64(3*len(tr.nodes))) {
			tr.answers--
			m.later(0, func() { tr.chatter(m, r.topic) })
		}
	})
	must(tr.t, err)
	if r.options.Start == fromNow { // and still from then, if it starts again having read nothing
		r.options.Start.NowAsOf = time.Unix(0, m.now())
	}
}

func (tr *trial) unsubscribe() {
	m := tr.anyOf(tr.nodes)
	if m.core == nil || len(m.readers) == 0 {
		return
	}
	r := m.readers[0]
	m.readers, r.closed = m.readers[1:], true
	r.record.Close()
	tr.tell("%s unsubscribes from %.12s", m.name, r.topic.id)
	m.do(func() {
		r.cursor.Close()
		for _, other := range m.readers {
			if other.topic.id == r.topic.id {
				return
			}
		}
		must(tr.t, m.try(func() error { return m.core.Follow(r.topic.id, false) }))
	})
}
