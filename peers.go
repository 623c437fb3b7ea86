package hearsay

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

// Peer is a node that is connected, that this one keeps dialling, or that was a neighbour until it went offline.
type Peer struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	ID identity.Node `json:"id"`
	// Name and Since are as in its [KnownNode], if it is one.
	Name  string    `json:"name,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Leaf says that it is one, and so that this node is its hub.
	Leaf bool `json:"leaf,omitzero"`
	// Addr is the far end of the connection, or else the address that was given, or else only the ID.
	Addr string `json:"addr"`
	// Connected says that events can flow, and Stalled that it has gone silent all the same.
	Connected bool `json:"connected"`
	Stalled   bool `json:"stalled"`
	// Configured says that it is redialled for ever.
	Configured bool `json:"configured"`
	// Relayed says that the connection goes through a circuit relay.
	Relayed bool `json:"relayed"`
	// CircuitRelay says that the peer is a circuit relay at work for this node. One
	// of another network carries no events itself, and so is not Connected.
	CircuitRelay bool `json:"circuit_relay"`

	// Protocol is the version that the link speaks, or 0 while that is not known. Version 1
	// is the first release's, which neither shares a slow link fairly nor resumes or compresses.
	Protocol int           `json:"protocol,omitzero"`
	RTT      time.Duration `json:"rtt_ns"`
	// Offline says that it was a neighbour, and that no chain of links now leads to it.
	Offline bool `json:"offline,omitzero"`
	// LastError says why it is not connected, and NextTry when a configured peer is dialled next.
	LastError string    `json:"last_error,omitempty"`
	NextTry   time.Time `json:"next_try,omitzero"`
}

// Addrs returns the addresses at which other nodes can dial this one.
func (n *Node) Addrs() []string { return append([]string{}, n.parts().Transport.Addrs()...) }

// AddPeer does what the option [Peers] does, until the node closes. It does not wait for the dial.
func (n *Node) AddPeer(addr string) error { return n.parts().Transport.AddPeer(addr) }

// RemovePeer disconnects a peer and stops dialling it. It may still dial this node.
func (n *Node) RemovePeer(id identity.Node) {
	n.parts().PubSub.Dismiss(id)
	n.parts().Transport.RemovePeer(id)
}

// peers joins what the transport and PubSub know, by the text of their IDs.
func (n *Node) peers(table *engine.PubSubRoutingTable) []Peer {
	byID, versions := map[identity.Node]Peer{}, n.parts().PubSub.LinkVersions()
	stalled := map[identity.Node]bool{}
	for _, neighbour := range table.Neighbours {
		stalled[neighbour.Node] = neighbour.Stalled
	}
	for _, p := range n.parts().Transport.Peers() {
		byID[p.ID] = Peer{
			ID: p.ID, Addr: p.Addr, Connected: p.Neighbour, Stalled: stalled[p.ID],
			Configured: p.Configured, Relayed: p.Relayed, CircuitRelay: p.CircuitRelay, Protocol: versions[p.ID], RTT: p.RTT, LastError: p.LastError, NextTry: p.NextTry,
		}
	}
	for _, known := range table.KnownNodes {
		p, listed := byID[known.ID]
		p.Offline = known.Neighbour && !known.Online && !p.Connected
		if p.Offline {
			p.ID, p.Addr, p.LastError = known.ID, cmp.Or(p.Addr, "/p2p/"+known.ID.String()), cmp.Or(p.LastError, known.Reason)
		}
		if listed || p.Offline {
			p.Name, p.Since, p.Leaf = known.Name, known.Since, known.Leaf
			byID[known.ID] = p
		}
	}
	texts := make(map[identity.Node]string, len(byID)) // they are slow to make, and a hub has thousands
	for id := range byID {
		texts[id] = id.String()
	}
	return orEmpty(slices.SortedFunc(maps.Values(byID), func(a, b Peer) int { return cmp.Compare(texts[a.ID], texts[b.ID]) }))
}

// Traffic is the bytes of every libp2p stream since the node started, before encryption.
type Traffic struct {
	In  uint64 `json:"in"`
	Out uint64 `json:"out"`
	// GossipDropped counts the copies of adverts that GossipSub had no room for.
	// Neighbours also exchange adverts directly, so these only come later.
	GossipDropped uint64 `json:"gossip_dropped"`
	// SavedByCompression and SavedByResuming are bytes that the node did not have to send.
	SavedByCompression uint64 `json:"saved_by_compression"`
	SavedByResuming    uint64 `json:"saved_by_resuming"`
}

// Traffic returns what the node has received and sent.
func (n *Node) Traffic() Traffic {
	in, out := n.parts().Transport.Traffic()
	compressed, resumed := n.parts().PubSub.Saved()
	return Traffic{in, out, n.parts().Transport.GossipDropped(), compressed, resumed}
}
