package hearsay

import (
	"slices"

	"github.com/hearsay/hearsay/internal/bridge"
	"github.com/hearsay/hearsay/internal/hook"
)

// Bridge carries payloads both ways between named topics and the plain GossipSub
// topics of the same names, among whichever connected peers speak that protocol.
//
// On the GossipSub side, and across the bridge, delivery is at best effort. What
// comes in is published as this node's own event, under [BridgedProtocol], and
// has all of Hearsay's promises from then on. Several nodes may bridge one topic.
func Bridge(topics ...string) Option {
	return func(c *hook.Config) { c.Bridge = append(c.Bridge, topics...) }
}

// BridgedProtocol is the protocol name in the Message of an event that came from GossipSub.
const BridgedProtocol = bridge.Protocol

// BridgeStatus is a bridged Topic's GossipSub Peers, and the messages carried In and Out, or dropped.
type BridgeStatus = bridge.Status

func (n *Node) startBridges(c *hook.Config) error {
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(c.Bridge))) {
		b, err := bridge.Start(bridge.Config{Topic: topic, Router: n.router, PubSub: n.pubsub, Transport: n.transport, Log: logger(c, "bridge")})
		if err != nil {
			return err
		}
		n.bridges, n.closers = append(n.bridges, b), append(n.closers, b.Close)
	}
	return nil
}

func (n *Node) bridgeStatuses() (statuses []BridgeStatus) {
	for _, b := range n.bridges {
		statuses = append(statuses, b.Status())
	}
	return statuses
}
