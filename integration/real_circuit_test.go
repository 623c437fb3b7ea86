package integration

import (
	"regexp"
	"testing"

	"github.com/hearsay/hearsay"
)

func TestCircuitRelayOfAnotherNetworkIsShownAsOne(t *testing.T) {
	t.Parallel()
	relay := realOpen(t, hearsay.CircuitService(), hearsay.Network("bare"))
	node := startNode(t, "--circuit-relay", relay.Addrs()[0], "--metrics", "0")
	status := node.awaitStatus("the relay is at work", func(s hearsay.Status) bool { return realLink(s, relay.ID()).CircuitRelay })
	if link := realLink(status, relay.ID()); link.Connected || link.LastError != "" {
		t.Errorf("got %+v", link)
	}
	realSays(t, node.run("peers"), "circuit relay, carries only circuits")
	metrics := regexp.MustCompile(`http://\S+/metrics`).FindString(node.stderr.String())
	realSays(t, realGet(t, metrics), `hearsay_peers{state="circuit_relay"} 1`, `hearsay_peers{state="down"} 0`)
}
