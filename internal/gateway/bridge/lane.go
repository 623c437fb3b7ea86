package bridge

import (
	"context"
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	laneMessages = 8192
	laneBytes    = 16 << 20
	// holdPerRank is how long a bridge gives each one ahead of it to carry a message.
	holdPerRank = time.Second
	// othersCarryHold comes on top once another bridge is known to carry the same messages.
	// One that is late is then more likely busy, and doubling its load would not help.
	othersCarryHold = 8 * time.Second
	// A payload that another bridge carried is remembered for one to two times creditLife.
	creditLife = 15 * time.Second
	maxCredits = 64 << 10
)

// lane is one direction of a bridge: a queue, in order, less what other bridges carry.
type lane struct {
	rank        func() int
	othersCarry *atomic.Bool // another bridge is known to carry the same messages; shared by both lanes
	queue       chan queued
	room        *semaphore.Weighted
	credits     credits
	credited    task.Signal

	carried, spared, dropped atomic.Uint64
}

type queued struct {
	data    []byte
	arrived time.Time
}

func newLane(rank func() int, othersCarry *atomic.Bool) *lane {
	return &lane{rank: rank, othersCarry: othersCarry, queue: make(chan queued, laneMessages), room: semaphore.NewWeighted(laneBytes), credited: task.NewSignal()}
}

// push waits for room.
func (l *lane) push(ctx context.Context, data []byte) {
	if l.room.Acquire(ctx, int64(len(data))) == nil {
		select {
		case l.queue <- queued{data, time.Now()}:
		case <-ctx.Done():
		}
	}
}

func (l *lane) idle() bool { return len(l.queue) == 0 }

// carriedByAnother spares this lane one message with that payload, now or soon.
func (l *lane) carriedByAnother(data []byte) {
	l.credits.add(sha256.Sum256(data), time.Now())
	l.credited.Raise()
}

func (l *lane) run(ctx context.Context, carry func(context.Context, []byte)) {
	for ctx.Err() == nil {
		select {
		case p := <-l.queue:
			if l.mustCarry(ctx, p) {
				carry(ctx, p.data)
			}
			l.room.Release(int64(len(p.data)))
		case <-ctx.Done():
		}
	}
}

// mustCarry is false once another bridge has carried p, and true once those ahead have had their turn.
func (l *lane) mustCarry(ctx context.Context, p queued) bool {
	sum := sha256.Sum256(p.data)
	for !l.credits.take(sum, time.Now()) {
		hold := time.Duration(l.rank()) * holdPerRank
		if hold > 0 && l.othersCarry.Load() {
			hold += othersCarryHold
		}
		wait := time.Until(p.arrived.Add(hold))
		if wait <= 0 {
			if l.credits.quietSince(p.arrived) && hold > 0 {
				l.othersCarry.Store(false)
			}
			return true
		}
		select {
		case <-l.credited:
		case <-time.After(min(wait, rosterLife)): // those ahead may have gone
		case <-ctx.Done():
			return false
		}
	}
	l.othersCarry.Store(true)
	l.spared.Add(1)
	return false
}

// credits counts recent payloads by their hash, since a plain message has no
// room for an event's ID. The same payload twice is two messages, and two credits.
type credits struct {
	mu               sync.Mutex
	young, old       map[[sha256.Size]byte]int
	rotatedAt, added time.Time
}

func (c *credits) add(sum [sha256.Size]byte, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.age(now)
	c.young[sum]++
	c.added = now
}

func (c *credits) quietSince(t time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.added.Before(t)
}

func (c *credits) take(sum [sha256.Size]byte, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.age(now)
	for _, counts := range [...]map[[sha256.Size]byte]int{c.old, c.young} {
		if counts[sum] > 0 {
			counts[sum]--
			if counts[sum] == 0 {
				delete(counts, sum)
			}
			return true
		}
	}
	return false
}

func (c *credits) age(now time.Time) {
	age := now.Sub(c.rotatedAt)
	if age >= 2*creditLife {
		c.young = nil
	}
	if age >= creditLife || len(c.young) >= maxCredits {
		c.young, c.old, c.rotatedAt = map[[sha256.Size]byte]int{}, c.young, now
	}
}
