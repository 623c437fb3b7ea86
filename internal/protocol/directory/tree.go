package directory

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// What it costs a topic to pass through a node. Any path through followers beats one through a relay.
const (
	costFollower = 1
	costRelay    = 2 * MaxNodes
	costBusy     = 2 * MaxNodes * costRelay
)

// Branch is one node's part of a topic's tree.
type Branch struct {
	// Tree are the neighbours that it is joined to. There are none if it is off the tree.
	Tree []identity.Node
	// Spare are its other neighbours that carry the topic, followers first and then the nearest to the root.
	Spare []identity.Node
}

// Branch returns this node's part of the tree that joins all who follow or hold
// a topic: the cheapest paths to them from the follower with the lowest key.
// Nodes with the same adverts work out the same tree, so it has no loop and no island.
func (g *Graph) Branch(key wire.TopicKey) (branch Branch) {
	cost := make([]int64, len(g.nodes))
	root := int32(-1)
	for i, a := range g.nodes {
		switch {
		case a.Busy:
			cost[i] = costBusy
		case !Follows(a, key):
			cost[i] = costRelay
		default:
			cost[i] = costFollower
			if root < 0 || g.before(int32(i), root) {
				root = int32(i)
			}
		}
	}
	if root < 0 {
		return branch
	}
	distance, parent := g.cheapestPaths(root, cost)
	needed := make([]bool, len(g.nodes))
	for i, a := range g.nodes {
		if Carries(a, key) {
			for j := int32(i); !needed[j]; j = parent[j] {
				needed[j] = true
			}
		}
	}
	var spare []int32
	for _, i := range g.edges[0] {
		switch {
		case needed[0] && parent[0] == i || needed[i] && parent[i] == 0:
			branch.Tree = append(branch.Tree, g.nodes[i].Node)
		case needed[i]:
			spare = append(spare, i)
		}
	}
	slices.SortStableFunc(spare, func(a, b int32) int {
		return cmp.Or(cmp.Compare(cost[a], cost[b]), cmp.Compare(distance[a], distance[b]))
	})
	for _, i := range spare {
		branch.Spare = append(branch.Spare, g.nodes[i].Node)
	}
	return branch
}

func (g *Graph) before(a, b int32) bool { return CompareNodes(g.nodes[a].Node, g.nodes[b].Node) < 0 }

// cheapestPaths is Dijkstra's algorithm. Ties go to the lower key, so the result does not depend on who asks.
func (g *Graph) cheapestPaths(root int32, cost []int64) (distance []int64, parent []int32) {
	distance, parent = slices.Repeat([]int64{1 << 62}, len(g.nodes)), slices.Repeat([]int32{root}, len(g.nodes))
	distance[root] = 0
	for open := (&frontier{{root, 0}}); open.Len() > 0; {
		at := heap.Pop(open).(reached)
		if at.distance > distance[at.node] {
			continue
		}
		onward := at.distance + cost[at.node]
		for _, next := range g.edges[at.node] {
			if onward < distance[next] {
				distance[next], parent[next] = onward, at.node
				heap.Push(open, reached{next, onward})
			} else if onward == distance[next] && g.before(at.node, parent[next]) {
				parent[next] = at.node
			}
		}
	}
	return distance, parent
}

type reached struct {
	node     int32
	distance int64
}

type frontier []reached

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].distance < f[j].distance }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(x any)        { *f = append(*f, x.(reached)) }

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}
