package sim

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// fleet says which of the means of a large network a trial has, at a small size.
type fleet struct {
	// leaves makes leaves of some nodes.
	leaves bool
	// thrifty has nodes treat a few topics as they would a great many: they list them, rest them and unload them.
	thrifty bool
}

func (tr *trial) planFleet(seed uint64, size int) {
	if size != 0 {
		return
	}
	tr.leaves, tr.thrifty = seed%11 < 4, seed%11 > 1 && seed%11 < 6
	if tr.thrifty {
		tr.topics = append(tr.topics, named("shop.1"), named("shop.2"))
	}
}

// shape adds the fleet's part to the configuration of a node.
func (tr *trial) shape(cfg *protocol.Config) {
	if tr.thrifty && tr.chance(0.8) {
		cfg.FewTopics, cfg.LoadedTopics = 1, pick(tr.world, []int{1, 1, 0})
		cfg.UnloadAfter = pick(tr.world, []time.Duration{10 * ms, second, 0})
	}
}

// hubs returns the nodes that are not leaves.
func hubs(nodes []*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.cfg.Leaf })
}

// followAll has a node read each topic that a pattern matches, as the Router would.
func (n *node) followAll(text string, open func(topic)) {
	opened := map[string]bool{}
	n.onAdvert = func(a *messages.TopicAdvert) {
		if pattern.Covers(text, a.Name) && !opened[a.Name] {
			opened[a.Name] = true
			open(named(a.Name))
		}
	}
	n.do(func() { n.core.SetSelectors([]wire.Selector{{Pattern: text}}) })
	for _, a := range n.core.Map.Directory.Topic(identity.Topic{}) {
		n.onAdvert(a)
	}
}

var leafCount = flag.Int("leaves", 400, "the size of the fleet")

// leafCost is what the mean leaf took in a fleet.
type leafCost struct{ wire, heap float64 }

// runFleet has each leaf publish on its own topic for a minute of churn, and one node read them all.
func runFleet(t *testing.T, size, hubCount int) (cost leafCost) {
	tr := &trial{world: newWorld(t, 1), members: map[*node]*member{}, lossless: true}
	tr.verify, tr.pauses, tr.notice = false, []time.Duration{0}, leastNotice
	join := func(cfg protocol.Config) *member {
		n := tr.add(fmt.Sprint("n", len(tr.nodes)), true, cfg).start()
		record := tr.history.Node(n.name, n.cfg.Key.Engine())
		tr.members[n] = &member{node: n, record: record, first: record}
		return tr.members[n]
	}
	for i := range hubCount {
		if hub := join(protocol.Config{}); i > 0 {
			tr.connect(hub.node, tr.nodes[i-1])
		}
	}
	tr.addShortcuts(hubCount)
	centre, office := slices.Clone(tr.nodes), join(protocol.Config{})
	tr.connect(office.node, centre[0])
	office.followAll("shop.>", func(t topic) { tr.subscribe(office, t, true) })

	var shops []*member
	for i := range size {
		shop := join(protocol.Config{Leaf: true})
		shops = append(shops, shop)
		tr.after(tr.between(0, 5*second), func() {
			tr.connect(shop.node, centre[i%hubCount])
			if i%8 == 0 {
				tr.connect(shop.node, centre[(i+1)%hubCount])
			}
		})
		for range 3 {
			tr.after(tr.between(0, time.Minute), func() { tr.publish(shop, named("shop."+shop.name), 2, 16) })
		}
		tr.after(tr.between(6*second, 45*second), func() {
			switch lasts := tr.between(second, 15*second); i % 10 {
			case 0:
				shop.crash()
				tr.after(lasts, func() { tr.restart(shop) })
			case 1:
				shop.cables[0].sever()
				tr.after(lasts, shop.cables[0].heal)
			}
		})
	}
	for i := 1; i < hubCount; i += 5 {
		tr.after(tr.between(10*second, 40*second), func() {
			centre[i].crash()
			tr.after(10*second, func() { centre[i].start() })
		})
	}
	tr.run(80 * second)
	must(t, tr.complete())
	if totals := tr.history.Totals(); totals.Gapped > 0 || totals.Delivered < totals.Acknowledged || int(totals.Acknowledged) < 5*size {
		t.Fatalf("the totals are %+v", totals)
	}
	t.Logf("%d leaves on %d hubs, after %v: %+v", size, hubCount, time.Duration(tr.now-epoch).Round(second), tr.history.Totals())

	tr.agenda, tr.sent = nil, nil
	before := liveHeap()
	for _, shop := range shops {
		for _, c := range shop.cables {
			cost.wire += float64(c.bytes) / float64(size)
		}
		shop.core = nil
	}
	cost.heap = (before - liveHeap()) / float64(size)
	runtime.KeepAlive(tr)
	return cost
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestALeafCostsTheSameInAFleetOfAnySize(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow")
	}
	hubCount := min(max(*leafCount/20, 20), 50)
	small, large := runFleet(t, *leafCount/10, hubCount/10), runFleet(t, *leafCount, hubCount)
	t.Logf("a leaf's traffic is %.0f bytes, and %.0f at a tenth of the size; its state is %.0f and %.0f", large.wire, small.wire, large.heap, small.heap)
	if large.wire > 1.5*small.wire {
		t.Error("the traffic has grown with the fleet")
	}
}
