package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"
)

func beatEvery(t *testing.T, period time.Duration) {
	was := heartbeatEvery
	heartbeatEvery = period
	t.Cleanup(func() { heartbeatEvery = was })
}

// awaitHeartbeats leaves them unread.
func (r *reader) awaitHeartbeats() {
	r.f.Helper()
	if got, err := r.in.Peek(2); string(got) != "  " {
		r.f.Fatalf("an idle stream has %q, %v", got, err)
	}
}

func TestEachLineOfAnIdleStreamIsStillJSON(t *testing.T) {
	beatEvery(t, 5*time.Millisecond)
	f := start(t, Options{})
	sub := f.subscribe("topic=a&durable=d&count=1")
	sub.awaitHeartbeats()
	f.publish("a", "1")
	sub.expect("1")
	sub.awaitHeartbeats() // it now waits for the acknowledgement
	f.succeed("POST /v1/ack?delivery=1&subscription="+sub.ID, "")
	if rest, err := io.ReadAll(sub.in); err != nil || strings.TrimLeft(string(rest), " ") != heartbeatNotice+"\n" {
		t.Errorf("the stream ends with %q, %v", rest, err)
	}
}

func TestAcknowledgementsDoNotPutOffTheHeartbeat(t *testing.T) {
	beatEvery(t, 100*time.Millisecond)
	f := start(t, Options{})
	sub := f.subscribe("topic=a&durable=d&count=2")
	f.publish("a", "1", "2")
	sub.expect("1", "2")
	beat := make(chan error, 1)
	go func() { _, err := sub.in.Peek(1); beat <- err }()
	f.eventually("a heartbeat comes", func() bool {
		f.succeed("POST /v1/ack?delivery=1&subscription="+sub.ID, "")
		return len(beat) > 0
	})
	f.check(<-beat)
}

func TestIdleFramesAndSSEHaveHeartbeats(t *testing.T) {
	beatEvery(t, 5*time.Millisecond)
	f := start(t, Options{})
	for format, want := range map[string]string{"frames": "n\x00\x00\x00\x10" + heartbeatNotice, "sse": "\n\n:\n\n"} {
		in := bufio.NewReader(f.send("GET /v1/subscribe?topic=a&format="+format, nil).Body) //nolint:bodyclose // by the test's cleanup
		for got := ""; !strings.HasSuffix(got, want); {
			b, err := in.ReadByte()
			f.check(err)
			got += string(b)
		}
	}
}

// This client reads a stream as the first release's did.
func TestTheCommandsGetNoHeartbeat(t *testing.T) {
	beatEvery(t, 5*time.Millisecond)
	f := start(t, Options{})
	client := f.server.Client()
	defer client.Close()
	for _, asJSON := range []bool{false, true} {
		sub, err := client.Subscribe(f.ctx, SubscribeOptions{Topics: []string{"a"}, JSON: asJSON})
		f.check(err)
		f.subscribe("topic=a").awaitHeartbeats()
		f.publish("a", "1")
		if data, notice, err := sub.Next(); notice != nil || err != nil {
			t.Errorf("got %q, %v", data, err)
		}
		sub.Close()
	}
}

func TestALongSilenceMakesNoLongLine(t *testing.T) {
	var e ndjsonEncoder
	var out []byte
	for range 3*maxPadding + 1 {
		out = e.heartbeat(out)
	}
	for line := range bytes.Lines(e.endPadding(out)) {
		if len(line) > maxPadding+len(heartbeatNotice) || !json.Valid(line) {
			t.Fatalf("a line of %d bytes holds %q", len(line), bytes.TrimSpace(line))
		}
	}
}
