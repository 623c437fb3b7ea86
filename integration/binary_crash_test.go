package integration

import (
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
)

// trickle is endless input, "PREFIX 1", "PREFIX 2" and so on, at a pace that keeps a node writing and its log small.
type trickle struct {
	prefix string
	line   int
}

func (r *trickle) Read(p []byte) (int, error) {
	time.Sleep(200 * time.Microsecond)
	text := p[:0]
	for range 10 {
		r.line++
		text = fmt.Appendln(text, r.prefix, r.line)
	}
	return len(text), nil
}

func ownHead(status hearsay.Status, topic string) uint64 {
	for _, t := range status.Topics {
		for _, head := range t.Heads {
			if t.Name == topic && head.Publisher == status.Publisher {
				return head.Seq
			}
		}
	}
	return 0
}

func TestBinaryLosesNothingAcknowledgedToSIGKILL(t *testing.T) {
	t.Parallel()
	kills := scale(20, 5)
	witness := startNode(t)
	witnessed := witness.sub("log", "--json")
	node := startNode(t, "--peer", witness.addrs[0])
	first, random := node.status(), rand.New(rand.NewPCG(1, 2))
	acknowledged := make([]int, kills)
	for round := range kills {
		sub := node.sub("log")
		pub := node.start(&trickle{prefix: strconv.Itoa(round)}, "pub", "log")
		sub.await(sub.stdout, fmt.Sprintln(round, 200+random.IntN(500)))
		node.kill()
		pub.wait(1)
		sub.wait(1)
		if match := regexp.MustCompile(`lines 1-(\d+) were published`).FindStringSubmatch(pub.stderr.String()); match != nil {
			acknowledged[round], _ = strconv.Atoi(match[1])
		}
		// What a subscriber has been shown is as good as acknowledged.
		acknowledged[round] = max(acknowledged[round], strings.Count("\n"+sub.stdout.String(), fmt.Sprintf("\n%d ", round)))
		node.restart()
	}

	node.run("pub", "log", "the end")
	last := node.status()
	if last.ID != first.ID || last.Publisher != first.Publisher || !slices.Equal(last.Addrs, first.Addrs) {
		t.Errorf("the node was %v %v at %v, and is now %v %v at %v", first.ID, first.Publisher, first.Addrs, last.ID, last.Publisher, last.Addrs)
	}
	stored := decodeLines[printedEvent](t, node.run("sub", "log", "--from", "start", "--json", "--count", fmt.Sprint(ownHead(last, "log"))))
	// The witness got each event as it was sent, so a seq that was used again would show as a difference or a fork.
	sent := decodeLines[printedEvent](t, witnessed.await(witnessed.stdout, "the end").stop())
	if len(sent) != len(stored) {
		t.Fatalf("the node has %d events and its peer %d\n%s", len(stored), len(sent), witnessed.stderr)
	}
	kept := make([]int, kills)
	for i, event := range stored[:len(stored)-1] {
		var round, line int
		if _, err := fmt.Sscan(event.Data, &round, &line); err != nil || event.Seq != uint64(i+1) || event.ID != sent[i].ID || line != kept[round]+1 {
			t.Fatalf("event %d is %+v, and %+v at the peer", i+1, event, sent[i])
		}
		kept[round] = line
	}
	for round := range kills {
		if kept[round] < acknowledged[round] {
			t.Errorf("in round %d, %d events were acknowledged and %d kept", round, acknowledged[round], kept[round])
		}
	}
}

