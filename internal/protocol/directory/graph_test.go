package directory_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

const (
	topicKey = wire.TopicKey(5)
	far      = int64(1) << 60
)

// network is the adverts of nodes that are numbered in the order of their keys. A nil one has not arrived.
type network []*wire.NodeAdvert

func id(i int) identity.Node { return identity.Node{byte(i >> 8), byte(i), 1} }

func numbers(nodes []identity.Node) (list []int) {
	for _, node := range nodes {
		list = append(list, int(node[0])<<8|int(node[1]))
	}
	return list
}

// eachNetwork tests seeded networks with one-sided links, links to self, missing adverts and separate parts.
func eachNetwork(t *testing.T, test func(*testing.T, *rand.Rand, network, *directory.Directory)) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		n := make(network, 1+r.IntN(14))
		follow, degree := r.Float64(), 1+4*r.Float64()
		for i := range n {
			n[i] = &wire.NodeAdvert{Node: id(i), Version: 1, Busy: r.IntN(6) == 0, Follows: []wire.TopicKey{topicKey - 1}}
			if r.Float64() < follow {
				n[i].Follows = append(n[i].Follows, topicKey)
			} else if r.IntN(4) == 0 {
				n[i].Holds = []wire.TopicKey{topicKey, topicKey + 1}
			}
			for j := range i + 1 {
				if r.Float64()*float64(len(n)) < degree {
					side := r.IntN(12)
					if side != 0 {
						n[i].Links = append(n[i].Links, id(j))
					}
					if side != 1 && j != i {
						n[j].Links = append(n[j].Links, id(i))
					}
				}
			}
		}
		d := directory.New()
		for _, i := range r.Perm(len(n)) {
			if r.IntN(15) == 0 {
				n[i] = nil
			} else {
				d.Add(n[i], 0, false)
			}
		}
		if test(t, r, n, d); t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func (n network) linked(i, j int) bool {
	return i != j && n[i] != nil && n[j] != nil && slices.Contains(n[i].Links, id(j)) && slices.Contains(n[j].Links, id(i))
}

func (n network) follows(i int) bool { return slices.Contains(n[i].Follows, topicKey) }
func (n network) carries(i int) bool { return n.follows(i) || slices.Contains(n[i].Holds, topicKey) }

func (n network) cost(i int) int64 {
	switch {
	case n[i].Busy:
		return 1 << 26
	case n.follows(i):
		return 1
	}
	return 1 << 13
}

func hop(int) int64 { return 1 }

// distances returns the least sum of costs from one node to each, not counting the last, or far.
func (n network) distances(from int, linked func(i, j int) bool, cost func(int) int64) []int64 {
	distance := slices.Repeat([]int64{far}, len(n))
	distance[from] = 0
	for changed := true; changed; {
		changed = false
		for i := range n {
			for j := range n {
				if distance[i] < far && linked(i, j) && distance[i]+cost(i) < distance[j] {
					distance[j], changed = distance[i]+cost(i), true
				}
			}
		}
	}
	return distance
}

func TestGraphAgreesWithTheSpec(t *testing.T) {
	eachNetwork(t, func(t *testing.T, r *rand.Rand, n network, d *directory.Directory) {
		for self := range n {
			if n[self] == nil {
				continue
			}
			var fresh []identity.Node
			for range r.IntN(3) {
				if other := r.IntN(len(n)); other != self {
					fresh = append(fresh, id(other))
				}
			}
			checkGraph(t, n, self, d.Graph(n[self], fresh), func(i, j int) bool {
				return n.linked(i, j) || n[i] != nil && n[j] != nil &&
					(i == self && slices.Contains(fresh, id(j)) || j == self && slices.Contains(fresh, id(i)))
			})
		}
	})
}

