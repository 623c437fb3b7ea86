package api

import (
	"math"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/process/task"
)

// heldEventBytes is what an unacknowledged event takes beside its payload.
const heldEventBytes = 512

// unacked holds the events that a stream has sent and its client has not
// acknowledged. Deliveries number them from 1, in the order sent.
type unacked struct {
	window  int
	pool    *memory.Pool
	changed task.Signal

	mu     sync.Mutex
	events map[uint64]hearsay.Event
	// bytes is what the events take, and taken the part of it that the pool had room for. So a stream can always hold one.
	bytes, taken int
	last         uint64
	ackedThrough uint64 // every delivery up to it is acknowledged
}

func newUnacked(window int, pool *memory.Pool) *unacked {
	return &unacked{window: window, pool: pool, changed: task.NewSignal(), events: map[uint64]hearsay.Event{}}
}

func (u *unacked) add(event hearsay.Event) (delivery uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.last++
	u.events[u.last], u.bytes = event, u.bytes+len(event.Data)+heldEventBytes
	return u.last
}

// hasRoom reports whether another event may be sent, which takes the pool's room for those before it.
func (u *unacked) hasRoom() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.bytes > u.taken && u.pool.TryTake(u.bytes-u.taken) {
		u.taken = u.bytes
	}
	return len(u.events) < u.window && u.bytes <= u.taken
}

// retry says when to look again at a pool that was full, since other streams free it without a word. It is nil if the pool had room.
func (u *unacked) retry() <-chan time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.bytes <= u.taken {
		return nil
	}
	return time.After(time.Second)
}

func (u *unacked) returnExcess() {
	if u.taken > u.bytes {
		u.pool.Return(u.taken - u.bytes)
		u.taken = u.bytes
	}
}

func (u *unacked) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	clear(u.events)
	u.bytes = 0
	u.returnExcess()
}

func (u *unacked) isEmpty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.events) == 0
}

func (u *unacked) get(delivery uint64) (event hearsay.Event, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	event, held := u.events[delivery]
	if !held {
		err = invalid("delivery %d was not sent, or has been acknowledged or answered already", delivery)
	}
	return event, err
}

// ack acknowledges a delivery and, with through, all before it. Doing so again is harmless.
func (u *unacked) ack(delivery uint64, through bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if delivery > u.last {
		return invalid("delivery %d was not sent; the last was %d", delivery, u.last)
	}
	first := delivery
	if through {
		first, u.ackedThrough = u.ackedThrough+1, max(u.ackedThrough, delivery)
	}
	for n := first; n <= delivery; n++ {
		if event, held := u.events[n]; held {
			if err := event.Ack(); err != nil {
				return err
			}
			u.bytes -= len(event.Data) + heldEventBytes
			delete(u.events, n)
		}
	}
	u.returnExcess()
	u.changed.Raise()
	return nil
}

// ackingStream returns the stream that the call names, if it keeps events to acknowledge.
func (c *call) ackingStream() (*stream, error) {
	st, err := c.stream()
	if err != nil {
		return nil, err
	}
	if st.unacked == nil {
		return nil, invalid("that subscription keeps no events to acknowledge or answer; open it with durable, group or replies")
	}
	return st, nil
}

func handleAck(c *call) (any, error) {
	delivery, through := c.number("delivery", 1, math.MaxInt64), c.number("through", 1, math.MaxInt64)
	if (delivery == 0) == (through == 0) {
		c.fail("give either delivery=N for one event, or through=N for all up to it")
	}
	flush := c.flag("flush")
	st, err := c.ackingStream()
	if err != nil {
		return nil, err
	}
	if err := st.unacked.ack(max(delivery, through), through > 0); err != nil || !flush {
		return done{}, err
	}
	return done{}, st.sub.Flush(c.ctx())
}
