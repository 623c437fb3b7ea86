package hearsay

import (
	"github.com/hearsay/hearsay/internal/gateway/bridge"
	"github.com/hearsay/hearsay/internal/node/wiring"
)

// Bridge carries payloads both ways between named topics and the plain GossipSub
// topics of the same names, among whichever connected peers speak that protocol.
//
// On the GossipSub side, and across the bridge, delivery is at best effort. What
// comes in is published as this node's own event, under [BridgedProtocol], and
// has all of Hearsay's promises from then on. Several nodes may bridge one topic.
func Bridge(topics ...string) Option {
	return nodeOption(func(c *wiring.Config) { c.Bridge = append(c.Bridge, topics...) })
}

// BridgedProtocol is the protocol name in the Message of an event that came from GossipSub.
const BridgedProtocol = bridge.Protocol

// BridgeStatus counts a bridged topic's messages since the node started.
type BridgeStatus struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	Topic string `json:"topic"`
	// Peers is the number of connected GossipSub peers on the topic, other bridges included.
	Peers int `json:"peers"`
	// Standby says that another bridge carries the topic unless it fails to.
	Standby bool `json:"standby"`
	// In were taken from GossipSub to be published, and Out were handed to GossipSub.
	In  uint64 `json:"in"`
	Out uint64 `json:"out"`
	// Spared were left, in either direction, because another bridge carried them.
	Spared uint64 `json:"spared"`
	// DroppedIn could not be published. DroppedOut were too large, had no peer to
	// go to, or were a gap.
	DroppedIn  uint64 `json:"dropped_in"`
	DroppedOut uint64 `json:"dropped_out"`
	// OverflowIn and OverflowOut met a full queue in GossipSub, on any bridged topic of the node.
	OverflowIn  uint64 `json:"overflow_in"`
	OverflowOut uint64 `json:"overflow_out"`
}

func (n *Node) bridgeStatuses() (statuses []BridgeStatus) {
	for _, b := range n.parts().Bridges {
		s := b.Status()
		statuses = append(statuses, BridgeStatus{
			Topic: s.Topic, Peers: s.Peers, Standby: s.Standby, In: s.In, Out: s.Out, Spared: s.Spared,
			DroppedIn: s.DroppedIn, DroppedOut: s.DroppedOut, OverflowIn: s.OverflowIn, OverflowOut: s.OverflowOut,
		})
	}
	return statuses
}
