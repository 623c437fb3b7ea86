package runner

import (
	"context"
	"math"
	"time"

	"github.com/hearsay/hearsay/engine"
)

// addrsEvery is how often the node's addresses are looked at, for its advert.
const addrsEvery = 5 * time.Second

// clock is the wall clock, except that it always moves forward. When the wall
// clock is set back, it runs on at its own pace until that has caught up.
type clock struct {
	last     time.Time
	lastNano int64
}

func (c *clock) now() int64 {
	now := time.Now()
	next := now.UnixNano()
	if next <= c.lastNano {
		// Slightly slow, so that it meets the wall clock again.
		elapsed := int64(now.Sub(c.last))
		next = c.lastNano + max(elapsed-elapsed/16, 1)
	}
	c.last, c.lastNano = now, next
	return next
}

// runTimers gives the state machine the time whenever it has asked for it, and runs the callbacks that doForCaller has left.
func runTimers(ctx context.Context, m *machine, store engine.Store) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var addrsAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.retime:
			m.mu.Lock()
			m.unlockAndCall()
		case <-timer.C:
			var addrs []string
			refresh := m.network != nil && time.Since(addrsAt) > addrsEvery
			if refresh {
				addrs, addrsAt = m.network.Addrs(), time.Now()
			}
			room := roomIn(store)
			m.do(func() {
				m.timerAt = math.MaxInt64
				if refresh {
					m.node.Map.Own.SetAddrs(addrs)
				}
				m.node.Storage.SetRoom(room)
				for _, l := range m.links {
					l.noteProgress()
				}
			})
		}
		m.mu.Lock()
		timer.Reset(time.Duration(m.timerAt - m.clock.now()))
		m.mu.Unlock()
	}
}
