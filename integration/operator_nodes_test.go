package integration

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// firing returns the metrics whose alerts in docs/monitoring.md would fire on a scrape, given time.
// So it takes every threshold as 0, and leaves out the alerts on a change.
func firing(t *testing.T, scrape string) (metrics []string) {
	t.Helper()
	docs := string(must(os.ReadFile("../docs/monitoring.md")))
	for _, alert := range regexp.MustCompile(`(?m)^(?:min_over_time\()?(hearsay_\w+)(\{.*\})?\S* > \d+$`).FindAllStringSubmatch(docs, -1) {
		if regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(alert[1]+alert[2]) + `(\{.*\})? [1-9]`).MatchString(scrape) {
			metrics = append(metrics, alert[1])
		}
	}
	return metrics
}

func (n *lineNode) awaitAlerts(t *testing.T, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("the alerts are ", want), func() bool { return slices.Equal(firing(t, n.scrape(t)), want) })
}

func (n *lineNode) known(name string) hearsay.KnownNode {
	for _, node := range n.status().KnownNodes {
		if node.Name == name {
			return node
		}
	}
	return hearsay.KnownNode{}
}

func TestTheAlertsFireWhileEveryShopIsOffline(t *testing.T) {
	t.Parallel()
	const sales = 3000
	office := startLineNode(t, binaryPath(t), "--name", "office", "--metrics", "0")
	shops := make([]*lineNode, scale(8, 2))
	books := office.sub("sales.>", "--durable", "books", "--count", strconv.Itoa(len(shops)*sales))
	for i := range shops {
		shops[i] = startLineNode(t, binaryPath(t), "--name", fmt.Sprint("shop-", i), "--metrics", "0", "--peer", office.link.Multiaddr(office.status().ID))
	}
	eventually(t, "all are online", func() bool { return office.status().Nodes == len(shops)+1 })
	office.awaitAlerts(t)

	office.link.Set(func(c *proxy.Conditions) { c.Cut = true })
	for i, shop := range shops {
		shop.pub(numberedLines(1, sales, 20), fmt.Sprint("sales.", i))
	}
	for _, shop := range shops {
		shop.awaitAlerts(t, "hearsay_peers", "hearsay_node_offline_seconds", "hearsay_topic_unconfirmed_age_seconds")
	}
	realSays(t, shops[0].scrape(t), `hearsay_topic_unconfirmed_events{topic="sales.0"} 3000`+"\n")
	realSays(t, shops[0].run("status"), "3000 events that no other node is known to hold", "office is offline since")
	office.awaitAlerts(t, "hearsay_peers", "hearsay_node_offline_seconds")
	realSays(t, office.scrape(t), fmt.Sprintf(`hearsay_peers{state="down"} %d`+"\n", len(shops)), `hearsay_node_offline_seconds{node="shop-1"}`)

	office.link.Set(func(c *proxy.Conditions) { c.Cut = false })
	for _, shop := range shops {
		shop.run("peers", "add", office.link.Multiaddr(office.status().ID)) // which dials at once
	}
	books.wait(0)
	for _, n := range append(shops, office) {
		n.awaitAlerts(t)
	}
}

func TestANodeThatDialledInStaysListedWithItsLag(t *testing.T) {
	t.Parallel()
	office := startLineNode(t, binaryPath(t), "--name", "office", "--metrics", "0")
	shop := startLineNode(t, binaryPath(t), "--name", "shop")
	shop.pub(randomLines(6300, 1000), "sales")
	office.sub("sales", "--from", "start", "--durable", "books")
	office.link.Set(func(c *proxy.Conditions) { c.BitsPerSecond = 256_000 })
	shop.run("peers", "add", office.link.Multiaddr(office.status().ID))
	eventually(t, "the office hears of the backlog", func() bool { return office.known("shop").Lag > 0 })
	shop.kill()
	office.link.Set(func(c *proxy.Conditions) { c.Cut = true })
	office.awaitAlerts(t, "hearsay_peers", "hearsay_node_offline_seconds", "hearsay_topic_lag_events")
	since := office.known("shop").Since

	for range 2 {
		status, known := office.status(), office.known("shop")
		progress := status.Topics[0].Publishers[0]
		if known.Online || !known.Since.Equal(since) || known.Reason == "" || progress.Name != "shop" || progress.Heard != 6300 ||
			known.Lag < 5000 || known.Lag != progress.Heard-progress.Held || status.Topics[0].Lag != known.Lag {
			t.Fatalf("the shop is %+v, and its progress %+v", known, progress)
		}
		realSays(t, office.run("peers"), "shop", "down")
		realSays(t, office.run("nodes"), "shop", "offline since")
		realSays(t, office.run("status"), "shop seq 6300, heard ")
		office.stop()
		office.restart()
	}

	office.run("nodes", "forget", "shop")
	office.awaitAlerts(t)
	if status := office.status(); len(status.KnownNodes) != 1 || len(status.Peers) != 0 {
		t.Errorf("after forgetting the shop, the office has %+v and %+v", status.KnownNodes, status.Peers)
	}
}

func TestWatchingNodesComeAndGo(t *testing.T) {
	t.Parallel()
	office := startNode(t, "--name", "office")
	hub := startNode(t, "--name", "hub", "--peer", office.addrs[0])
	watch := office.start(nil, "nodes", "watch")
	watch.await(watch.stdout, "office is this node").await(watch.stdout, "hub is online")

	shop := startNode(t, "--name", "shop <b>3", "--peer", hub.addrs[0])
	watch.await(watch.stdout, "shop <b>3 is online")
	refused := office.start(nil, "nodes", "forget", "shop <b>3")
	refused.wait(1)
	realSays(t, refused.stderr.String(), "it is online")
	shop.stop()
	watch.await(watch.stdout, "its link to hub is down\n")
	office.run("nodes", "forget", "shop <b>3")
	watch.await(watch.stdout, "shop <b>3 is forgotten\n")

	visitor := office.start(nil, "sub", "chat", "--peer", hub.addrs[0])
	watch.await(watch.stdout, "is temporary, online")
	visitor.stop()
	watch.await(watch.stdout, "gone, and was temporary\n")
	if listed := office.run("nodes"); strings.Count(listed, "\n") != 3 {
		t.Errorf("the office lists:\n%s", listed)
	}
	watch.stop()
}
