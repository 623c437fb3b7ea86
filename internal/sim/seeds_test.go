package sim

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/internal/wire"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/testnet/check"
)

var (
	oneSeed   = flag.Uint64("seed", 0, "replay this seed alone, and tell its story")
	seedCount = flag.Uint64("seeds", 300, "how many seeds to run")
	nodeCount = flag.Int("nodes", 100, "the size of the large network")
)

func TestSeeds(t *testing.T) {
	first, last := uint64(1), *seedCount
	if raceDetector || testing.Short() { // a world has one goroutine, so there is no race to find
		last = min(last, 20)
	}
	if *oneSeed != 0 {
		first, last = *oneSeed, *oneSeed
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			newTrial(t, seed, 0).play()
		})
	}
}

// These two seeds found a cut that understated its age, and a gap that a crash took back.
func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{6127, 4151} {
		newTrial(t, seed, 0).play()
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	traces := map[uint64]bool{}
	for seed := range uint64(8) {
		a, b := newTrial(t, seed, 0), newTrial(t, seed, 0)
		a.play()
		b.play()
		equal(t, "the second run's trace", b.trace.Sum64(), a.trace.Sum64())
		traces[a.trace.Sum64()] = true
	}
	equal(t, "different traces", len(traces), 8)
}

func TestLargeNetwork(t *testing.T) {
	if raceDetector || testing.Short() {
		t.Skip("one goroutine, and slow")
	}
	trial := newTrial(t, 1, *nodeCount)
	trial.play()
	t.Logf("%d nodes: %+v", len(trial.nodes), trial.history.Totals())
}

// trial is one seed's network, workload and faults.
type trial struct {
	*world
	history check.History
	members map[*node]*member
	topics  []topic
	// lossless says that nothing is trimmed and nobody is given up on, so there must be no gap.
	lossless bool
	// churn gives some restarted nodes a new publisher key.
	churn   bool
	faulty  bool
	payload int
}

// member is the application on a node.
type member struct {
	*node
	record  *check.Node
	readers []*reader
}

// reader goes on after a crash from the position that it saved.
type reader struct {
	topic   topic
	record  *check.Reader
	options engine.CursorOptions
	cursor  *protocol.Cursor
	slow    time.Duration
	closed  bool
}

func newTrial(t *testing.T, seed uint64, size int) *trial {
	tr := &trial{world: newWorld(t, seed), members: map[*node]*member{}, topics: []topic{chat, named("news")}}
	tr.verbose = *oneSeed != 0
	tr.encode, tr.lossless, tr.churn = size == 0 && tr.chance(0.05), tr.chance(0.4), tr.chance(0.3)
	tr.topics = tr.topics[:1+tr.random.IntN(2)]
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
		n := tr.add(fmt.Sprint("n", i), true, cfg)
		if tr.chance(0.2) {
			n.skew = tr.between(-time.Hour, time.Hour)
		}
		tr.members[n] = &member{node: n.start(), record: tr.history.Node(n.name, n.cfg.Key.Engine())}
		if i > 0 {
			tr.connect(n, tr.nodes[tr.random.IntN(i)])
		}
	}
	for range tr.random.IntN(size + 1) {
		if a, b := pick(tr.world, tr.nodes), pick(tr.world, tr.nodes); a != b && !joined(a, b) {
			tr.connect(a, b)
		}
	}
	return tr
}

func joined(a, b *node) bool {
	for _, c := range a.cables {
		if c.a == b || c.b == b {
			return true
		}
	}
	return false
}

func (tr *trial) play() {
	tr.faulty, tr.loss = true, pick(tr.world, []float64{0, 0, 0.02, 0.2})
	for range len(tr.nodes)/3 + 1 {
		tr.subscribe()
	}
	for range 120 {
		switch roll := tr.random.IntN(100); {
		case roll < 60:
			tr.publish(tr.members[pick(tr.world, tr.nodes)], pick(tr.world, tr.topics))
		case roll < 67:
			tr.subscribe()
		case roll < 70:
			tr.unsubscribe()
		default:
			tr.fault()
		}
		tr.run(pick(tr.world, []time.Duration{0, ms, 10 * ms, 100 * ms, second}))
		tr.judge(tr.history.Safe())
	}
	tr.tell("the faults end")
	tr.faulty, tr.loss = false, 0
	for _, c := range tr.cables {
		c.filter = nil
		c.heal()
	}
	for _, n := range tr.nodes {
		if n.store.full = false; n.core == nil {
			tr.restart(tr.members[n])
		}
	}
	tr.run(6 * second) // for the publishes that were still waiting
	for waited := 0; tr.history.Complete() != nil && waited < 120; waited++ {
		tr.run(second)
	}
	tr.judge(tr.history.Safe())
	tr.judge(tr.history.Complete())
	totals := tr.history.Totals()
	if totals.Acknowledged == 0 || tr.lossless && totals.Gapped > 0 {
		tr.judge(fmt.Errorf("nothing was trimmed or given up on, and the totals are %+v", totals))
	}
}

