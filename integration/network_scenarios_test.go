package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/testnet"
)

// These nodes are opened by hand, because a testnet waits for its links.
func TestConnectSubscribeAndPublishWithNoPause(t *testing.T) {
	ctx := within(t)
	for try := range scale(100, 20) {
		func() {
			first, err := hearsay.Open(ctx)
			noError(t, err)
			defer func() { noError(t, first.Close()) }()
			addrs := first.Addrs()
			second, err := hearsay.Open(ctx, hearsay.Peers(addrs[try/2%len(addrs)]))
			noError(t, err)
			defer func() { noError(t, second.Close()) }()
			from, to := first, second
			if try%2 == 1 {
				from, to = to, from
			}

			sub, err := to.Subscribe(ctx, "chat")
			noError(t, err)
			_, err = from.Publish(ctx, "chat", []byte("hello"))
			noError(t, err)
			if event, err := sub.Next(ctx); err != nil || string(event.Data) != "hello" {
				t.Fatalf("try %d: got %q, %v", try, event.Data, err)
			}
		}()
	}
}

func TestPublishFlatOut(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a", "b", "c"))
	sub, payloads := net.Node("c").Subscribe("log"), netNumbered(1, scale(100_000, 10_000), 64)
	netFlood(t, net.Node("a"), "log", payloads)
	sub.Expect(payloads...)
}

func TestOneByteOverTheLimit(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a", "b"))
	a, sub := net.Node("a"), net.Node("b").Subscribe("chat")
	_, err := a.Node.Publish(t.Context(), "chat", make([]byte, hearsay.MaxPayload+1))
	if !errors.Is(err, hearsay.ErrTooLarge) || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("want an error that names the limit, got %v", err)
	}
	a.Publish("chat", "small")
	sub.Expect("small")
}

func TestExactlyTheLimitWithTheLongestNameAndManyDeps(t *testing.T) {
	topic, largest := strings.Repeat("n", identity.MaxNameBytes), strings.Repeat("x", hearsay.MaxPayload)
	net := testnet.Start(t, testnet.Star("a", "live", "late", "guest"), testnet.InMemory())
	a, guest, publishers := net.Node("a"), net.Node("guest"), scale(64, 16)
	heard, live := a.Subscribe(topic), net.Node("live").Subscribe(topic)
	// A node in memory is a new publisher each time that it starts, and follows none of the others.
	for range publishers {
		guest.Publish(topic, "dep")
		heard.Expect("dep")
		guest.Restart()
	}
	a.Publish(topic, largest)
	for _, sub := range []*testnet.TestSubscription{live, net.Node("late").Subscribe(topic, hearsay.FromStart())} {
		sub.Expect(slices.Repeat([]string{"dep"}, publishers)...)
		if deps := sub.Expect(largest).Deps(); len(deps) < publishers {
			t.Errorf("it has only %d deps", len(deps))
		}
	}
}

func TestPausedReaderHoldsUpNobody(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a", "b"))
	paused, active := net.Node("b").Subscribe("log"), net.Node("b").Subscribe("log")
	payloads := netNumbered(1, 10_000, scale(1024, 128))
	netFlood(t, net.Node("a"), "log", payloads)
	active.Expect(payloads...)
	paused.Expect(payloads...)
}

func TestAnswerNeverOvertakesADelayedQuestion(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Mesh("a", "b", "c"))
	netAwaitLinks(net)
	// The keys decide which links carry a topic, so each node takes each part in turn.
	for _, parts := range []string{"abc", "acb", "bac", "bca", "cab", "cba"} {
		asker, answerer, listener := net.Node(parts[:1]), net.Node(parts[1:2]), net.Node(parts[2:])
		heard, overheard := answerer.Subscribe(parts), listener.Subscribe(parts)
		asker.Publish(parts, "ready")
		net.Settle()
		// Long enough for the listener to turn to the answerer, and too short to pass for a stall.
		net.Delay(asker.Name(), listener.Name(), time.Second)
		asker.Publish(parts, "question")
		heard.Expect("ready", "question")
		answerer.Publish(parts, "answer")
		overheard.Expect("ready", "question", "answer")
		net.Heal()
	}
}

func TestCatchUpFromAPeerAfterThePublisherStopped(t *testing.T) {
	net := testnet.Start(t, testnet.Mesh("a", "b", "c"))
	a, c, payloads := net.Node("a"), net.Node("c"), netNumbered(1, 100, 0)
	onB, onC := net.Node("b").Subscribe("log"), c.Subscribe("log")
	a.Publish("log", "before")
	onC.Expect("before")
	c.Stop()
	a.Publish("log", payloads...)
	onB.Expect(append([]string{"before"}, payloads...)...)
	a.Stop()
	c.Restart()
	onC.Resume().Expect(payloads...)
}

func TestDropAndRedialWhilePublishing(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a", "b"))
	a, b, ctx := net.Node("a"), net.Node("b"), within(t)
	b.Subscribe("log").Follow(nil)

	var publishing sync.WaitGroup
	done := make(chan struct{})
	stop := sync.OnceFunc(func() { close(done); publishing.Wait() })
	defer stop()
	publishing.Go(func() {
		pace := time.NewTicker(5 * time.Millisecond)
		defer pace.Stop()
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			case <-pace.C:
			}
			if _, err := a.Node.Publish(ctx, "log", fmt.Append(nil, i)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	var addr string
	for range scale(200, 20) {
		// Each connection comes from a new port of the proxy.
		net.Await("the link is redialled", func() bool {
			peers := a.Status().Peers
			if len(peers) != 1 || !peers[0].Connected || peers[0].Addr == addr {
				return false
			}
			return len(netTopic(a, "log").Children) == 1
		})
		addr = a.Status().Peers[0].Addr
		net.Cut("a", "b")
		net.Heal()
	}
	stop()
	netWantNoGaps(t, net)

	// Delivery is live again, not by repair: b is a's child, and needs no help to get each event.
	live, repairs := b.Subscribe("log"), netTopic(b, "log").Counters.Repairs
	began := time.Now()
	for _, payload := range netNumbered(1, 20, 0) {
		a.Publish("log", payload)
		live.Expect(payload)
	}
	t.Logf("afterwards an event takes %v", time.Since(began)/20)
	if topic := netTopic(b, "log"); len(topic.Parents) != 1 || topic.Counters.Repairs != repairs {
		t.Errorf("b is not fed by a parent: %+v", topic)
	}
}
