package sim

import (
	"math"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
)

// planBriefFaults makes a trial of small events on fast cables, with every kind of fault in quick succession.
func (tr *trial) planBriefFaults(size int) {
	tr.lossless, tr.churn = tr.chance(0.4), tr.chance(0.3)
	tr.pauses, tr.answers = []time.Duration{0, 0, ms, 2 * second}, math.MaxInt
	if size == 0 {
		size = 3 + tr.random.IntN(8)
	}
	for i := range size {
		cfg := protocol.Config{CacheBytes: pick(tr.world, []int64{1, 4000, 0}), SkipBytes: pick(tr.world, []int64{1, 0})}
		if tr.lossless {
			cfg.GapAfter = time.Hour
		} else {
			cfg.GapAfter = pick(tr.world, []time.Duration{3 * second, 0})
			cfg.Retention = pick(tr.world, []engine.Retention{{}, {Events: 3}, {Events: 25}, {Bytes: 6000}, {RelayBytes: 1}, {TotalBytes: 9000}})
		}
		cfg.Leaf = tr.leaves && i > 0 && tr.chance(0.5)
		n := tr.addNode(cfg)
		if i > 0 {
			tr.connect(n, pick(tr.world, hubs(tr.nodes[:i])))
		}
	}
	tr.addShortcuts(tr.random.IntN(size + 1))
	for _, c := range tr.cables {
		if tr.chance(0.15) && tr.fleet == (fleet{}) { // only a real node of version 1 makes the others spare it lists
			c.version = 1
		}
	}
	tr.loss = pick(tr.world, []float64{0, 0, 0.02, 0.2})
	tr.notice, tr.unfold = leastNotice, tr.unfoldBriefFaults
}

func (tr *trial) unfoldBriefFaults() {
	subscribe := func() { tr.subscribe(tr.anyOf(tr.nodes), pick(tr.world, tr.topics), tr.chance(0.6)) }
	for range len(tr.nodes)/3 + 1 {
		subscribe()
	}
	for step := 0; step < 120 && tr.safe(); step++ {
		switch roll := tr.random.IntN(100); {
		case roll < 60:
			tr.chatter(tr.anyOf(tr.nodes), pick(tr.world, tr.topics))
		case roll < 67:
			subscribe()
		case roll < 70:
			tr.unsubscribe()
		default:
			tr.briefFault()
		}
		tr.run(pick(tr.world, []time.Duration{0, ms, 10 * ms, 100 * ms, second}))
	}
}

func (tr *trial) briefFault() {
	c, m := pick(tr.world, tr.cables), tr.anyOf(tr.nodes)
	lasts := pick(tr.world, []time.Duration{10 * ms, 300 * ms, 3 * second, 15 * second})
	switch tr.random.IntN(8) {
	case 0:
		tr.cut(c, lasts)
	case 1:
		tr.stall(c, lasts)
	case 2:
		c.delay = pick(tr.world, []time.Duration{ms / 10, 10 * ms, 200 * ms})
		tr.tell("%s has a delay of %v", c, c.delay)
	case 3:
		tr.partition(lasts)
	case 4:
		tr.withhold(c, lasts)
	case 5:
		tr.fillDisk(m, lasts)
	default:
		tr.stop(m, lasts)
	}
}
