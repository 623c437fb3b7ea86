package sim

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/testnet/check"
)

// trial is one seed's network, workload and faults.
type trial struct {
	*world
	history check.History
	members map[*node]*member
	topics  []topic
	// unfold is the part of the trial in which faults happen.
	unfold func()
	// lossless says that nothing is trimmed and nobody is given up on, so there must be no gap.
	lossless bool
	// churn gives some restarted nodes a new publisher key.
	churn bool
	// staysBad leaves the cables as slow, and as often reset, once the faults end.
	staysBad bool
	faulty   bool
	// notice is how long the network may take to find that a holder is back.
	notice time.Duration
	// values is nil in a trial that has none.
	values *valueModel
	// shop is nil in a trial that has no queue.
	shop *shop
	workload
	fleet
}

// member is the application on a node.
type member struct {
	*node
	record *check.Node
	// first is the record from before any change of key. It alone is described to the
	// checker, which would not know of the outages that a later one's log has been through.
	first   *check.Node
	readers []*reader
}

// newTrial makes bad links of even seeds, and many brief faults of odd ones. A size other than 0 also means the latter.
func newTrial(t *testing.T, seed uint64, size int) *trial {
	tr := &trial{world: newWorld(t, seed), members: map[*node]*member{}, topics: []topic{chat, named("news")}}
	tr.verbose = *oneSeed != 0
	tr.verify, tr.compressible = size == 0 && tr.chance(0.05), tr.chance(0.2)
	tr.topics = tr.topics[:1+tr.random.IntN(2)]
	tr.planFleet(seed, size)
	if size == 0 && seed%2 == 0 {
		tr.planBadLinks()
	} else {
		tr.planBriefFaults(size)
	}
	tr.history.JudgeGaps(func() time.Time { return time.Unix(0, tr.now) }, tr.notice)
	for _, n := range tr.nodes {
		record, limits := tr.history.Node(n.name, n.cfg.Key.Engine()), n.cfg.Retention
		// No trial comes near the default limits, and RelayBytes is not for a node's own topics.
		record.Describe(limits.Events == 0 && limits.Bytes == 0 && limits.TotalBytes == 0, n.cfg.GapAfter)
		tr.members[n] = &member{node: n, record: record, first: record}
	}
	if size == 0 && seed%10 == 1 {
		tr.planFlood()
	}
	if size == 0 && seed%5 == 0 {
		tr.planValues()
	}
	if size == 0 && seed%10 == 3 {
		tr.planRules()
	}
	if size == 0 && seed%7 == 3 {
		tr.planJobs()
	}
	return tr
}

// planRules makes one node an archive, and has each of the others keep its events until they have a copy.
func (tr *trial) planRules() {
	archive := pick(tr.world, tr.nodes)
	for _, n := range tr.nodes {
		n.setRules(engine.Rule{Match: ">", Archive: n == archive, Copies: 1})
	}
}

func (tr *trial) addNode(cfg protocol.Config) *node {
	tr.shape(&cfg)
	n := tr.add(fmt.Sprint("n", len(tr.nodes)), true, cfg)
	if tr.chance(0.2) {
		n.skew = tr.between(-time.Hour, time.Hour)
	}
	tr.tell("%s (leaf: %v) has GapAfter %v and retention %+v", n.name, cfg.Leaf, cfg.GapAfter, cfg.Retention)
	return n.start()
}

// addShortcuts tries that many times to join two nodes that are not neighbours.
func (tr *trial) addShortcuts(tries int) {
	for range tries {
		if a, b := pick(tr.world, tr.nodes), pick(tr.world, tr.nodes); a != b && !joined(a, b) && (!a.cfg.Leaf || !b.cfg.Leaf) {
			tr.connect(a, b)
		}
	}
}

func joined(a, b *node) bool {
	for _, c := range a.cables {
		if c.a == b || c.b == b {
			return true
		}
	}
	return false
}

// play returns the first broken promise.
func (tr *trial) play() error {
	tr.faulty = true
	tr.recordReach()
	tr.unfold()
	if !tr.safe() {
		return tr.history.Safe()
	}
	tr.endFaults()
	if err := tr.overstatedCopies(); err != nil {
		return err
	}
	tr.run(6 * second) // for the publishes that were still waiting
	if err := tr.complete(); err != nil {
		return err
	}
	// Whatever was given up, its holders are back, and a new reader is owed it.
	tr.run(tr.notice)
	for range 2 {
		tr.subscribe(tr.anyOf(tr.nodes), pick(tr.world, tr.topics), true)
	}
	if err := tr.complete(); err != nil {
		return err
	}
	if totals := tr.history.Totals(); totals.Acknowledged+totals.Delivered == 0 || tr.lossless && totals.Gapped > 0 {
		return fmt.Errorf("nothing was trimmed or given up on, and the totals are %+v", totals)
	}
	return cmp.Or(tr.valuesAgree(), tr.jobsEnd(), tr.settled())
}

func (tr *trial) safe() bool { return tr.history.Totals().Violations == 0 }

func (tr *trial) anyOf(nodes []*node) *member { return tr.members[pick(tr.world, nodes)] }

func (tr *trial) endFaults() {
	tr.tell("the faults end, and the cables stay bad: %v", tr.staysBad)
	tr.faulty, tr.loss = false, 0
	for _, c := range tr.cables {
		c.filter = nil
		if !tr.staysBad {
			c.rate, c.queue = 0, 0
			c.delay = min(c.delay, 200*ms)
		}
		c.heal()
	}
	for _, n := range tr.nodes {
		n.store.full = false
		tr.restart(tr.members[n])
	}
	tr.recordReach()
}

// timeToComplete lets all that was published cross each cable in turn, many times over, and a few nodes wait out a default
// GapAfter. A fetch through relays needs its whole path up, so a cable that is still reset need only pass a little each time.
func (tr *trial) timeToComplete() time.Duration {
	limit := 5*time.Minute + tr.notice + slices.Max(tr.pauses)*time.Duration(tr.published/(2<<10))
	for _, c := range tr.cables {
		limit += 8 * c.timeFor(tr.published)
		if tr.staysBad {
			limit += c.resetEvery * time.Duration(tr.published/(2<<10))
		}
	}
	return limit
}

// complete waits for every reader to have all that is due to it.
func (tr *trial) complete() error {
	limit := tr.timeToComplete()
	start := tr.now
	for tr.safe() && tr.history.Complete() != nil {
		waited := time.Duration(tr.now - start)
		if waited > limit {
			tr.tellTopics()
			return fmt.Errorf("not complete within %v: %w", limit.Round(second), tr.history.Complete())
		}
		tr.run(max(second, waited/20))
	}
	return tr.history.Safe()
}
