package integration

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hearsay/hearsay"
)

// needJS skips a test on a machine that cannot run JavaScript, unless CI is set.
func needJS(t *testing.T) {
	t.Helper()
	_, noNode := exec.LookPath("node")
	_, noPackages := os.Stat("../node_modules/libp2p")
	if err := errors.Join(noNode, noPackages); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("this test needs Node.js and `npm ci`: %v", err)
	}
}

// realJS is a process of jspeer/peer.js.
type realJS struct {
	t     *testing.T
	stdin io.Writer
	ended chan struct{}

	mu   sync.Mutex
	said map[string][]string // the rest of each line, by its first word
}

func realStartJS(t *testing.T, topic string, peers ...string) *realJS {
	t.Helper()
	needJS(t)
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"jspeer/peer.js", topic}, peers...)...)
	cmd.Stderr = t.Output()
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	noError(t, errors.Join(inErr, outErr, cmd.Start()))
	js := &realJS{t: t, stdin: stdin, ended: make(chan struct{}), said: map[string][]string{}}
	go func() {
		defer close(js.ended)
		lines := bufio.NewScanner(stdout)
		for lines.Buffer(nil, 2<<20); lines.Scan(); {
			word, rest, _ := strings.Cut(lines.Text(), " ")
			js.mu.Lock()
			js.said[word] = append(js.said[word], rest)
			js.mu.Unlock()
		}
	}()
	t.Cleanup(func() {
		<-js.ended
		_ = cmd.Wait() // the test's end kills it
	})
	return js
}

// await returns the lines that start with word, once there are count of them.
func (js *realJS) await(word string, count int) (lines []string) {
	js.t.Helper()
	eventually(js.t, fmt.Sprintf("js-libp2p has said %q %d times", word, count), func() bool {
		select {
		case <-js.ended:
			js.t.Fatal("js-libp2p has exited")
		default:
		}
		js.mu.Lock()
		defer js.mu.Unlock()
		lines = slices.Clone(js.said[word])
		return len(lines) >= count
	})
	return lines
}

func (js *realJS) publish(payloads ...string) {
	js.t.Helper()
	for _, payload := range payloads {
		_, err := fmt.Fprintln(js.stdin, base64.StdEncoding.EncodeToString([]byte(payload)))
		noError(js.t, err)
	}
}

// expectOnly checks all that the peer has received, in any order.
func (js *realJS) expectOnly(payloads ...string) {
	js.t.Helper()
	var got []string
	for _, line := range js.await("message", len(payloads)) {
		payload, err := base64.StdEncoding.DecodeString(line)
		noError(js.t, err)
		got = append(got, string(payload))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(payloads))) {
		js.t.Fatalf("js-libp2p received %.20q, want %.20q", got, payloads)
	}
}

func (n realNode) bridge() hearsay.BridgeStatus { return n.Status().Bridges[0] }

func TestBridgeExchangesMessagesWithJSLibp2p(t *testing.T) {
	t.Parallel()
	js := realStartJS(t, "chat")
	bridge := realOpen(t, hearsay.Bridge("chat"), hearsay.Peers(js.await("listening", 1)...))
	far := bridge.peer().peer()
	reader := far.subscribe("chat", hearsay.SkipOwn())
	js.await("joined", 1)
	eventually(t, "the bridge has its peer", func() bool { return bridge.bridge().Peers == 1 })

	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	payloads := []string{"hello", "hello", string(everyByte), strings.Repeat("x", hearsay.MaxPayload-1024)}
	for _, payload := range payloads {
		js.publish(payload)
		if event := reader.expect(payload); event.Publisher != bridge.PublisherID() || event.Message().Protocol.Name != hearsay.BridgedProtocol {
			t.Fatalf("the event is from %s, under %+v", event.Publisher, event.Message().Protocol)
		}
	}
	_, err := bridge.Publish(t.Context(), "chat", []byte("stays on its node"), hearsay.Local())
	noError(t, err)
	far.publish("chat", strings.Repeat("x", hearsay.MaxPayload)) // too large for GossipSub
	far.publish("chat", payloads...)
	js.expectOnly(payloads...)
	want := hearsay.BridgeStatus{Topic: "chat", Peers: 1, In: 4, Out: 4, DroppedOut: 1}
	eventually(t, fmt.Sprintf("the bridge reports %+v", want), func() bool { return reflect.DeepEqual(bridge.bridge(), want) })
}

func TestTwoBridgesNeitherLoopNorDouble(t *testing.T) {
	t.Parallel()
	hub := realOpen(t)
	first, second := hub.peer(hearsay.Bridge("chat")), hub.peer(hearsay.Bridge("chat"))
	js := realStartJS(t, "chat", first.Addrs()[0], second.Addrs()[0])
	reader := hub.subscribe("chat", hearsay.SkipOwn())
	js.await("joined", 2)
	eventually(t, "one bridge stands by", func() bool {
		a, b := first.bridge(), second.bridge()
		return a.Peers == 1 && b.Peers == 1 && a.Standby != b.Standby
	})
	if first.bridge().Standby {
		first, second = second, first
	}
	var sent []string
	exchange := func(payloads ...string) {
		t.Helper()
		for _, payload := range payloads {
			js.publish("in " + payload)
			reader.expect("in " + payload)
			hub.publish("chat", "out "+payload)
			sent = append(sent, "out "+payload)
			js.expectOnly(sent...)
		}
	}
	exchange("1", "2", "2", "3")
	eventually(t, "the second bridge has left all that to the first", func() bool { return second.bridge().Spared == 8 })

	noError(t, first.Close())
	exchange("4", "4")
	eventually(t, "the second bridge has carried only the last", func() bool {
		return reflect.DeepEqual(second.bridge(), hearsay.BridgeStatus{Topic: "chat", Peers: 1, In: 2, Out: 2, Spared: 8})
	})
}

// Two bridges that are neighbours are also each other's GossipSub peers: the shortest loop there is.
func TestNeighbouringBridgesDoNotEcho(t *testing.T) {
	t.Parallel()
	a := realOpen(t, hearsay.Bridge("chat"))
	b := a.peer(hearsay.Bridge("chat"))
	eventually(t, "one bridge stands by", func() bool {
		a, b := a.bridge(), b.bridge()
		return a.Peers == 1 && b.Peers == 1 && a.Standby != b.Standby
	})
	reader := b.subscribe("chat")
	for i := range uint64(20) {
		a.publish("chat", fmt.Sprint(i))
		reader.expect(fmt.Sprint(i))
		eventually(t, "it has gone out", func() bool { return a.bridge().Out+b.bridge().Out > i })
	}
	eventually(t, "the standby has heard the other", func() bool { return a.bridge().Spared+b.bridge().Spared > 0 })
	if in := a.bridge().In + b.bridge().In; in > 0 {
		t.Errorf("%d messages came back", in)
	}
	_, err := hearsay.Open(t.Context(), hearsay.Bridge("logs.*"))
	realRefused(t, err, hearsay.ErrBadName)
}
