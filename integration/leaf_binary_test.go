package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

func TestALeafWorksOfflineAndAcrossARestart(t *testing.T) {
	t.Parallel()
	nodes := startLine(t, 2)
	hub, office := nodes[0], nodes[1]
	shop := startNode(t, "--leaf", "--peer", hub.addrs[0])
	if len(shop.addrs) > 0 {
		t.Errorf("the leaf listens on %q", shop.addrs)
	}
	sales := office.sub("sales.*", "--from", "start", "--count", "3")
	shop.pub("online", "sales.shop")
	sales.await(sales.stdout, "online\n")
	office.pub("1", "news.today")
	news := []string{"sub", "news.*", "--durable", "till", "--from", "start", "--count", "1"}
	sameLines(t, shop.run(news...), "1\n")

	hub.kill()
	shop.pub("offline", "sales.shop")
	office.pub("2", "news.today")
	shop.stop()
	shop.restart()
	shop.pub("restarted", "sales.shop")
	sameLines(t, shop.run("sub", "sales.shop", "--from", "start", "--count", "3"), "online\noffline\nrestarted\n")

	hub.restart()
	sameLines(t, sales.wait(0), "online\noffline\nrestarted\n")
	sameLines(t, shop.run(news...), "2\n")
}

func TestLeafFlagsAreChecked(t *testing.T) {
	t.Parallel()
	hub := realOpen(t).Addrs()[0]
	n := &nodeProcess{process: &process{t: t}, dir: t.TempDir()}
	for remedy, flags := range map[string][]string{"add --peer": nil, "leave out --discover": {"--peer", hub, "--mdns"}} {
		refused := n.start(nil, append([]string{"node", "--leaf"}, flags...)...)
		refused.wait(2)
		realSays(t, refused.stderr.String(), remedy)
	}
}

func TestATemporaryPublisherIsNotOnTheMap(t *testing.T) {
	t.Parallel()
	nodes := startLine(t, 2)
	hub, far := nodes[0], nodes[1]
	reader := far.sub("chat")
	input, typed := openPipe(t)
	publisher := hub.start(input, "pub", "chat", "--peer", hub.addrs[0])
	must(typed.WriteString("hello\n"))
	reader.await(reader.stdout, "hello\n")
	if status := far.status(); status.Nodes != 2 {
		t.Errorf("the map has %d nodes", status.Nodes)
	}
	noError(t, typed.Close())
	publisher.wait(0)

	hub.run("put", "prices", "apple", "1", "--peer", hub.addrs[0])
	hub.run("put", "prices", "apple", "2", "--peer", hub.addrs[1])
	hub.run("put", "prices", "pear", "3", "--peer", far.addrs[0])
	hub.run("del", "prices", "pear", "--peer", hub.addrs[0])
	eventually(t, "each has replaced the one before", func() bool { return far.run("get", "prices", ">") == "apple\t2\n" })
}

func TestLeavesBesideANodeOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	hub := startLineNode(t, binaryPath(t))
	old := hub.extend(t, firstReleasePath(t), proxy.Shape{})
	leaf := startNode(t, "--leaf", "--peer", old.addrs[0], "--peer", hub.addrs[0])
	leaf.awaitStatus("it says why the old node is no hub", func(s hearsay.Status) bool {
		return slices.ContainsFunc(s.Peers, func(p hearsay.Peer) bool { return !p.Connected && strings.Contains(p.LastError, "first release") })
	})

	leaf.pub("from the leaf", "up")
	wantLines(t, old.read("up", "from the leaf\n"), "from the leaf\n")
	old.pub("from the old node", "down")
	sameLines(t, leaf.run("sub", "down", "--from", "start", "--count", "1"), "from the old node\n")

	// A temporary node falls back to being an ordinary one, and says nothing of it.
	temporary := leaf.start(nil, "pub", "direct", "hello", "--peer", old.addrs[0])
	sameLines(t, temporary.wait(0)+temporary.stderr.String(), "")
	wantLines(t, old.read("direct", "hello\n"), "hello\n")
	mixedLine{t: t}.wantNothingInvalid(hub, old)
}
