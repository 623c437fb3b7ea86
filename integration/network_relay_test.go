package integration

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
)

func TestEventsCrossAnyNumberOfRelays(t *testing.T) {
	for _, relays := range []int{1, 2, scale(18, 6)} {
		t.Run(fmt.Sprint(relays), func(t *testing.T) {
			names := testnet.Names(relays + 2)
			net := testnet.Start(t, testnet.Line(names...), testnet.InMemory())
			first, last := net.Node(names[0]), net.Node(names[relays+1])
			there := last.Subscribe("chat")
			first.Publish("chat", "question")
			there.Expect("question")
			last.Publish("chat", "answer")
			first.Subscribe("chat", hearsay.FromStart()).Expect("question", "answer")
		})
	}
}

// netWaysToFail are the ways in which a node can stop passing events to its neighbour.
var netWaysToFail = map[string]func(net *testnet.Test, node, neighbour string){
	"link cut":     func(net *testnet.Test, node, neighbour string) { net.Cut(node, neighbour) },
	"link stalled": func(net *testnet.Test, node, neighbour string) { net.Stall(node, neighbour) },
	"node crashed": func(net *testnet.Test, node, _ string) { net.Node(node).Crash() },
}

// netTwoWays joins source to sub by a short way through relay and a long one through far1 and far2.
// It returns once both work, and sub has had an event by the short one. Behind source stands origin.
func netTwoWays(t *testing.T) (*testnet.Test, *testnet.TestSubscription) {
	t.Helper()
	topology := testnet.Ring("source", "relay", "sub", "far1", "far2")
	topology.Nodes, topology.Links = append(topology.Nodes, "origin"), append(topology.Links, [2]string{"origin", "source"})
	net := testnet.Start(t, topology)
	net.Partition("far1", "far2")
	sub := net.Node("sub").Subscribe("chat")
	net.Node("source").Publish("chat", "before")
	sub.Expect("before")
	net.Heal()
	netAwaitLinks(net)
	return net, sub
}

func TestNewRouteWhenARelayFails(t *testing.T) {
	t.Parallel()
	ways := maps.Clone(netWaysToFail)
	ways["disk failed"] = func(net *testnet.Test, node, _ string) { net.Node(node).SetDisk(testnet.Failing) }
	ways["disk full"] = func(net *testnet.Test, node, _ string) { net.Node(node).SetDisk(testnet.Full) }
	for name, fail := range ways {
		t.Run(name, func(t *testing.T) {
			net, sub := netTwoWays(t)
			fail(net, "relay", "sub")
			// A node with a bad disk may pass on a few events before it finds out.
			net.Await("events take the long way", func() bool {
				net.Node("source").Publish("chat", "after")
				sub.Expect("after")
				return netTopic(net.Node("far1"), "chat").Counters.Sent > 0
			})
		})
	}
}

func TestNewRouteWithThePublisherGone(t *testing.T) {
	t.Parallel()
	for name, fail := range netWaysToFail {
		t.Run(name, func(t *testing.T) {
			net, sub := netTwoWays(t)
			kept := net.Node("source").Subscribe("chat", hearsay.FromStart())

			// The last event gets no further than source until its publisher is gone.
			net.Stall("source", "relay")
			net.Stall("source", "far2")
			net.Node("origin").Publish("chat", "last")
			kept.Expect("before", "last")
			net.Node("origin").Crash()
			fail(net, "relay", "sub")
			net.Heal("source", "relay", "far2")
			sub.Expect("last")
		})
	}
}

// Every node subscribes, so the one that takes over is a neighbour that already has the events.
func TestFailoverToAnotherSubscriber(t *testing.T) {
	t.Parallel()
	ways := maps.Clone(netWaysToFail)
	ways["parent answers but sends nothing"] = func(net *testnet.Test, parent, _ string) { net.Stall("pub", parent) }
	for name, fail := range ways {
		t.Run(name, func(t *testing.T) {
			net := testnet.Start(t, testnet.Ring("pub", "left", "sub", "right"))
			netAwaitLinks(net)
			subs := map[string]*testnet.TestSubscription{}
			for _, node := range net.Nodes() {
				subs[node.Name()] = net.Node(node.Name()).Subscribe("chat")
			}
			net.Node("pub").Publish("chat", "before")
			net.Settle()
			// A tree over a ring leaves out one link, so the other side carries the events all the way.
			var parent, other string
			net.Await("the tree has settled", func() bool {
				feeds := func(side string) bool {
					return len(netTopic(net.Node(side), "chat").Parents) == 2
				}
				if parent, other = "left", "right"; feeds(other) {
					parent, other = other, parent
				}
				return feeds(parent) && !feeds(other) && len(netTopic(net.Node(other), "chat").Children) == 1
			})
			began := time.Now()
			fail(net, parent, "sub")
			net.Node("pub").Publish("chat", "after")
			subs["sub"].Expect("before", "after")
			t.Logf("%s took over from %s in %v", other, parent, time.Since(began))
		})
	}
}

