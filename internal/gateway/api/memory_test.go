package api

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/logging"
)

// startSmall has the least budget: 1.5 MiB for large bodies, 2 MiB for large events and 8 MiB for what is unacknowledged.
func startSmall(t *testing.T) *fixture {
	return start(t, Options{Limits: limits.New(logging.Logger("api"), time.Now)}, hearsay.Memory(32<<20), hearsay.Dir(t.TempDir()))
}

func shorten(t *testing.T, patience *time.Duration) {
	usual := *patience
	*patience = 50 * time.Millisecond
	t.Cleanup(func() { *patience = usual })
}

// raw sends the start of a request, and reads nothing.
func (f *fixture) raw(line, rest string) net.Conn {
	conn, err := new(net.Dialer).DialContext(f.ctx, "tcp", f.addr)
	f.check(err)
	f.Cleanup(func() { _ = conn.Close() })
	f.check(conn.(*net.TCPConn).SetReadBuffer(4 << 10))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n%s", line, testToken, rest)
	f.check(err)
	return conn
}

func (f *fixture) reachedMemory() bool {
	return slices.ContainsFunc(f.server.options.Limits.List(), func(l engine.Limit) bool { return l.Name == "memory" })
}

func TestLargeEventsArriveWholeInEveryFormat(t *testing.T) {
	f := startSmall(t)
	// Pieces end inside characters and escapes, and the last payload ends with its last piece.
	payloads := []string{strings.Repeat("é\"\n世", 50_000), strings.Repeat("\xff\x00", maxPiece+1), "small", strings.Repeat("x", 2*maxPiece)}
	f.publish("large", payloads...)
	f.subscribe("topic=large&from=start").expect(payloads...)
	if got, _ := f.sse("topic=large&from=start", "", 5); got[1] != payloads[0] || got[4] != payloads[3] {
		t.Error("SSE altered a payload")
	}
	response := f.send("GET /v1/subscribe?topic=large&from=start&format=frames", nil)
	defer func() { _ = response.Body.Close() }()
	in := frameReader{in: bufio.NewReader(response.Body), limit: hearsay.MaxPayload}
	for i := range 1 + len(payloads) {
		_, data, err := in.next()
		f.check(err)
		if i > 0 && string(data) != payloads[i-1] {
			t.Errorf("frame %d was altered", i)
		}
	}
}

func TestStalledReadersShareALargeEventWhileThereIsMemory(t *testing.T) {
	shorten(t, &stallPatience)
	f := startSmall(t)
	large, held := strings.Repeat("\x01", hearsay.MaxPayload), f.server.backend.large // JSON makes it 6 MiB, which fills a socket
	sending := func(events, streams int) func() bool {
		return func() bool {
			held.mu.Lock()
			defer held.mu.Unlock()
			count := 0
			for _, e := range held.byKey {
				count += len(e.streams)
			}
			return len(held.byKey) == events && count == streams
		}
	}
	for _, topic := range []string{"a", "b", "c"} {
		f.publish(topic, large)
	}
	for range 5 {
		f.raw("GET /v1/subscribe?from=start&topic=a", "\r\n")
	}
	f.eventually("five readers hold one copy", sending(1, 5))
	f.raw("GET /v1/subscribe?from=start&topic=b", "\r\n")
	f.eventually("the share is full", sending(2, 6))
	f.subscribe("topic=a&from=start&count=1").expect(large)
	if f.reachedMemory() {
		t.Fatal("a reader was cut off while there was room")
	}
	f.raw("GET /v1/subscribe?from=start&topic=c", "\r\n")
	f.eventually("stalled readers are cut off, and that is counted", func() bool { return f.reachedMemory() && !held.overdrawn() })
	f.eventually("only as many as need be", func() bool { return sending(2, 2)() || sending(2, 6)() })
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	f := startSmall(t)
	var clients sync.WaitGroup
	payload := bytes.Repeat([]byte("x"), hearsay.MaxPayload)
	for range 4 {
		clients.Go(func() { f.succeed("POST /v1/publish?topic=t", string(payload)) })
		clients.Go(func() { f.succeed("POST /v1/batch?topic=t", string(payload)+"\n"+string(payload)) })
		clients.Go(func() { // with no declared length
			if refusal := f.refusal("POST /v1/publish?topic=t", io.MultiReader(bytes.NewReader(payload))); refusal.Code != "" {
				t.Error(refusal)
			}
		})
	}
	clients.Wait()
	if published, lent := f.node.Status().Topics[0].Published, f.server.backend.bodies.large.Lent(); published != 16 || lent != 0 {
		t.Errorf("%d were published, and %d bytes are still lent", published, lent)
	}
}

func TestABodyThatGetsNoMemoryIsRefusedAndSmallOnesPass(t *testing.T) {
	shorten(t, &bodyPatience)
	f := startSmall(t)
	slow := f.raw("POST /v1/publish?topic=t", fmt.Sprintf("Content-Length: %d\r\n\r\nx", hearsay.MaxPayload))
	f.eventually("the slow client has the memory", func() bool { return f.server.backend.bodies.large.Lent() > 0 })
	large := strings.Repeat("x", hearsay.MaxPayload)
	if refusal := f.refusal("POST /v1/publish?topic=t", strings.NewReader(large)); refusal.status != http.StatusServiceUnavailable || refusal.Code != "busy" {
		t.Errorf("got %+v", refusal)
	}
	f.succeed("POST /v1/publish?topic=t", large[:mediumBody])
	f.check(slow.Close())
	f.eventually("the memory is free", func() bool { return f.server.backend.bodies.large.Lent() == 0 })
	f.succeed("POST /v1/publish?topic=t", large)
}

func TestStreamsShareTheMemoryForUnacknowledgedEvents(t *testing.T) {
	f := startSmall(t)
	payloads := slices.Repeat([]string{strings.Repeat("x", hearsay.MaxPayload-heldEventBytes)}, 8)
	f.publish("t", payloads...)
	pool := f.server.backend.unacked
	first := f.subscribe("topic=t&from=start&durable=first")
	first.expect(payloads...)
	f.eventually("the first holds all there is", func() bool { return pool.Lent() == 8<<20 })
	second := f.subscribe("topic=t&from=start&durable=second")
	second.expect(payloads[0])
	f.succeed("POST /v1/ack?through=1&subscription="+second.ID, "")
	second.expect(payloads[1])
	f.check(first.Close())
	second.expect(payloads[2:]...)
	f.check(second.Close())
	f.eventually("all is given back", func() bool { return pool.Lent() == 0 })
}

func TestARequestThatWaitsForItsReplyHoldsNoMemory(t *testing.T) {
	f := startSmall(t)
	replier, large := f.subscribe("topic=t&replies"), strings.Repeat("x", hearsay.MaxPayload)
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() { f.succeed("POST /v1/request?topic=t&timeout=1m", large) })
	}
	replier.expect(large, large, large)
	for delivery := range 3 {
		f.succeed(fmt.Sprintf("POST /v1/reply?subscription=%s&delivery=%d", replier.ID, delivery+1), large)
	}
	clients.Wait()
}
