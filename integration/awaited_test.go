package integration

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

const (
	// strandedLines are the events of "log". Only their publisher holds all but the last.
	strandedLines = "1\n2\n3\n4\n"
	awaitedMetric = `hearsay_topic_awaited_events{topic="log"}`
)

// strand returns a publisher that is down, and a node with those flags behind a relay that kept only the last event.
func strand(t *testing.T, flags ...string) (publisher *lineNode, was hearsay.Status, reader *lineNode) {
	t.Helper()
	binary := binaryPath(t)
	publisher = startLineNode(t, binary, "--name", "source")
	was = publisher.status()
	relay := startLineNode(t, binary, "--peer", publisher.link.Multiaddr(was.ID), "--retain-events", "1")
	reader = startLineNode(t, binary, append(flags, "--peer", relay.addrs[0], "--metrics", "0")...)
	eventually(t, "the reader's node knows the others", func() bool { return reader.status().Nodes == 3 })

	// The relay carries the topic only while someone behind it reads.
	witness := relay.extend(t, binary, proxy.Shape{})
	seen := witness.sub("log")
	for line := range strings.Lines(strandedLines) {
		publisher.pub(line, "log")
		seen.await(seen.stdout, line)
	}
	eventually(t, "the relay has trimmed", func() bool { return relay.held("log") == 1 })
	publisher.stop()
	witness.stop()
	eventually(t, "both holders are out of reach", func() bool { return reader.status().Nodes == 2 })
	return publisher, was, reader
}

// scrape returns the metrics of a node that was given --metrics.
func (n *lineNode) scrape(t *testing.T) string {
	t.Helper()
	return realGet(t, regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(n.stderr.String())+"/metrics")
}

// awaitUnsupplied waits until list has one range that no node is sending, and returns it.
func awaitUnsupplied(t *testing.T, where string, list func() []engine.Awaited) (awaited engine.Awaited) {
	t.Helper()
	eventually(t, where+" lists the wait", func() bool {
		all := list()
		if len(all) != 1 {
			return false
		}
		awaited = all[0]
		return awaited.Supplier == identity.Node{}
	})
	return awaited
}

func TestAWaitIsShownUntilTheHolderReturns(t *testing.T) {
	t.Parallel()
	publisher, was, node := strand(t, "--gap-after", "Forever")
	began := time.Now()
	reader := node.read("log", strandedLines)
	stream := must(node.client.Subscribe(within(t), api.SubscribeOptions{Topics: []string{"log"}, From: "start"}))
	defer stream.Close()
	streamAwaits := func() []engine.Awaited { return must(stream.Stats(t.Context())).Awaited }

	const what = "3 events, seq 1-3 of source, since "
	const outlook = "; no node within reach supplies them, and no timer runs\n"
	reader.await(reader.stderr, outlook)
	realSays(t, reader.stderr.String(), "hearsay: waiting for "+what)
	realSays(t, node.run("status"), "awaits", what, outlook)
	realSays(t, node.scrape(t), awaitedMetric+" 3\n")
	text := node.run("status", "--json")
	if realSays(t, text, `"awaited":[{`, `"first":1,"last":3,"since":"`); strings.Contains(text, `"until"`) {
		t.Errorf("a wait with no timer has an end: %s", text)
	}
	topic := node.status().Topics[0].TopicID
	for where, list := range map[string]func() []engine.Awaited{
		"the topic's status":        func() []engine.Awaited { return node.status().Topics[0].Awaited },
		"the subscription's status": func() []engine.Awaited { return node.status().Subscriptions[0].Awaited },
		"/v1/subscription":          streamAwaits,
	} {
		a := awaitUnsupplied(t, where, list)
		if a.TopicID != topic || a.Publisher != was.Publisher || a.Node != was.ID || a.First != 1 || a.Last != 3 ||
			!a.Until.IsZero() || a.Since.Before(began.Add(-time.Second)) || a.Since.After(time.Now()) {
			t.Errorf("%s has %+v", where, a)
		}
	}

	publisher.restart()
	wantLines(t, reader, strandedLines)
	if said := reader.stderr.String(); strings.Count(said, "waiting for") != 1 {
		t.Errorf("one wait should make one line:\n%s", said)
	}
	for want := range strings.FieldsSeq(strandedLines) {
		if got, notice, err := stream.Next(); string(got) != want || notice != nil || err != nil {
			t.Fatalf("the stream has %q, %v; want %q", got, err, want)
		}
	}
	eventually(t, "nothing is awaited", func() bool { return len(node.status().Topics[0].Awaited)+len(streamAwaits()) == 0 })
	realSays(t, node.scrape(t), awaitedMetric+" 0\n", `hearsay_topic_gap_events_total{topic="log"} 0`)

	stream.Close()
	eventually(t, "a closed subscription is unknown", func() bool {
		_, err := stream.Stats(t.Context())
		return err != nil && strings.Contains(err.Error(), "is not open")
	})
}

func TestAWaitSaysWhenItEnds(t *testing.T) {
	t.Parallel()
	_, _, node := strand(t, "--gap-after", "1d")
	reader := node.read("log", strandedLines)
	reader.await(reader.stderr, "no node within reach supplies them, and they become a gap in 23h5")
	a := awaitUnsupplied(t, "the status", func() []engine.Awaited { return node.status().Topics[0].Awaited })
	if wait := a.Until.Sub(a.Since); wait.Round(time.Hour) != 24*time.Hour {
		t.Errorf("the wait is %v", wait)
	}
}

func TestAShortWaitEndsInAGapThatALaterReaderIsSpared(t *testing.T) {
	t.Parallel()
	publisher, _, node := strand(t, "--gap-after", "200ms")
	began := time.Now()
	told := node.read("log", "4\n")
	sameLines(t, told.wait(0), "4\n")
	realSays(t, told.stderr.String(), "gap in log: missed 3 events, seq 1-3")
	if took := time.Since(began); took >= time.Minute {
		t.Errorf("the gap took %v, as it would with no --gap-after", took)
	}

	publisher.restart()
	eventually(t, "the publisher is within reach", func() bool { return node.status().Nodes == 3 })
	wantLines(t, node.read("log", strandedLines), strandedLines)
}
