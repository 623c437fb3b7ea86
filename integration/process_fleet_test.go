package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
)

func TestOnePeerListServesTheWholeFleet(t *testing.T) {
	t.Parallel()
	fleet := []*nodeProcess{startNode(t), startNode(t)}
	for _, n := range fleet {
		n.stop()
		n.flags = []string{"--peer", fleet[0].addrs[0], "--peer", fleet[1].addrs[0]}
		n.restart()
		realSays(t, n.stderr.String(), "this node's own ID")
	}
	for _, n := range fleet {
		n.awaitStatus("it has the other", func(s hearsay.Status) bool { return s.Nodes == 2 && len(s.Peers) == 1 })
	}
}

// startCopy starts a node on a copy of the keys of original.
func startCopy(t *testing.T, original *nodeProcess, flags ...string) *nodeProcess {
	t.Helper()
	n := startNode(t)
	n.stop()
	key := filepath.Join("keys", "node.key")
	noError(t, os.WriteFile(filepath.Join(n.dir, key), must(os.ReadFile(filepath.Join(original.dir, key))), 0o600))
	n.flags = flags
	n.restart()
	return n
}

func TestCopyOfANodeIsNamed(t *testing.T) {
	t.Parallel()
	const remedy = "stop the one that runs on a copied data directory"
	t.Run("on one hub", func(t *testing.T) {
		t.Parallel()
		nodes := startLine(t, 2)
		hub, original := nodes[0], nodes[1]
		original.awaitStatus("it has joined", func(s hearsay.Status) bool { return s.Nodes == 2 })
		twin := startCopy(t, original, original.flags...)
		hub.await(hub.stderr, remedy)
		twin.await(twin.stderr, "still trying: the peer is connected to another running node")
		realSays(t, twin.run("peers"), remedy)
		hub.pub("hello\n", "chat")
		sameLines(t, original.run("sub", "chat", "--from", "start", "--count", "1"), "hello\n")
	})
	t.Run("further apart", func(t *testing.T) {
		t.Parallel()
		nodes := startLine(t, 3)
		twin := startCopy(t, nodes[0], "--peer", nodes[2].addrs[0])
		eventually(t, "one of the two says so", func() bool { return strings.Contains(twin.stderr.String()+nodes[0].stderr.String(), remedy) })
	})
}
