package hearsay

import (
	"time"

	"github.com/hearsay/hearsay/identity"
)

// Peer is a node that is connected, that this one keeps dialling, or both.
type Peer struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	ID identity.Node `json:"id"`
	// Addr is the far end of the connection, or else the address that was given.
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
	// LastError says why a configured peer is not connected, and NextTry when it is dialled next.
	LastError string    `json:"last_error,omitempty"`
	NextTry   time.Time `json:"next_try,omitzero"`
}

// Addrs returns the addresses at which other nodes can dial this one.
func (n *Node) Addrs() []string { return append([]string{}, n.transport.Addrs()...) }

// AddPeer does what the option [Peers] does, until the node closes. It does not wait for the dial.
func (n *Node) AddPeer(addr string) error { return n.transport.AddPeer(addr) }

// RemovePeer disconnects a peer and stops dialling it. It may still dial this node.
func (n *Node) RemovePeer(id identity.Node) { n.transport.RemovePeer(id) }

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
	in, out := n.transport.Traffic()
	compressed, resumed := n.insides.Saved()
	return Traffic{in, out, n.transport.GossipDropped(), compressed, resumed}
}
