package testnet

import (
	"cmp"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/tools/proxy"
	"github.com/hearsay/hearsay/testnet/check"
)

// reach tells the checker who can reach whom. It goes by the faults that were asked for, and not
// by what the nodes believe, since a node that takes a slow link for a dead one is what the checker
// is to catch. Tell it of a fault before the fault begins, or an outage would seem too short.
type reach struct {
	mu      sync.Mutex
	able    map[*Node]*check.Node // those that run, on a disk that works
	blocked map[*link]bool
}

// noteNode records that a node can serve and relay as that record, or that it cannot if record is nil.
func (n *Network) noteNode(node *Node, record *check.Node) {
	n.reach.mu.Lock()
	defer n.reach.mu.Unlock()
	n.reach.able[node] = record
	n.recordReach()
}

// reshape changes a link's faults.
func (n *Network) reshape(l *link, change func(*proxy.Shape)) {
	n.reach.mu.Lock()
	defer n.reach.mu.Unlock()
	shape := l.Shape()
	change(&shape)
	if !steady(shape) {
		n.works.disturb()
	}
	n.reach.blocked[l] = !usable(shape)
	n.recordReach()
	l.Set(func(c *proxy.Conditions) { c.Shape = shape })
}

// recordReach needs n.reach.mu.
func (n *Network) recordReach() {
	if !n.config.judgeGaps {
		return
	}
	var groups [][]*check.Node
	groupOf := map[*Node]int{}
	for _, first := range n.nodes {
		var group []*check.Node
		for next := []*Node{first}; len(next) > 0; next = next[1:] {
			node := next[0]
			if _, seen := groupOf[node]; seen || node.leaf || n.reach.able[node] == nil {
				continue
			}
			groupOf[node], group = len(groups), append(group, n.reach.able[node])
			for _, l := range node.links {
				if !n.reach.blocked[l] {
					next = append(next, l.listener, l.dialer)
				}
			}
		}
		if group != nil {
			groups = append(groups, group)
		}
	}
	for _, node := range n.nodes {
		if record := n.reach.able[node]; node.leaf && record != nil {
			if i, ok := n.groupOfHubs(node, groupOf); ok {
				groups[i] = append(groups[i], record)
			} else {
				groups = append(groups, []*check.Node{record})
			}
		}
	}
	n.history.Reach(groups...)
}

// groupOfHubs returns the group of the hubs that a leaf can reach, if they are all in one.
// A leaf joins no groups together, and which of them it would choose is not promised.
func (n *Network) groupOfHubs(leaf *Node, groupOf map[*Node]int) (group int, ok bool) {
	for _, l := range leaf.links {
		if i, able := groupOf[l.listener]; able && !n.reach.blocked[l] {
			if ok && i != group {
				return 0, false
			}
			group, ok = i, true
		}
	}
	return group, ok
}

// usable reports whether nodes are expected to get events across a link of that shape.
func usable(s proxy.Shape) bool {
	if s.Cut || s.Stalled || s.Delay > time.Second || s.BitsPerSecond != 0 && s.BitsPerSecond < 32_000 {
		return false
	}
	// Between two resets, the nodes must redial, shake hands and send something.
	needed := 2*time.Second + 20*s.Delay
	if s.BitsPerSecond != 0 {
		const bits = 20_000 * 8
		needed += bits * time.Second / time.Duration(s.BitsPerSecond)
	}
	return s.ResetEvery == 0 || s.ResetEvery >= needed
}

// steady reports whether a queue's members are expected to stay in touch across a link of that shape.
func steady(s proxy.Shape) bool {
	return usable(s) && s.ResetEvery == 0 && s.Delay <= 100*time.Millisecond
}

// settings are what the checker needs to know of a node's options.
type settings struct {
	keepsAll bool
	gapAfter time.Duration
}

// settingsOf takes it that no test reaches the default limits of retention.
func settingsOf(options []hearsay.Option) settings {
	c := option.Apply(options).PubSub
	r := c.Retention
	return settings{keepsAll: r.Bytes == 0 && r.Events == 0 && r.Age == 0 && r.TotalBytes == 0, gapAfter: c.GapAfter}
}

// loosest returns what holds of a node that has had both settings, since its log remembers what it did under either.
func (s settings) loosest(other settings) settings {
	if s.gapAfter != other.gapAfter {
		s.gapAfter = min(cmp.Or(s.gapAfter, time.Minute), cmp.Or(other.gapAfter, time.Minute))
	}
	s.keepsAll = s.keepsAll && other.keepsAll
	return s
}
