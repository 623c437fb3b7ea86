package sim

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/protocol"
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