func (tr *trial) judge(err error) {
	if err != nil {
		tr.t.Fatalf("%v\nreplay it with: go test ./internal/sim -run Seeds -v -seed N", err)
	}
}

func (tr *trial) publish(m *member, t topic) {
	if m.core == nil {
		return
	}
	var payloads []string
	var records []*check.Publish
	for range pick(tr.world, []int{1, 1, 1, 3, 10}) {
		tr.payload++
		payloads = append(payloads, fmt.Sprint(tr.payload))
		records = append(records, m.record.Begin(t.name, fmt.Append(nil, tr.payload)))
	}
	tr.tell("%s publishes %v on %.12s", m.name, payloads, t.id)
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

func (tr *trial) subscribe() {
	m := tr.members[pick(tr.world, tr.nodes)]
	if m.core == nil {
		return
	}
	r := &reader{topic: pick(tr.world, tr.topics), slow: pick(tr.world, []time.Duration{0, 0, ms, 2 * second})}
	r.options = engine.CursorOptions{Topic: r.topic.id, Start: messages.Start{Beginning: tr.chance(0.6)}}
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
			r.record.Gap(gap.Publisher, gap.First, gap.Last, gap.Count)
		}
		if item.Fork != nil {
			tr.t.Fatalf("%s reports a fork: %v", m.name, item.Fork)
		}
		for i := item.From; i < item.To; i++ {
			tr.tell("%s reads %s, seq %d of %.13s", m.name, item.Run.Payload(i), item.Run.First()+uint64(i), item.Run.Publisher())
			r.record.Deliver(item.Run.Publisher(), item.Run.First()+uint64(i), item.Run.ID(i), item.Run.Payload(i))
		}
		if !item.At.IsZero() {
			r.options.Start = messages.Start{After: item.At}
		}
		if item.Run != nil && tr.faulty && tr.chance(1/float64(3*len(tr.nodes))) {
			m.later(0, func() { tr.publish(m, r.topic) }) // an answer
		}
	})
	must(tr.t, err)
	if r.options.Start == fromNow { // and still from then, if it starts again having read nothing
		r.options.Start.NowAsOf = time.Unix(0, m.now())
	}
}

func (tr *trial) unsubscribe() {
	m := tr.members[pick(tr.world, tr.nodes)]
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
		must(tr.t, m.core.Follow(r.topic.id, false))
	})
}

func (tr *trial) fault() {
	c, m := pick(tr.world, tr.cables), tr.members[pick(tr.world, tr.nodes)]
	lasts := pick(tr.world, []time.Duration{10 * ms, 300 * ms, 3 * second, 15 * second})
	switch tr.random.IntN(8) {
	case 0:
		tr.tell("%s is cut for %v", c, lasts)
		c.sever()
		tr.after(lasts, c.heal)
	case 1:
		tr.tell("%s stalls for %v", c, lasts)
		c.stalled = true
		tr.after(lasts, c.heal)
	case 2:
		c.delay = pick(tr.world, []time.Duration{ms / 10, 10 * ms, 200 * ms})
		tr.tell("%s has a delay of %v", c, c.delay)
	case 3:
		tr.partition(lasts)
	case 4:
		tr.tell("%s withholds runs for %v", c, lasts)
		c.filter = func(_ *node, frame wire.Frame) wire.Frame {
			if _, ok := frame.(*wire.Entry); ok {
				return nil
			}
			return frame
		}
		tr.after(lasts, func() { c.filter = nil })
	case 5:
		tr.tell("%s has a full disk for %v", m.name, lasts)
		m.store.full = true
		tr.after(lasts, func() { m.store.full = false })
	default:
		if m.core != nil {
			tr.tell("%s crashes for %v", m.name, lasts)
			m.crash()
			tr.after(lasts, func() { tr.restart(m) })
		}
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
			tr.tell("%s is cut for %v", c, lasts)
			c.sever()
			tr.after(lasts, c.heal)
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
