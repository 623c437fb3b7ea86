package testnet

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// Topology names the nodes of a network, and the pairs that are linked. Any graph will do.
type Topology struct {
	Nodes []string
	Links [][2]string
	// Leaves are those of the Nodes that run with [hearsay.Leaf]. Their links must lead to the others.
	Leaves []string
}

// Leaf returns the topology with one more node, which is a leaf of each of the hubs.
func (t Topology) Leaf(name string, hubs ...string) Topology {
	t.Nodes, t.Leaves, t.Links = append(slices.Clip(t.Nodes), name), append(slices.Clip(t.Leaves), name), slices.Clip(t.Links)
	for _, hub := range hubs {
		t.Links = append(t.Links, [2]string{hub, name})
	}
	return t
}

// Names returns "n1", "n2" and so on, up to count.
func Names(count int) []string {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("n", i+1))
	}
	return names
}

// Line links each node to the next.
func Line(names ...string) Topology {
	return linkWhere(names, func(i, j int) bool { return j == i+1 })
}

// Ring is a Line whose ends are linked.
func Ring(names ...string) Topology {
	return linkWhere(names, func(i, j int) bool { return j == i+1 || j-i == len(names)-1 })
}

// Star links the first node to each of the others.
func Star(names ...string) Topology {
	return linkWhere(names, func(i, _ int) bool { return i == 0 })
}

// Mesh links every pair.
func Mesh(names ...string) Topology {
	return linkWhere(names, func(int, int) bool { return true })
}

// Random is a connected graph, always the same for one seed, whose nodes have degree
// links on average, or as near to that as a connected graph can.
func Random(seed uint64, degree int, names ...string) Topology {
	random, size := rand.New(rand.NewPCG(seed, 0)), len(names)
	linked := map[[2]int]bool{}
	link := func(i, j int) {
		if i != j {
			linked[[2]int{min(i, j), max(i, j)}] = true
		}
	}
	order := random.Perm(size)
	for i := 1; i < size; i++ {
		link(order[i], order[random.IntN(i)])
	}
	for len(linked) < size*min(degree, size-1)/2 {
		link(random.IntN(size), random.IntN(size))
	}
	return linkWhere(names, func(i, j int) bool { return linked[[2]int{i, j}] })
}

func linkWhere(names []string, linked func(i, j int) bool) Topology {
	t := Topology{Nodes: slices.Clone(names)}
	for i, a := range names {
		for j := i + 1; j < len(names); j++ {
			if linked(i, j) {
				t.Links = append(t.Links, [2]string{a, names[j]})
			}
		}
	}
	return t
}

// A name is also that of a directory, on file systems that may ignore letter case.
var nodeName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (t Topology) validate() error {
	if len(t.Nodes) == 0 {
		return errors.New("the topology has no nodes; name at least one")
	}
	named := map[string]bool{}
	for _, name := range t.Nodes {
		if !nodeName.MatchString(name) {
			return fmt.Errorf("node name %.80q: use 1 to 64 ASCII letters, digits, dashes and underscores", name)
		}
		if named[strings.ToLower(name)] {
			return fmt.Errorf("two nodes are named %q; names must differ in more than letter case", name)
		}
		named[strings.ToLower(name)] = true
	}
	linked := map[[2]string]bool{}
	for _, pair := range t.Links {
		a, b := min(pair[0], pair[1]), max(pair[0], pair[1])
		if a == b || linked[[2]string{a, b}] || !slices.Contains(t.Nodes, a) || !slices.Contains(t.Nodes, b) {
			return fmt.Errorf("link %q: it must join two different nodes of the topology, and be listed once", pair)
		}
		if slices.Contains(t.Leaves, a) && slices.Contains(t.Leaves, b) {
			return fmt.Errorf("link %q joins two leaves; link a leaf only to nodes that are not leaves", pair)
		}
		linked[[2]string{a, b}] = true
	}
	for _, name := range t.Leaves {
		if !slices.Contains(t.Nodes, name) {
			return fmt.Errorf("leaf %.80q is not among the topology's nodes; add it with Topology.Leaf", name)
		}
	}
	return nil
}