func TestBinaryCarriesOnAfterAKillAndAnImmediateRestart(t *testing.T) {
	t.Parallel()
	for i, transport := range []string{"/tcp/", "/quic-v1/"} {
		for _, victim := range []string{"dialler", "listener"} {
			t.Run(strings.Trim(transport, "/")+"-"+victim, func(t *testing.T) {
				t.Parallel()
				peer := startNode(t)
				if !strings.Contains(peer.addrs[i], transport) {
					t.Fatalf("the addresses are %q", peer.addrs)
				}
				node := startNode(t, "--peer", peer.addrs[i])
				if victim == "listener" {
					node, peer = peer, node
				}
				sub := peer.sub("chat", "--count", "2", "--json")
				node.run("pub", "chat", "before")
				sub.await(sub.stdout, "before")
				node.kill()
				node.restart()
				restarted := time.Now()
				node.run("pub", "chat", "after")
				got := decodeLines[printedEvent](t, sub.wait(0))
				t.Logf("the peer had the next event after %v", time.Since(restarted))
				if got[1].Data != "after" || got[1].Seq != 2 || got[1].Publisher != got[0].Publisher {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func TestBinaryShowsAPeerThatIsDownAndJoinsItLater(t *testing.T) {
	t.Parallel()
	peer := startNode(t)
	peer.run("pub", "chat", "while you were away")
	peer.stop()
	node := startNode(t, "--peer", peer.addrs[0])
	down := node.awaitStatus("a dial has failed", func(s hearsay.Status) bool { return s.Peers[0].LastError != "" }).Peers[0]
	if down.Connected || down.Addr != peer.addrs[0] || down.NextTry.IsZero() {
		t.Errorf("got %+v", down)
	}
	if text := node.run("status"); !regexp.MustCompile(`/tcp/\d+ .* down, (next try in|trying now).*; last error: .*refused`).MatchString(text) {
		t.Errorf("got\n%s", text)
	}
	node.awaitStatus("the node says so", func(hearsay.Status) bool { return node.stderr.contains("not connected to") })
	sub := node.sub("chat", "--from", "start", "--count", "1")
	peer.restart()
	sameLines(t, sub.wait(0), "while you were away\n")
	if up := node.status().Peers[0]; !up.Connected || up.LastError != "" {
		t.Errorf("got %+v", up)
	}
}

func TestBinaryFollowsItsTopicsAgainAfterAStop(t *testing.T) {
	t.Parallel()
	nodes := startLine(t, 2)
	sub := nodes[1].sub("chat")
	nodes[1].stop()
	if sub.wait(1); !sub.stderr.contains("the node has stopped") {
		t.Errorf("got %s", sub.stderr)
	}
	nodes[1].restart()
	nodes[0].run("pub", "chat", "hello")
	nodes[1].awaitStatus("the event has come with no subscriber", func(s hearsay.Status) bool { return len(s.Topics) == 1 && s.Topics[0].Events == 1 })
}

// numberedLines returns lines of that width that hold the numbers from first to last.
func numberedLines(first, last, width int) string {
	var text []byte
	for n := first; n <= last; n++ {
		text = fmt.Appendf(text, "%0*d\n", width, n)
	}
	return string(text)
}

func TestBinaryDurableReaderSurvivesCrashes(t *testing.T) {
	t.Parallel()
	const total, width = 5000, 199
	nodes := startLine(t, 2)
	node := nodes[1]
	node.sub("jobs", "--durable", "worker").stop()
	nodes[0].pub(numberedLines(1, total, width), "jobs")
	lag := func(want uint64) {
		t.Helper()
		node.awaitStatus(fmt.Sprint("the lag is ", want), func(s hearsay.Status) bool { return s.Durables[0].Lag == want })
	}
	lag(total)
	sameLines(t, node.run("sub", "jobs", "--durable", "worker", "--count", "1000"), numberedLines(1, 1000, width))
	lag(total - 1000)

	// Each crash comes while the reader is stuck on a full pipe, with events taken and not written.
	done := 1000
	for _, victim := range []string{"reader", "node"} {
		out, in := openPipe(t)
		cmd := node.command("sub", "jobs", "--durable", "worker")
		cmd.Stdout = in
		reader := startProcess(t, cmd)
		_ = in.Close()
		head := make([]byte, 700*(width+1))
		if _, err := io.ReadFull(out, head); err != nil {
			reader.fatalf("%v", err)
		}
		if victim == "node" {
			node.kill()
			node.restart()
		}
		reader.kill()
		rest, _ := io.ReadAll(out)
		text := string(head) + string(rest[:len(rest)/(width+1)*(width+1)])
		first, _ := strconv.Atoi(text[:width])
		if first <= 1000 || first > done+1 {
			t.Fatalf("the reader had printed up to %d, and went on from %d", done, first)
		}
		done = first + strings.Count(text, "\n") - 1
		sameLines(t, text, numberedLines(first, done, width))
	}

	nodes[0].pub(numberedLines(total+1, total+1, width), "jobs")
	reader := node.sub("jobs", "--durable", "worker")
	text := reader.await(reader.stdout, numberedLines(total+1, total+1, width)).stop()
	first, _ := strconv.Atoi(text[:width])
	if first > done+1 {
		t.Fatalf("the reader had printed up to %d, and went on from %d", done, first)
	}
	sameLines(t, text, numberedLines(first, total+1, width))
	lag(0)
}
