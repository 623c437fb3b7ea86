package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

// These tests judge what arrives, and for how many bytes. How fast is for `go -C bench run . -links`.
func TestBadLinks(t *testing.T) {
	t.Parallel()
	binaryPath(t)
	together(t, map[string]func(*testing.T){
		"an outage of the publisher loses nothing": linksOutage,
		"a backlog crosses a slow relay once":      linksSlowRelay,
		"a backlog holds up no other topic":        linksBesideBacklog,
		"a backlog moves between resets":           linksFlappingBacklog,
		"a large event resumes after resets":       linksFlappingLargeEvent,
		"a slow event needs no reconnect":          linksSlowEvent,
		"an idle link is nearly silent":            linksIdle,
		"similar events are compressed":            linksCompression,
	})
}

// startPair returns a node, and one that dials it over a link of that shape.
func startPair(t *testing.T, shape proxy.Shape) (a, b *lineNode) {
	a = startLineNode(t, binaryPath(t))
	return a, a.extend(t, binaryPath(t), shape)
}

// meter returns a function that fails the test if the link has since carried more than limit bytes, both ways together.
func meter(t *testing.T, link *proxy.Proxy) (wantAtMost func(limit float64)) {
	before := link.Counts().Bytes()
	return func(limit float64) {
		t.Helper()
		carried := link.Counts().Bytes() - before
		if t.Logf("the link carried %d bytes, and may carry %.0f", carried, limit); float64(carried) > limit {
			t.Fail()
		}
	}
}

// publishAged publishes a backlog, and returns once it is old enough for a relay to skip.
func publishAged(t *testing.T, n *lineNode, topic, backlog string) {
	n.pub(backlog, topic)
	aged := time.Now().Add(sparedAge)
	eventually(t, "the backlog has aged", func() bool { return time.Now().After(aged) })
}

func linksOutage(t *testing.T) {
	a, b := startPair(t, proxy.Shape{BitsPerSecond: 8_000_000})
	c, backlog := b.extend(t, binaryPath(t), proxy.Shape{}), randomLines(5000, 1000)
	publishAged(t, a, "log", backlog)
	reader := c.read("log", backlog)
	reader.await(reader.stdout, "\n")
	a.kill()
	// Short of the default wait, and longer than any other timer that could give events up.
	throughout(t, 13*time.Second, "the reader has no gap", func() bool { return !reader.stderr.contains("gap in") })
	a.link.Set(func(c *proxy.Conditions) { c.Shape = proxy.Shape{} })
	a.restart()
	wantLines(t, reader, backlog)

	c.stop()
	c.restart()
	wantLines(t, c.read("log", backlog), backlog)
}

func linksSlowRelay(t *testing.T) {
	a, b := startPair(t, proxy.Shape{BitsPerSecond: 640_000, Delay: 25 * time.Millisecond})
	c, backlog := b.extend(t, binaryPath(t), proxy.Shape{}), randomLines(1200, 1000)
	publishAged(t, a, "log", backlog)
	slow, fast := meter(t, a.link), meter(t, b.link)
	wantLines(t, c.read("log", backlog), backlog)
	// Duplicates that trail the last event are ahead of this one.
	c.follow(a, "afterwards")
	slow(1.15 * float64(len(backlog)))
	fast(1.15 * float64(len(backlog)))
}

func linksBesideBacklog(t *testing.T) {
	a, b := startPair(t, proxy.Shape{BitsPerSecond: 256_000, Delay: 50 * time.Millisecond})
	small, _ := b.follow(a, "small")
	replier := a.start(nil, "reply", "ask", "--echo")
	replier.await(replier.stderr, "\n")
	backlog := randomLines(2000, 1000) // a minute of the link, of which the test needs a few seconds
	a.pub(backlog, "log")
	before := a.link.Counts().Bytes()
	b.read("log", backlog)
	eventually(t, "the backlog fills the link", func() bool { return a.link.Counts().Bytes()-before > 64_000 })

	// Both get through while most of the backlog has yet to.
	wantAtMost := meter(t, a.link)
	_, err := a.client.Publish(within(t), "small", []byte("tick"), api.PublishOptions{})
	noError(t, err)
	small.await(small.stdout, "tick\n")
	_, err = b.client.Request(within(t), "ask", []byte("ping"), api.PublishOptions{Timeout: patience})
	noError(t, err)
	wantAtMost(0.2 * float64(len(backlog)))
}

// flap resets a link that often, and ends the test once it has carried that many bytes.
// So a transfer that starts over for ever fails in seconds.
func flap(t *testing.T, link *proxy.Proxy, every time.Duration, budget float64, readers ...*process) {
	t.Helper()
	link.Set(func(c *proxy.Conditions) { c.ResetEvery = every })
	before := link.Counts()
	for _, reader := range readers {
		eventually(t, "the reader ends", func() bool {
			t.Helper()
			now := link.Counts()
			// A busy machine needs more connections for the same bytes, and each has a handshake to pay for.
			const perConnection = 15_000
			connections := now.Connections - before.Connections
			if carried := now.Bytes() - before.Bytes(); float64(carried) > budget+float64(connections*perConnection) {
				t.Fatalf("%q has %d events after %d bytes and %d reconnects", reader.cmd.Args[3:], printed(reader), carried, connections)
			}
			return reader.ended()
		})
	}
	if link.Counts().Connections == before.Connections {
		t.Error("the link was never reset")
	}
}

