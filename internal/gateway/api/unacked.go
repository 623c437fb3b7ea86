package api

import (
	"fmt"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	// heldEventBytes is what an unacknowledged event takes beside its payload.
	heldEventBytes = 512
	// lapseCheck is how often a stream that is ending looks whether its last events have been taken back.
	lapseCheck = 100 * time.Millisecond
)

// unacked holds the events that a stream has sent and its client has not
// acknowledged. Deliveries number them from 1, in the order sent.
type unacked struct {
	window int
	// lapses says that sub takes events back. Those stay here for a while, since a late acknowledgement still counts.
	lapses  bool
	sub     *delivery.Subscription
	pool    *memory.Pool
	changed task.Signal

	mu     sync.Mutex
	events map[uint64]hearsay.Event
	// bytes is what the events take, and taken the part of it that the pool had room for. So a stream can always hold one.
	bytes, taken int
	last         uint64
	ackedThrough uint64 // every delivery up to it is acknowledged
	// lastLapsed is the latest that was let go unanswered, for lack of room.
	lastLapsed uint64
	// checkAt, once the stream is ending, is when it next looks for events that were taken back.
	checkAt time.Time
}

func newUnacked(o *delivery.Options, pool *memory.Pool) *unacked {
	u := &unacked{window: o.MaxUnacked, lapses: o.AckWait > 0, pool: pool, changed: task.NewSignal(), events: map[uint64]hearsay.Event{}}
	if u.lapses { // the subscription keeps to the window, so half of these can go when there is no room
		u.window = 2*u.window + 16
	}
	return u
}

func (u *unacked) add(event hearsay.Event) (number uint64) {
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
	if u.lapses && (len(u.events) >= u.window || u.bytes > u.taken) && !u.sub.Silent() {
		held := u.sub.Deliveries()
		for n := range u.events {
			if !held[n] {
				u.forget(n)
				u.lastLapsed = max(u.lastLapsed, n)
			}
		}
		u.returnExcess()
	}
	return len(u.events) < u.window && u.bytes <= u.taken
}

func (u *unacked) forget(number uint64) {
	u.bytes -= len(u.events[number].Data) + heldEventBytes
	delete(u.events, number)
}

// retry says when to look again for what comes without a word: room in a pool that was full, or the last events being taken back. It may be nil.
func (u *unacked) retry() <-chan time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.checkAt.IsZero() {
		return time.After(time.Until(u.checkAt))
	}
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

// isSettled reports whether the stream may end. An event that was taken back may never be acknowledged, so it is not waited for.
func (u *unacked) isSettled() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if now := time.Now(); u.lapses && !now.Before(u.checkAt) {
		u.checkAt = now.Add(lapseCheck)
		return len(u.sub.Deliveries()) == 0
	}
	return len(u.events) == 0
}

// working starts a delivery's wait again.
func (u *unacked) working(number uint64) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer u.heard()
	event, held := u.events[number]
	switch {
	case held:
		return event.Working()
	case u.lapses && number <= u.last:
		return fmt.Errorf("delivery %d is not held: %w", number, hearsay.ErrTakenBack)
	}
	return unknownDelivery(number)
}

// heard follows each word of the client. Coming after, it lets a late acknowledgement count before the event can be sent again.
func (u *unacked) heard() {
	if u.lapses {
		u.sub.Alive()
	}
	u.changed.Raise()
}

func unknownDelivery(number uint64) error {
	return invalid("delivery %d was not sent, or has been acknowledged or answered already", number)
}

func (u *unacked) get(number uint64) (event hearsay.Event, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	event, held := u.events[number]
	if !held {
		err = unknownDelivery(number)
	}
	return event, err
}

// ack acknowledges a delivery and, with through, all before it. Doing so again is harmless.
func (u *unacked) ack(number uint64, through bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if number > u.last {
		return invalid("delivery %d was not sent; the last was %d", number, u.last)
	}
	defer u.heard()
	if _, held := u.events[number]; !held && !through && number <= u.lastLapsed {
		return fmt.Errorf("delivery %d is too long ago for an acknowledgement to count: %w", number, hearsay.ErrTakenBack)
	}
	first := number
	if through {
		first, u.ackedThrough = u.ackedThrough+1, max(u.ackedThrough, number)
	}
	for n := first; n <= number; n++ {
		if event, held := u.events[n]; held {
			if err := event.Ack(); err != nil {
				return err
			}
			u.forget(n)
		}
	}
	u.returnExcess()
	return nil
}

// refuse refuses a delivery, which has failed unless it is untried. Doing so again is harmless.
func (u *unacked) refuse(number uint64, delay time.Duration, reason string, untried bool) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if number > u.last {
		return invalid("delivery %d was not sent; the last was %d", number, u.last)
	}
	if event, held := u.events[number]; held {
		if untried {
			u.sub.GiveBack(number)
		} else if err := event.Refuse(delay, reason); err != nil {
			return err
		}
		u.forget(number)
	}
	u.returnExcess()
	u.heard()
	return nil
}
