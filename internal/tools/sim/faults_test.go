package sim

import (
	"fmt"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// during starts a fault, and ends it later. The checker hears of both.
func (tr *trial) during(lasts time.Duration, start, end func()) {
	start()
	tr.recordFault()
	tr.after(lasts, func() {
		end()
		tr.recordReach()
	})
}

func (tr *trial) cut(c *cable, lasts time.Duration) {
	tr.tell("%s is cut for %v", c, lasts)
	tr.during(lasts, c.sever, c.heal)
}

func (tr *trial) stall(c *cable, lasts time.Duration) {
	tr.tell("%s stalls for %v", c, lasts)
	tr.during(lasts, func() { c.stalled = true }, c.heal)
}

func (tr *trial) withhold(c *cable, lasts time.Duration) {
	tr.tell("%s withholds runs for %v", c, lasts)
	dropRuns := func(_ *node, frame wire.Frame) wire.Frame {
		if _, ok := frame.(*wire.Entry); ok {
			return nil
		}
		return frame
	}
	tr.during(lasts, func() { c.filter = dropRuns }, func() { c.filter = nil })
}

func (tr *trial) fillDisk(m *member, lasts time.Duration) {
	tr.tell("%s has a full disk for %v", m.name, lasts)
	tr.during(lasts, func() { m.store.full = true }, func() { m.store.full = false })
}

func (tr *trial) stop(m *member, lasts time.Duration) {
	if m.core != nil {
		tr.tell("%s crashes for %v", m.name, lasts)
		tr.during(lasts, m.crash, func() { tr.restart(m) })
	}
}

// partition cuts off the nodes around one.
func (tr *trial) partition(lasts time.Duration) {
	inside := map[*node]bool{}
	for n, steps := pick(tr.world, tr.nodes), 1+tr.random.IntN(len(tr.nodes)); steps > 0; steps-- {
		inside[n] = true
		c := pick(tr.world, n.cables)
		n = pick(tr.world, []*node{c.a, c.b})
	}
	for _, c := range tr.cables {
		if inside[c.a] != inside[c.b] {
			tr.cut(c, lasts)
		}
	}
}

func (tr *trial) restart(m *member) {
	if m.core != nil {
		return
	}
	if tr.churn && tr.chance(0.5) {
		m.cfg.Key = identity.KeyFromSeed(tr.seed())
		m.record = tr.history.Node(fmt.Sprint(m.name, "+", tr.payload, ".", tr.planned), m.cfg.Key.Engine())
	}
	m.start()
	for _, r := range m.readers {
		tr.open(m, r)
	}
}
