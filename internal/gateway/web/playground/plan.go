package playground

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/testnet"
)

const (
	maxNodes = 50
	// maxMeshNodes is lower because each link takes five file descriptors.
	maxMeshNodes = 16
)

// Plan is the network to run.
type Plan struct {
	Nodes int
	// Leaves are more nodes, each with two of the others as its hubs.
	Leaves int
	// Shape is one of Shapes.
	Shape string
	// JudgeGaps makes a needless gap a broken promise.
	JudgeGaps bool
}

// Shapes lists the topologies.
func Shapes() []string { return []string{"line", "ring", "star", "mesh", "random"} }

// Check says what is wrong with the plan, if anything.
func (p Plan) Check() error {
	_, err := p.topology()
	return err
}

func (p Plan) topology() (testnet.Topology, error) {
	t, err := p.fullNodes()
	if err != nil {
		return t, err
	}
	if p.Leaves < 0 || p.Leaves > maxNodes-p.Nodes {
		return t, fmt.Errorf("cannot run %d leaves beside %d nodes; ask for 0 to %d", p.Leaves, p.Nodes, maxNodes-p.Nodes)
	}
	for i := range p.Leaves {
		t = t.Leaf(fmt.Sprint("L", i+1), slices.Compact([]string{t.Nodes[i%p.Nodes], t.Nodes[(i+1)%p.Nodes]})...)
	}
	return t, nil
}

func (p Plan) fullNodes() (none testnet.Topology, err error) {
	if p.Nodes < 1 || p.Nodes > maxNodes {
		return none, fmt.Errorf("cannot run %d nodes; ask for 1 to %d", p.Nodes, maxNodes)
	}
	const letters = "abcdefghijklmnopqrstuvwxyz"
	names := testnet.Names(p.Nodes)
	if p.Nodes <= len(letters) {
		names = strings.Split(letters[:p.Nodes], "")
	}
	switch p.Shape {
	case "line":
		return testnet.Line(names...), nil
	case "ring":
		return testnet.Ring(names...), nil
	case "star":
		return testnet.Star(names...), nil
	case "random":
		return testnet.Random(1, 3, names...), nil
	case "mesh":
		if p.Nodes > maxMeshNodes {
			return none, fmt.Errorf("a mesh holds at most %d nodes; ask for fewer, or for the topology random", maxMeshNodes)
		}
		return testnet.Mesh(names...), nil
	}
	return none, fmt.Errorf("there is no topology %.40q; choose from %s", p.Shape, strings.Join(Shapes(), ", "))
}
