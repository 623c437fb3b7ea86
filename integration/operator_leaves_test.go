package integration

import (
	"testing"

	"github.com/hearsay/hearsay/internal/tools/proxy"
)

func TestAnOfflineLeafRaisesAlertsBeyondItsHub(t *testing.T) {
	t.Parallel()
	office := startLineNode(t, binaryPath(t), "--name", "office", "--metrics", "0")
	hub := startLineNode(t, binaryPath(t), "--name", "hub", "--metrics", "0", "--peer", office.link.Multiaddr(office.status().ID))
	shop := startLineNode(t, binaryPath(t), "--name", "shop", "--metrics", "0", "--leaf", "--peer", hub.link.Multiaddr(hub.status().ID))
	eventually(t, "the office knows the shop", func() bool { return office.known("shop").Online })
	realSays(t, office.run("nodes"), "leaf of hub; online since")
	realSays(t, office.run("status"), "3 nodes reachable", "1 online and 0 offline, of other hubs")
	realSays(t, hub.run("peers"), "leaf; connected")
	realSays(t, shop.run("status"), "hub; this node is a leaf")
	realSays(t, shop.scrape(t), "hearsay_leaf_has_hub 1\n")

	hub.link.Set(func(c *proxy.Conditions) { c.Cut = true })
	office.awaitAlerts(t, "hearsay_node_offline_seconds")
	hub.awaitAlerts(t, "hearsay_peers", "hearsay_node_offline_seconds")
	shop.awaitAlerts(t, "hearsay_peers", "hearsay_node_offline_seconds")
	realSays(t, hub.scrape(t), `hearsay_leaves{state="offline"} 1`+"\n")
	realSays(t, shop.scrape(t), "hearsay_leaf_has_hub 0\n")
	realSays(t, shop.run("status"), "none; this node is a leaf")
}
