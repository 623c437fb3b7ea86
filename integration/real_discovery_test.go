package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
)

func TestTwentyNodesFromOneAddressOutliveIt(t *testing.T) {
	t.Parallel()
	first := realOpen(t, hearsay.Discover())
	size := scale(20, 6) // twenty in one process saturate two cores under the race detector
	var nodes []realNode
	var readers []realReader
	for range size {
		node := first.peer(hearsay.Discover())
		nodes, readers = append(nodes, node), append(readers, node.subscribe("chat"))
	}
	allReach := func(count int) func() bool {
		return func() bool {
			return !slices.ContainsFunc(nodes, func(n realNode) bool { return n.Status().Nodes != count })
		}
	}
	eventually(t, "all have heard of each other", allReach(size+1))
	eventually(t, "discovery has begun everywhere", func() bool {
		return !slices.ContainsFunc(nodes, func(n realNode) bool { return len(n.Status().Peers) < 2 })
	})
	noError(t, first.Close())
	eventually(t, "the rest are whole without it", allReach(size))
	for _, from := range []realNode{nodes[0], nodes[size-1]} {
		from.publish("chat", from.ID().String())
		for _, reader := range readers {
			reader.expect(from.ID().String())
		}
	}
}

func TestDiscoveryLinksATopicsMembersDirectly(t *testing.T) {
	t.Parallel()
	hub := realOpen(t)
	// With these and the hub, a has as many neighbours as it wants, and has dialled them itself.
	options := []hearsay.Option{hearsay.Discover()}
	for range 7 {
		options = append(options, hearsay.Peers(realOpen(t).Addrs()[0]))
	}
	a := hub.peer(options...)
	eventually(t, "a has its neighbours", func() bool { return a.Status().Nodes == 9 })
	bystander := hub.peer()
	eventually(t, "a knows of the bystander", func() bool { return a.Status().Nodes == 10 })
	member := hub.peer()
	a.subscribe("chat")
	reader := member.subscribe("chat")
	eventually(t, "the members are neighbours, and the hub relays nothing", func() bool {
		return a.link(member).Connected && !slices.ContainsFunc(hub.Status().Topics, func(s hearsay.TopicStatus) bool { return s.Role == "relay" })
	})
	a.publish("chat", "hello")
	reader.expect("hello")
	if link := bystander.link(member); link.Connected {
		t.Errorf("two nodes without discovery have the link %+v", link)
	}
}

func TestDiscoveryRemembersPeersAcrossARestart(t *testing.T) {
	t.Parallel()
	first, dir := realOpen(t), hearsay.Dir(t.TempDir())
	other, node := first.peer(), first.peer(hearsay.Discover(), dir)
	reader := other.subscribe("chat")
	eventually(t, "the node has found the other", func() bool { return node.link(other).Connected })
	noError(t, node.Close())
	noError(t, first.Close())
	realOpen(t, hearsay.Discover(), dir).publish("chat", "back")
	reader.expect("back")
}

func TestNodesThatMeetOnlyThroughACircuitRelay(t *testing.T) {
	t.Parallel()
	// The relay is of another network, so it can carry no event itself.
	relay := realOpen(t, hearsay.CircuitService(), hearsay.Network("bare"))
	a := realOpen(t, hearsay.NoListen(), hearsay.CircuitRelays(relay.Addrs()[0]))
	eventually(t, "a has an address at the relay", func() bool { return len(a.Addrs()) > 0 })
	b := a.peer(hearsay.NoListen())
	atA, atB := a.subscribe("chat"), b.subscribe("chat")
	large := strings.Repeat("x", hearsay.MaxPayload) // a stock relay would cut the circuit at 128 KiB
	a.publish("chat", large)
	atB.expect(large)
	b.publish("chat", "got it")
	atA.expect(large, "got it")
	if !b.link(a).Relayed || len(relay.Topics()) > 0 {
		t.Errorf("the link is %+v, and the relay knows %+v", b.link(a), relay.Topics())
	}
}

func TestDHTFindsATopicsMembers(t *testing.T) {
	t.Parallel()
	hub := realOpen(t, hearsay.DHT())
	a, b := hub.peer(hearsay.DHT()), hub.peer(hearsay.DHT())
	a.subscribe("chat")
	reader := b.subscribe("chat")
	eventually(t, "the members are neighbours", func() bool { return a.link(b).Connected })
	noError(t, hub.Close())
	a.publish("chat", "hello")
	reader.expect("hello")
}
