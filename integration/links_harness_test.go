package integration

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// A node that reads from "now" is spared a backlog only if that is over 1 MiB and this old.
const sparedAge = 7 * time.Second

// together runs subtests all at once. They mostly wait for links, and t.Parallel would allow only one a core.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// throughout requires something to hold for a time, where the passing of time is what is tested.
func throughout(t *testing.T, span time.Duration, what string, holds func() bool) {
	t.Helper()
	end := time.Now().Add(span)
	eventually(t, what, func() bool {
		t.Helper()
		if !holds() {
			t.Fatalf("it should stay true for %v that %s", span, what)
		}
		return time.Now().After(end)
	})
}

// lineNode is a node process of any version. Commands reach it through this tree's binary.
type lineNode struct {
	*nodeProcess
	binary string
	client *api.Client
	// link is where the next node dials this one.
	link *proxy.Proxy
}

// startLineNode starts the first node of a line.
func startLineNode(t *testing.T, binary string, flags ...string) *lineNode {
	t.Helper()
	n := &lineNode{nodeProcess: &nodeProcess{process: &process{t: t}, dir: filepath.Join(t.TempDir(), "data"), flags: flags}, binary: binary}
	n.client, n.link = api.NewClient(n.dir), must(proxy.Open(t.Context(), proxy.Conditions{}))
	t.Cleanup(n.client.Close)
	t.Cleanup(n.link.Close)
	n.restart()
	return n
}

// extend starts a node that dials n over a link of that shape, and waits until they are connected.
func (n *lineNode) extend(t *testing.T, binary string, shape proxy.Shape) *lineNode {
	t.Helper()
	n.link.Set(func(c *proxy.Conditions) { c.Shape = shape })
	before := n.status()
	next := startLineNode(t, binary, "--peer", n.link.Multiaddr(before.ID))
	eventually(t, "the new node knows the others", func() bool { return next.status().Nodes > before.Nodes && n.status().Nodes > before.Nodes })
	return next
}

// restart starts the node's own binary, and points its link at the port that it got.
func (n *lineNode) restart() {
	n.t.Helper()
	n.process = startProcess(n.t, exec.CommandContext(n.t.Context(), n.binary, append([]string{"--dir", n.dir, "node"}, n.flags...)...))
	n.await(n.stderr, "ready\n")
	n.addrs = n.status().Addrs
	n.link.Set(func(c *proxy.Conditions) { c.Target = proxy.Target(n.addrs) })
}

// status starts no process, and so is cheap enough to poll.
func (n *lineNode) status() hearsay.Status {
	n.t.Helper()
	status, err := n.client.Status(n.t.Context())
	if err != nil {
		n.fatalf("status: %v", err)
	}
	return status
}

// held returns how many events of a topic the node retains.
func (n *lineNode) held(topic string) uint64 {
	n.t.Helper()
	for _, t := range n.status().Topics {
		if t.Name == topic {
			return t.Events
		}
	}
	return 0
}

// follow returns a reader from "now" once an event of publisher's has reached it, and that event as a line.
func (n *lineNode) follow(publisher *lineNode, topic string) (reader *process, first string) {
	n.t.Helper()
	reader, first = n.sub(topic), "first\n"
	publisher.pub(first, topic)
	return reader.await(reader.stdout, first), first
}

// read starts a reader from the start, for as many events as want has lines.
func (n *lineNode) read(topic, want string) *process {
	n.t.Helper()
	return n.sub(topic, "--from", "start", "--count", strconv.Itoa(strings.Count(want, "\n")))
}

// wantLines requires a reader to print just that and exit. A gap fails the test at once.
func wantLines(t *testing.T, reader *process, want string) {
	t.Helper()
	eventually(t, fmt.Sprint(reader.cmd.Args[3:], " ends"), func() bool {
		t.Helper()
		if reader.stderr.contains("gap in") {
			t.Fatalf("after %d of %d events: %s", printed(reader), strings.Count(want, "\n"), reader.stderr)
		}
		return reader.ended()
	})
	sameLines(t, reader.wait(0), want)
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// printed returns how many events a reader has printed.
func printed(reader *process) int { return strings.Count(reader.stdout.String(), "\n") }

// randomLines returns lines of size bytes that no compressor can shrink. Each is an event for `hearsay pub`.
func randomLines(count, size int) string {
	text := make([]byte, count*(size+1))
	for i := range text {
		if text[i] = byte(rand.Uint32()); i%(size+1) == size {
			text[i] = '\n'
		} else if text[i] == '\n' || text[i] == '\r' {
			text[i] = ' '
		}
	}
	return string(text)
}
