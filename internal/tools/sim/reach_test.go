package sim

import (
	"slices"

	"github.com/hearsay/hearsay/testnet/check"
)

// leastNotice is the longest that a node waits between its adverts.
const leastNotice = 10 * second

// hasDetours reports whether some nodes are joined by more than one route.
func (tr *trial) hasDetours() bool { return len(tr.cables) >= len(tr.nodes) }

// recordFault is recordReach for the start of a fault. Nodes that a detour still
// joins need time to find it, just as they do to find a holder that is back.
func (tr *trial) recordFault() {
	if tr.hasDetours() {
		tr.history.Reach()
	}
	tr.recordReach()
}

func (tr *trial) recordReach() {
	// A route may lead through a cable or a node that only seems to work, though there is a sound one.
	misleading := slices.ContainsFunc(tr.cables, func(c *cable) bool { return c.stalled || c.filter != nil || c.a.store.full || c.b.store.full })
	if tr.loss > 0 || misleading && tr.hasDetours() {
		tr.history.Reach()
		return
	}
	var groups [][]*check.Node
	groupOf := map[*node]int{}
	var gather func(n *node, group []*check.Node) []*check.Node
	gather = func(n *node, group []*check.Node) []*check.Node {
		if _, seen := groupOf[n]; seen || n.core == nil || n.store.full {
			return group
		}
		groupOf[n], group = len(groups), append(group, tr.members[n].first)
		for _, c := range n.cables {
			if c.works() && !c.a.cfg.Leaf && !c.b.cfg.Leaf {
				group = gather(c.a, gather(c.b, group))
			}
		}
		return group
	}
	for _, n := range hubs(tr.nodes) {
		group := gather(n, nil)
		if group != nil {
			groups = append(groups, group)
		}
	}
	// A leaf joins no two groups, and with a hub in each it may be using either.
	for _, n := range tr.nodes {
		if !n.cfg.Leaf || n.core == nil || n.store.full {
			continue
		}
		var near []int
		for _, c := range n.cables {
			if group, up := groupOf[c.beyond(n)]; up && c.works() && !slices.Contains(near, group) {
				near = append(near, group)
			}
		}
		if len(near) == 1 {
			groups[near[0]] = append(groups[near[0]], tr.members[n].first)
		}
	}
	tr.history.Reach(groups...)
}