func checkGraph(t *testing.T, n network, self int, g *directory.Graph, linked func(i, j int) bool) {
	// isPath reports whether path leads from self to a node in that many hops, or is empty if they are far.
	isPath := func(path []int, to int, hops int64) bool {
		if hops >= far {
			return path == nil
		}
		for i := 1; i < len(path); i++ {
			if !linked(path[i-1], path[i]) {
				return false
			}
		}
		return int64(len(path)) == hops+1 && path[0] == self && path[hops] == to
	}
	hops := n.distances(self, linked, hop)
	var reached []int
	for to := range n {
		if g.Reaches(id(to)) != (hops[to] < far) {
			t.Errorf("%d reaches %d: got %v", self, to, g.Reaches(id(to)))
		}
		if path := numbers(g.Path(id(to))); !isPath(path, to, hops[to]) {
			t.Errorf("from %d to %d: got %v, want %d hops", self, to, path, hops[to])
		}
		if hops[to] < far {
			reached = append(reached, to)
		}
	}
	for first := range n {
		onward := n.distances(first, func(i, j int) bool { return j != self && linked(self, first) && linked(i, j) }, hop)
		if !linked(self, first) {
			onward[first] = far
		}
		for to := range n {
			path := numbers(g.PathVia(id(first), id(to)))
			if !isPath(path, to, onward[to]+1) || path != nil && path[1] != first {
				t.Errorf("from %d via %d to %d: got %v, want %d hops", self, first, to, path, onward[to]+1)
			}
		}
	}
	nearestFirst := func(what string, got, want []int) {
		if !slices.Equal(slices.Sorted(slices.Values(got)), want) || !slices.IsSortedFunc(got, func(a, b int) int { return int(hops[a] - hops[b]) }) {
			t.Errorf("%s of %d: got %v, want %v nearest first", what, self, got, want)
		}
	}
	var nodes []identity.Node
	for _, a := range g.Nodes() {
		nodes = append(nodes, a.Node)
	}
	nearestFirst("Nodes", numbers(nodes), reached)
}

// tree follows "A topic's tree" in spec/routing.md, on the map of self. It
// returns the predecessor of each node on the tree, with -1 for the root, and all distances.
func (n network) tree(self int) (tree map[int]int, distance []int64) {
	hops, root := n.distances(self, n.linked, hop), -1
	for i := range n {
		if root < 0 && hops[i] < far && n.follows(i) && !n[i].Busy {
			root = i
		}
	}
	if root < 0 {
		return nil, nil
	}
	tree, distance = map[int]int{root: -1}, n.distances(root, n.linked, n.cost)
	for carrier := range n {
		for i := carrier; hops[carrier] < far && n.carries(carrier) && i != root; i = tree[i] {
			best := -1
			for j := range n {
				if n.linked(i, j) && (best < 0 || distance[j]+n.cost(j) < distance[best]+n.cost(best)) {
					best = j
				}
			}
			tree[i] = best
		}
	}
	return tree, distance
}

func TestEveryNodeWorksOutTheSameTree(t *testing.T) {
	eachNetwork(t, func(t *testing.T, _ *rand.Rand, n network, d *directory.Directory) {
		joined := make([][]int, len(n))
		for self := range n {
			if n[self] == nil {
				continue
			}
			branch := d.Graph(n[self], nil).Branch(d.Uses(identity.Topic{Key: [32]byte{7: byte(topicKey)}}))
			joined[self] = slices.Sorted(slices.Values(numbers(branch.Tree)))
			tree, distance := n.tree(self)
			var want, spare []int
			for _, i := range slices.Sorted(maps.Keys(tree)) {
				if before, on := tree[self]; on && before == i || tree[i] == self {
					want = append(want, i)
				} else if n.linked(self, i) {
					spare = append(spare, i)
				}
			}
			if !slices.Equal(joined[self], want) {
				t.Errorf("%d is joined to %v, want %v", self, joined[self], want)
			}
			slices.SortStableFunc(spare, func(a, b int) int {
				if n.cost(a) != n.cost(b) {
					return int(n.cost(a) - n.cost(b))
				}
				return int(distance[a] - distance[b])
			})
			if got := numbers(branch.Spare); !slices.Equal(got, spare) {
				t.Errorf("%d has the spares %v, want %v", self, got, spare)
			}
		}
		checkShape(t, n, joined)
	})
}

// checkShape checks, from the nodes' own answers, that the branches fit together with no loop or island.
func checkShape(t *testing.T, n network, joined [][]int) {
	for self := range n {
		if n[self] == nil || !n.follows(self) || n[self].Busy {
			continue
		}
		onMap := n.distances(self, n.linked, hop)
		onTree := n.distances(self, func(i, j int) bool { return slices.Contains(joined[i], j) }, hop)
		nodes, ends := 0, 0
		for i := range n {
			if onTree[i] < far {
				nodes, ends = nodes+1, ends+len(joined[i])
			} else if onMap[i] < far && (n.carries(i) || len(joined[i]) > 0) {
				t.Errorf("%d is cut off from %d", i, self)
			}
			for _, j := range joined[i] {
				if !slices.Contains(joined[j], i) {
					t.Errorf("%d is joined to %d, which disagrees", i, j)
				}
			}
		}
		if ends != 2*(nodes-1) {
			t.Errorf("the tree of %d has %d nodes and %d ends of links", self, nodes, ends)
		}
	}
}