func TestRelaysWithdraw(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("pub", "r1", "r2", "sub"))
	pub, relays := net.Node("pub"), []testnet.TestNode{net.Node("r1"), net.Node("r2")}
	sub := net.Node("sub").Subscribe("chat")
	pub.Publish("chat", "wanted")
	sub.Expect("wanted")
	for _, relay := range relays {
		if role := netTopic(relay, "chat").Role; role != "relay" {
			t.Fatalf("%s is a %q", relay.Name(), role)
		}
	}

	sub.Close()
	net.Await("the relays have withdrawn", func() bool {
		return len(netTopic(pub, "chat").Children) == 0 &&
			!slices.ContainsFunc(relays, func(relay testnet.TestNode) bool { return netTopic(relay, "chat").Role == "relay" })
	})
	pub.Publish("chat", "unwanted")
	// Another topic's event, sent later over the same links, shows that the first had time to cross.
	marker := net.Node("sub").Subscribe("marker")
	pub.Publish("marker", "now")
	marker.Expect("now")
	for _, relay := range relays {
		if received := netTopic(relay, "chat").Counters.Received; received > 1 {
			t.Errorf("%s took %d events", relay.Name(), received)
		}
	}
	net.Node("sub").Subscribe("chat", hearsay.FromStart()).Expect("wanted", "unwanted")
}

func TestNodeOffThePathCarriesNothing(t *testing.T) {
	net, sub := netTwoWays(t)
	payloads := netNumbered(1, 64, 64<<10)
	net.Node("source").Publish("chat", payloads...)
	sub.Expect(payloads...)
	if in := net.Node("relay").Status().Traffic.In; in < 4<<20 {
		t.Errorf("the relay took in only %d bytes", in)
	}
	for _, name := range []string{"far1", "far2", "origin"} {
		if node := net.Node(name); netTopic(node, "chat").Counters.Received > 0 || node.Status().Traffic.In > 256<<10 {
			t.Errorf("%s took in %d bytes: %+v", name, node.Status().Traffic.In, netTopic(node, "chat"))
		}
	}
}

func TestSmallRelayCausesNoGap(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]hearsay.Retention{"relay bytes": {RelayBytes: 16 << 10}, "events": {Events: 5}} {
		t.Run(name, func(t *testing.T) {
			net := testnet.Start(t, testnet.Line("pub", "relay", "sub", "late"), testnet.With("relay", hearsay.Retain(limit)))
			pub, payloads := net.Node("pub"), netNumbered(1, 400, 4<<10)
			pub.Publish("bulk", payloads[:200]...)
			sub := net.Node("sub").Subscribe("bulk", hearsay.FromStart())
			sub.Expect(payloads[:200]...)

			// The relay takes events and drops them while its child is away.
			net.Cut("relay", "sub")
			pub.Publish("bulk", payloads[200:]...)
			net.Heal()
			sub.Expect(payloads[200:]...)
			net.Node("late").Subscribe("bulk", hearsay.FromStart()).Expect(payloads...)
			if relay := netTopic(net.Node("relay"), "bulk"); relay.Events >= 200 {
				t.Errorf("the relay was not small: %+v", relay)
			}
		})
	}
}

func TestNodeThatJoinedAtNowServesFromStart(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("pub", "mid", "late"))
	pub, mid, past := net.Node("pub"), net.Node("mid"), netNumbered(1, 100, 32<<10)
	pub.Publish("bulk", past...)
	<-time.After(6 * time.Second) // a newcomer is spared only a past that is large, and over five seconds old
	now := mid.Subscribe("bulk")
	pub.Publish("bulk", "live")
	net.Settle()
	if held := netTopic(mid, "bulk").Events; held > uint64(len(past)/2) {
		t.Fatalf("mid was not spared the past: it holds %d events", held)
	}
	now.Close()

	all := slices.Concat(past, []string{"live"})
	mid.Subscribe("bulk", hearsay.FromStart()).Expect(all...)
	pub.Crash()
	net.Node("late").Subscribe("bulk", hearsay.FromStart()).Expect(all...)
}

func TestFormerRelayServesFromStart(t *testing.T) {
	net := testnet.Start(t, testnet.Line("pub", "relay", "sub"), testnet.With("relay", hearsay.Retain(hearsay.Retention{RelayBytes: 16 << 10})))
	relay, payloads := net.Node("relay"), netNumbered(1, 100, 4<<10)
	sub := net.Node("sub").Subscribe("bulk")
	net.Node("pub").Publish("bulk", payloads...)
	sub.Expect(payloads...)
	net.Await("the relay has dropped the first events", func() bool { return netTopic(relay, "bulk").Counters.Trimmed > 0 })
	net.Node("pub").Crash()
	relay.Subscribe("bulk", hearsay.FromStart()).Expect(payloads...)
}