func linksFlappingBacklog(t *testing.T) {
	a, b := startPair(t, proxy.Shape{BitsPerSecond: 512_000, Delay: 5 * time.Millisecond})
	backlog := randomLines(500, 1000)
	a.pub(backlog, "log")
	reader := b.read("log", backlog)
	flap(t, a.link, 2*time.Second, 1.3*float64(len(backlog)), reader)
	wantLines(t, reader, backlog)
}

func linksFlappingLargeEvent(t *testing.T) {
	a, b := startPair(t, proxy.Shape{BitsPerSecond: 1_500_000, Delay: 5 * time.Millisecond})
	event := randomLines(1, 1<<20)
	large, small := b.read("large", event), b.read("small", "tick\n")
	a.pub(event, "large")
	a.pub("tick", "small")
	flap(t, a.link, 2*time.Second, 1.3*float64(len(event)), small, large)
	wantLines(t, small, "tick\n")
	wantLines(t, large, event)
	if traffic := a.status().Traffic; traffic.SavedByResuming == 0 {
		t.Errorf("the sender counts nothing as saved by resuming: %+v", traffic)
	}
}

// By default libp2p's multiplexer closes a connection on which a write has waited for ten seconds.
// A socket on loopback takes megabytes before a write waits, so this sends several events, and
// sends some at speed first to open the multiplexer's window. The last go at speed too, to save minutes.
func linksSlowEvent(t *testing.T) {
	a, b := startPair(t, proxy.Shape{Delay: 100 * time.Millisecond})
	const count = 12
	first, then := randomLines(count, 1<<20), randomLines(count, 1<<20)
	reader, wantAtMost := b.read("large", first+then), meter(t, a.link)
	a.pub(first, "large")
	eventually(t, "the first events have come", func() bool { return b.held("large") == count })

	a.link.Set(func(c *proxy.Conditions) { c.BitsPerSecond = 64_000 })
	a.pub(then, "large")
	throughout(t, 15*time.Second, "the nodes keep their connection", func() bool {
		return a.link.Counts().Connections == 1 && realLink(a.status(), b.status().ID).Connected
	})
	a.link.Set(func(c *proxy.Conditions) { c.BitsPerSecond = 0 })
	wantLines(t, reader, first+then)
	wantAtMost(1.15 * float64(len(first+then)))
	if connections := a.link.Counts().Connections; connections != 1 {
		t.Errorf("the nodes made %d connections", connections)
	}
}

func linksIdle(t *testing.T) {
	a, b := startPair(t, proxy.Shape{})
	b.follow(a, "chat")
	// At 60 kB an hour this span has 100 bytes. Keep-alives come in lumps, so any one such span will do.
	const span, limit = 6 * time.Second, 100
	giveUp := time.Now().Add(5 * span)
	since, before := time.Now(), a.link.Counts().Bytes()
	eventually(t, "the link is quiet", func() bool {
		if now := a.link.Counts().Bytes(); now-before > limit {
			if time.Now().After(giveUp) {
				t.Fatalf("the link still carries %d bytes in %v", now-before, time.Since(since))
			}
			since, before = time.Now(), now
		}
		return time.Since(since) > span
	})
	b.follow(a, "afterwards")
	if connections := a.link.Counts().Connections; connections != 1 {
		t.Errorf("the nodes made %d connections", connections)
	}
}

func linksCompression(t *testing.T) {
	a := startLineNode(t, binaryPath(t), "--metrics", "0")
	b := a.extend(t, binaryPath(t), proxy.Shape{BitsPerSecond: 2_000_000, Delay: 10 * time.Millisecond})
	var batch strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&batch, `{"type":"reading","site":"north-field","device":"sensor-%03d","sequence":%d,"temperature_c":%d,"status":"ok"}`+"\n", i%50, i, 15+i%11)
	}
	reader, wantAtMost := b.read("readings", batch.String()), meter(t, a.link)
	a.pub(batch.String(), "readings")
	wantLines(t, reader, batch.String())
	wantAtMost(0.25 * float64(batch.Len()))

	// What was sent and what was saved add up to the batch, and a little for its framing.
	traffic := a.status().Traffic
	if share := float64(traffic.Out+traffic.SavedByCompression) / float64(batch.Len()); share < 1 || share > 1.25 || traffic.SavedByResuming != 0 {
		t.Errorf("for %d bytes the sender counts %+v", batch.Len(), traffic)
	}
	realSays(t, a.run("status"), "iB by compressing, 0 B by resuming")
	realSays(t, a.scrape(t), `hearsay_network_saved_bytes_total{by="resuming"} 0`,
		fmt.Sprintf(`hearsay_network_saved_bytes_total{by="compression"} %g`, float64(traffic.SavedByCompression)))
}
