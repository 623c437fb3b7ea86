package protocol

import (
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	// Every node verifies every advert. So the wait between a node's own adverts
	// also grows with the nodes times the adverts lately heard, or an overloaded
	// network would stall links, advertise that, and overload itself further.
	holdPerCheck  = 400 * millisecond / 1000
	holdMax       = 10 * second
	churnHalfLife = 2 * second
)

// SetAddrs sets the addresses in the node's advert. Those that it has no room for are left out.
func (n *Node) SetAddrs(addrs []string) {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr string) bool { return len(addr) > wire.MaxAddressBytes })
	if addrs = addrs[:min(len(addrs), wire.MaxAddresses)]; !slices.Equal(addrs, n.addrs) {
		n.addrs, n.selfStale = addrs, true
	}
}

func (n *Node) recentChurn() int64 {
	halvings := (n.now - n.churnAt) / churnHalfLife
	n.churn, n.churnAt = n.churn>>halvings, n.churnAt+halvings*churnHalfLife
	return n.churn
}

func (n *Node) advertiseSelf() {
	a := &wire.NodeAdvert{
		Addresses: n.addrs, Created: time.Unix(0, n.now), Busy: n.Health() != nil, Epoch: n.epoch, Protocol: wire.Version,
		Name: n.cfg.Name, Publisher: n.engine, Temporary: n.cfg.Temporary, Stores: n.disk.Durable() && !n.cfg.Temporary,
	}
	for _, l := range n.links {
		if !l.stalled {
			a.Links = append(a.Links, l.peer)
		}
	}
	var relayed []wire.TopicKey
	for _, t := range n.topics {
		t.listed = t.listing()
		switch key := wire.KeyOf(t.id); {
		case t.listed == listedFollows:
			a.Follows = append(a.Follows, key)
		case t.listed == listedHolds && t.has(flagMember):
			a.Holds = append(a.Holds, key)
		case t.listed == listedHolds:
			relayed = append(relayed, key)
		}
	}
	// A relay's copies are the ones to leave out, since it passes events on without being listed.
	a.Holds = append(a.Holds, relayed[:min(len(relayed), max(wire.MaxTopics-len(a.Holds), 0))]...)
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
