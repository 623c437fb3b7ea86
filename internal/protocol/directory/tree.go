package directory

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/hearsay/hearsay/identity"
)

// What it costs a topic to pass through a node. Any path through followers beats one through a relay. All releases must agree on these.
const (
	costFollower = 1
	costRelay    = 1 << 13
	costBusy     = 1 << 26
)

// Branch is one node's part of a topic's tree.
type Branch struct {
	// Tree are the neighbours that it is joined to. There are none if it is off the tree.
	Tree []identity.Node
	// Spare are its other neighbours that carry the topic, followers first and then the nearest to the root.
	Spare []identity.Node
}

// Equal reports whether two are the same.
func (b Branch) Equal(other Branch) bool {
	return slices.Equal(b.Tree, other.Tree) && slices.Equal(b.Spare, other.Spare)
}

// Branch returns this node's part of the tree that joins all who follow or hold
// a topic: the cheapest paths to them from the follower with the lowest key.
// Nodes with the same adverts work out the same tree, so it has no loop and no island.
func (g *Graph) Branch(uses []NodeUse) (branch Branch) {
	cost := make([]int64, len(g.nodes))
	for i, a := range g.nodes {
		cost[i] = costRelay
		if a.Busy {
			cost[i] = costBusy
		}
	}
	var carriers []int32
	root := int32(-1)
	for _, use := range uses {
		i, reached := g.index[use.Node.Value()]
		if !reached {
			continue
		}
		carriers = append(carriers, i)
		if use.Use.Wants() && !g.nodes[i].Busy {
			cost[i] = costFollower
			if root < 0 || g.before(i, root) {
				root = i
			}
		}
	}
	if root < 0 {
		return branch
	}
	distance, parent := g.cheapestPaths(root, cost)
	needed := make([]bool, len(g.nodes))
	for _, i := range carriers {
		for ; !needed[i]; i = parent[i] {
			needed[i] = true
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
