package sim

import (
	"math"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

const forever = time.Duration(math.MaxInt64)

// backlog is so many batches, each of so many events of one size.
type backlog struct{ batches, count, size int }

var (
	// A light backlog passes the thresholds that a trial can make small, and the smallest page.
	lightBacklogs = []backlog{{30, 1, 200}, {8, 10, 1000}, {3, 1, 40_000}, {1, 300, 1000}}
	// A heavy one passes those that are fixed.
	heavyBacklogs = []backlog{
		{1, 2500, 1000},                      // several full runs, the largest page, and the default SkipBytes
		{2, 1, messages.MaxPayload},          // events that take longer than any timeout, or than a connection lasts
		{1, messages.MaxRunEvents + 500, 16}, // more events than a run holds
		{1100, 1, 16},                        // more runs than a feed, a page or a reader looks at in one turn
	}
)

// badLinks is a trial of a few nodes on slow cables that are reset, with backlogs and long outages.
type badLinks struct {
	*trial
	// Publishers and readers are mostly at the edges, so that the nodes between only relay.
	publishers, readers []*node
	backlog             backlog
	// outages are the lengths to choose from. With none, the cables are the only trouble.
	outages []time.Duration
	// longOutage, unless 0, happens once.
	longOutage time.Duration
}

func (tr *trial) planBadLinks() {
	b := &badLinks{trial: tr, backlog: pick(tr.world, lightBacklogs)}
	tr.pauses, tr.answers, tr.staysBad = []time.Duration{0, 0, ms, 100 * ms}, 5, tr.chance(0.5)
	if tr.chance(0.8) {
		b.outages = []time.Duration{2 * second, 13 * second, 40 * second, 100 * second, 4 * time.Minute}
	}
	size := 3 + tr.random.IntN(3)
	switch roll := tr.random.IntN(100); { // these two cost the most, so they are rare and small
	case roll < 20:
		b.backlog, size = pick(tr.world, heavyBacklogs), 2+tr.random.IntN(3)
	case roll < 24:
		b.longOutage, size = tr.between(50*time.Minute, 3*time.Hour), 3
	}
	for i := range size {
		cfg := b.config(i)
		cfg.Leaf = tr.leaves && (i == 0 && size > 2 || i == size-1) && tr.chance(0.75)
		n := tr.addNode(cfg)
		switch {
		case i == 0:
		case tr.chance(0.8) || tr.nodes[0].cfg.Leaf && i == 1:
			tr.connect(tr.nodes[i-1], n)
		default:
			tr.connect(pick(tr.world, hubs(tr.nodes[:i])), n)
		}
	}
	tr.addShortcuts(pick(tr.world, []int{0, 0, 0, 2}))
	first, last := tr.nodes[0], tr.nodes[size-1]
	b.publishers = []*node{first, first, pick(tr.world, []*node{first, last, pick(tr.world, tr.nodes)})}
	b.readers = []*node{last, last, pick(tr.world, tr.nodes)}
	tr.notice, tr.unfold = leastNotice, b.unfold
	worst := pick(tr.world, tr.cables)
	for _, c := range tr.cables {
		if c == worst || tr.chance(0.5) {
			b.spoil(c)
		}
	}
}

func (b *badLinks) config(place int) protocol.Config {
	cfg := protocol.Config{
		CacheBytes: pick(b.world, []int64{1, 20_000, 0}),
		SkipBytes:  pick(b.world, []int64{1, 20_000, 0}),
		GapAfter:   pick(b.world, []time.Duration{0, 0, 3 * second, time.Hour, forever}),
		Retention:  engine.Retention{RelayBytes: pick(b.world, []int64{1, 4000, 100_000, 0})},
	}
	if place > 0 && b.chance(0.1) {
		cfg.Retention.Bytes = 50_000
	}
	return cfg
}

// spoil makes a cable slow, and perhaps resets it again and again.
func (b *badLinks) spoil(c *cable) {
	c.rate = kbit * pick(b.world, []int64{32, 64, 256, 512, 2000, 20_000})
	c.delay = pick(b.world, []time.Duration{5 * ms, 50 * ms, 300 * ms, second})
	c.queue = pick(b.world, []int{4 << 10, 16 << 10, 64 << 10})
	var period time.Duration
	if b.chance(0.35) {
		// A connection must outlast the dial and a few round trips, or no protocol could use it.
		period = b.between(max(5*second, 8*c.delay), 10*second)
		b.resetEvery(c, period)
	}
	c.resetEvery = period
	// News of a holder crosses the cable a few times, behind a full queue, and a reset can make it start again.
	b.notice += 6*c.delay + 2*c.timeFor(c.queue) + period
	b.tell("%s has %d kbit/s, a delay of %v and a queue of %d, and is reset every %v", c, c.rate/kbit, c.delay, c.queue, period)
}

func (b *badLinks) resetEvery(c *cable, period time.Duration) {
	b.after(period, func() {
		if b.faulty || b.staysBad {
			b.tell("%s is reset", c)
			c.reset()
			b.resetEvery(c, period)
		}
	})
}

func (b *badLinks) unfold() {
	t := b.topics[0]
	if b.chance(0.5) { // the relays then carry the backlog as it is published, and trim it
		b.subscribe(b.anyOf(b.readers), t, b.chance(0.5))
	}
	b.run(pick(b.world, []time.Duration{0, 5 * second, b.notice}))
	for range b.backlog.batches {
		b.publish(b.members[b.publishers[0]], t, b.backlog.count, b.backlog.size)
		b.run(20 * ms) // long enough for a commit, so that each batch has its own run
	}
	b.mingle(4)

	// A late reader asks for the backlog, and is part of the way through it when the outage comes.
	b.subscribe(b.anyOf(b.readers), t, b.chance(0.8))
	var crossing time.Duration
	for _, c := range b.cables {
		crossing = max(crossing, c.timeFor(b.published)+4*c.delay)
	}
	b.run(b.between(0, crossing))
	switch {
	case b.longOutage > 0:
		b.sitOut(b.longOutage)
	case len(b.outages) > 0:
		b.sitOut(pick(b.world, b.outages))
	}
	b.mingle(10)
}

// sitOut lets an outage run its course, with or without something happening meanwhile.
func (b *badLinks) sitOut(lasts time.Duration) {
	b.outage(lasts)
	b.run(lasts / 10)
	for range b.random.IntN(4) {
		b.use()
	}
	b.run(lasts - lasts/10)
}

// mingle takes that many steps of light use and of faults that may overlap.
func (b *badLinks) mingle(steps int) {
	for ; steps > 0 && b.safe(); steps-- {
		switch roll := b.random.IntN(100); {
		case roll < 75 || len(b.outages) == 0:
			b.use()
		case roll < 85:
			c := pick(b.world, b.cables)
			b.tell("%s is reset", c)
			c.reset()
		default:
			b.outage(pick(b.world, b.outages))
		}
		b.run(pick(b.world, []time.Duration{10 * ms, second, 3 * second, 8 * second}))
	}
}

func (b *badLinks) use() {
	switch t, roll := pick(b.world, b.topics), b.random.IntN(100); {
	case roll < 75:
		b.chatter(b.anyOf(b.publishers), t)
	case roll < 92:
		b.subscribe(b.anyOf(b.readers), t, b.chance(0.6))
	default:
		b.unsubscribe()
	}
}

func (b *badLinks) outage(lasts time.Duration) {
	switch c := pick(b.world, b.cables); b.random.IntN(5) {
	case 0:
		b.stall(c, lasts)
	case 1:
		b.stop(b.members[b.publishers[0]], lasts)
	case 2:
		b.stop(b.anyOf(b.nodes), lasts)
	default:
		b.cut(c, lasts)
	}
}
