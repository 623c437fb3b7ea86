package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

const (
	// A change goes out, or is acted on, at once. The next waits for calmBase, and
	// calmPerItem for each node and topic, which keeps the cost of churn flat.
	calmBase    = 5 * millisecond
	calmPerItem = millisecond / 5
	// A redraw costs each topic about a fifth of this for each node.
	calmPerBranch = 2 * millisecond / 1000
	calmMax       = second / 2
)

// atlas is what the node knows of the network, and what it says of itself.
type atlas struct {
	directory *directory.Directory
	kept      map[wire.AdvertKey]bool // the adverts in the store

	advert         *wire.NodeAdvert
	addrs          []string
	epoch          uint64
	version        uint64 // the highest that any advert of this node has had
	selfStale      bool
	selfAt         int64
	churn, churnAt int64 // new node adverts, halved at every churnHalfLife

	graph      *directory.Graph
	graphStale bool
	graphAt    int64

	digest           uint64
	digestAt         int64
	sweepAt, sweptAt int64
}

func (n *Node) refreshAtlas() {
	calm := min(calmBase+calmPerItem*int64(len(n.graph.Nodes())+len(n.topics)), calmMax)
	if n.selfStale && n.due(n.selfAt+max(calm, min(n.recentChurn()*int64(n.directory.Nodes())*holdPerCheck, holdMax))) {
		n.advertiseSelf()
	}
	if n.graphStale && n.due(n.graphAt+max(calm, min(calmPerBranch*int64(len(n.graph.Nodes())*len(n.topics)), holdMax))) {
		n.redraw()
	}
}

// redraw rebuilds the map, and has every topic look at its routes again.
func (n *Node) redraw() {
	var fresh []identity.Node
	for _, l := range n.links {
		if l.freshUntil != 0 {
			fresh = append(fresh, l.peer)
		}
	}
	n.graph, n.graphStale, n.graphAt = n.directory.Graph(n.advert, fresh), false, n.now
	n.surveyor.activeAt = n.now
	if revived := n.directory.Revive(n.graph); len(revived) > 0 {
		n.offer(revived)
		n.sweepAt = min(n.sweepAt, max(n.sweptAt+second/2, n.now+millisecond))
		n.due(n.sweepAt)
	}
	n.updateRoster()
	n.receipts.askSoon()
	n.replanAll()
}

// currentGraph is for questions that cannot wait out the calm.
func (n *Node) currentGraph() *directory.Graph {
	if n.graphStale {
		n.redraw()
	}
	return n.graph
}

func (n *Node) replanAll() {
	for _, t := range n.topics {
		t.replan()
	}
}

// NodeAdverts returns the adverts of the reachable nodes, nearest first.
func (n *Node) NodeAdverts() []*wire.NodeAdvert { return slices.Clone(n.currentGraph().Nodes()) }
