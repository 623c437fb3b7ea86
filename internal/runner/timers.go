package runner

import "time"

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

// runTimers gives the state machine the time whenever it has asked for it, and runs the callbacks that visit has left.
func (p *PubSub) runTimers() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var addrsAt time.Time
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.retime:
			p.mu.Lock()
			p.runCalls()
		case <-timer.C:
			var addrs []string
			refresh := p.cfg.Network != nil && time.Since(addrsAt) > addrsEvery
			if refresh {
				addrs, addrsAt = p.cfg.Network.Addrs(), time.Now()
			}
			room := p.room()
			p.do(func() {
				if p.timerAt = 1<<63 - 1; refresh {
					p.node.SetAddrs(addrs)
				}
				p.node.SetRoom(room)
				for peer, l := range p.links {
					if l.heard.Swap(false) || l.held.Load() {
						p.node.Heard(peer)
						l.writer.Reassure()
						l.ready.raise()
					}
				}
			})
		}
		p.mu.Lock()
		timer.Reset(time.Duration(p.timerAt - p.clock.now()))
		p.mu.Unlock()
	}
}
