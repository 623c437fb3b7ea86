package protocol

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/directory"
	"github.com/hearsay/hearsay/internal/wire"
	"github.com/hearsay/hearsay/messages"
)

const (
	// sweepEvery is how often adverts lapse, and digestEvery how often neighbours compare theirs.
	sweepEvery  = 10 * second
	digestEvery = 30 * second
	// A change goes out, or is acted on, at once. The next waits for calmBase, and
	// calmPerItem for each node and topic, which keeps the cost of churn flat.
	calmBase    = 5 * millisecond
	calmPerItem = millisecond / 5
	// A redraw costs each topic about a fifth of this for each node.
	calmPerBranch = 2 * millisecond / 1000
	calmMax       = second / 2
	// Every node verifies every advert. So the wait between a node's own adverts
	// also grows with the nodes times the adverts lately heard, or an overloaded
	// network would stall links, advertise that, and overload itself further.
	holdPerCheck  = 400 * millisecond / 1000
	holdMax       = 10 * second
	churnHalfLife = 2 * second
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

// SetAddrs sets the addresses in the node's advert. Those that it has no room for are left out.
func (n *Node) SetAddrs(addrs []string) {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr string) bool { return len(addr) > wire.MaxAddressBytes })
	if addrs = addrs[:min(len(addrs), wire.MaxAddresses)]; !slices.Equal(addrs, n.addrs) {
		n.addrs, n.selfStale = addrs, true
	}
}

// Lacks reports whether advert would be news.
func (n *Node) Lacks(advert wire.Advert) bool {
	return n.directory.Lacks(directory.ListingOf(advert))
}

// Learn takes a verified advert from a neighbour, and reports whether it was news.
func (n *Node) Learn(from identity.Node, advert wire.Advert) bool {
	if a, ok := advert.(*wire.NodeAdvert); ok && a.Node == n.self {
		// It is from an earlier life, with the clock further on. Outbid it.
		if a.Version > n.version && a.Version < 1<<63 {
			n.version, n.selfStale = a.Version, true
		}
		return false
	}
	if !n.addAdvert(advert, from) {
		return false
	}
	if a, ok := advert.(*messages.TopicAdvert); ok {
		n.notify(messages.TopicAdvertReceived{TopicCreateRequest: messages.TopicCreateRequest{Topic: a.Topic, Advert: a}})
	}
	return true
}

// Announce spreads an advert that was made on this node.
func (n *Node) Announce(advert wire.Advert) {
	if n.addAdvert(advert, n.self) {
		n.out.Gossip = append(n.out.Gossip, advert)
	}
}

func (n *Node) addAdvert(advert wire.Advert, from identity.Node) bool {
	urgent := from == n.self
	switch a := advert.(type) {
	case *wire.NodeAdvert:
		urgent = urgent || n.byPeer[a.Node] != nil
	case *messages.TopicAdvert:
		urgent = urgent || a.State >= messages.AdvertRevoked && n.byTopic[a.Topic] != nil && n.byTopic[a.Topic].has(flagMember) && len(n.kept) < maxKeptForOwners
	}
	listing, result := n.directory.Add(advert, n.now, urgent)
	if result == directory.Full && n.now-n.sweptAt > second {
		n.sweep(true)
		listing, result = n.directory.Add(advert, n.now, urgent)
	}
	if result == directory.Full {
		if n.refusals.OverLimit++; isPowerOfTwo(n.refusals.OverLimit) {
			n.cfg.Log.Warn("refused an advert because the table is full", "peer", from)
		}
	}
	if result != directory.Added {
		return false
	}
	for _, l := range n.links {
		if l.peer != from {
			l.offer(listing.Key)
		}
	}
	switch a := advert.(type) {
	case *wire.NodeAdvert:
		n.churn, n.graphStale = n.recentChurn()+1, true
	case *messages.TopicAdvert:
		n.onTopicAdvert(a)
	}
	return true
}

func (n *Node) recentChurn() int64 {
	halvings := (n.now - n.churnAt) / churnHalfLife
	n.churn, n.churnAt = n.churn>>halvings, n.churnAt+halvings*churnHalfLife
	return n.churn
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

func (n *Node) advertiseSelf() {
	a := &wire.NodeAdvert{Addresses: n.addrs, Created: time.Unix(0, n.now), Busy: n.Health() != nil, Epoch: n.epoch}
	for _, l := range n.links {
		if !l.stalled {
			a.Links = append(a.Links, l.peer)
		}
	}
	for _, t := range n.topics {
		switch t.listed = t.listing(); t.listed {
		case listedFollows:
			a.Follows = append(a.Follows, wire.KeyOf(t.id))
		case listedHolds:
			a.Holds = append(a.Holds, wire.KeyOf(t.id))
		case unlisted:
		}
	}
	slices.Sort(a.Follows)
	slices.Sort(a.Holds)
	n.selfStale = false
	if old := n.advert; old != nil && old.Version == n.version && old.Busy == a.Busy && slices.Equal(old.Addresses, a.Addresses) &&
		slices.Equal(old.Links, a.Links) && slices.Equal(old.Follows, a.Follows) && slices.Equal(old.Holds, a.Holds) {
		return
	}
	n.version = max(n.version+1, uint64(n.now))
	a.Version = n.version
	if err := a.Sign(n.cfg.NodeKey); err != nil { // only an address can be at fault
		n.cfg.Log.Error("leaving this node's addresses out of its advert", "err", err)
		n.addrs = nil
		n.advertiseSelf()
		return
	}
	n.advert, n.selfAt = a, n.now
	n.Announce(a)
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
	if revived := n.directory.Revive(n.graph); len(revived) > 0 {
		n.offer(revived)
		n.sweepAt = min(n.sweepAt, max(n.sweptAt+second/2, n.now+millisecond))
		n.due(n.sweepAt)
	}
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

func (n *Node) sweep(roomShort bool) {
	n.sweptAt, n.sweepAt = n.now, n.now+sweepEvery
	digest, revived := n.directory.Sweep(n.graph, n.now, roomShort)
	n.digest = digest
	n.offer(revived)
	if n.now-n.digestAt >= digestEvery {
		n.digestAt = n.now
		for _, l := range n.links {
			l.send(&wire.Digest{Sum: digest})
		}
	}
}

func (n *Node) offer(keys []wire.AdvertKey) {
	for _, l := range n.links {
		for _, key := range keys {
			l.offer(key)
		}
	}
}

// NodeAdverts returns the adverts of the reachable nodes, nearest first.
func (n *Node) NodeAdverts() []*wire.NodeAdvert { return slices.Clone(n.currentGraph().Nodes()) }
