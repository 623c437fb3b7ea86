package api

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/messages"
)

func TestStringsAreValidJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		var got string
		if err := json.Unmarshal(append(appendEscaped([]byte{'"'}, text), '"'), &got); err != nil || got != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestEventsSayWhatTheirReceiptsDo(t *testing.T) {
	f := start(t, Options{})
	sub := f.subscribe("topic=a.*&count=2&name=mine")
	first, err := f.node.Publish(f.ctx, `a."quoted"`, nil)
	f.check(err)
	second, err := f.node.Publish(f.ctx, first.Topic, []byte{0xff})
	f.check(err)
	event := sub.expect("", "\xff")
	sub.expectEnd()
	if event.Topic != first.Topic || event.Publisher != second.Publisher.String() || event.Seq != 2 || event.ID != second.ID ||
		!slices.Equal(event.Deps, []messages.Ref{{Publisher: first.Publisher, Seq: 1, ID: first.ID}}) || time.Since(event.Time).Abs() > time.Hour {
		t.Errorf("got %+v for %+v", event, second)
	}
	f.publish(first.Topic, "third")
	f.subscribe("topic=" + `a."quoted"` + "&after=" + event.Position).expect("third")
}

// sse reads a stream to its end, or n of its messages, and returns their types with the last id.
func (f *fixture) sse(query, lastID string, n int) (got []string, id string) {
	f.Helper()
	response := f.send("GET /v1/subscribe?"+query, nil, "Accept", "text/event-stream", "Last-Event-ID", lastID)
	defer func() { _ = response.Body.Close() }()
	kind := ""
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxItemBytes)
	for len(got) < n && lines.Scan() {
		switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
		case "id":
			id = value
		case "event":
			kind = value
		case "data":
			var event testEvent
			f.check(json.Unmarshal([]byte(value), &event))
			if event.Data != nil {
				kind = *event.Data
			}
			got, kind = append(got, kind), ""
		}
	}
	return got, id
}

func TestSSEResumesExactly(t *testing.T) {
	f := start(t, Options{})
	for from, want := range map[string][]string{"now": {"1", "2"}, "start": {"old", "1", "2"}, "1h": {"old", "1", "2"}} {
		query := "topic=" + from + "&from=" + from
		f.publish(from, "old")
		// The first stream breaks before any event, and each later one after a single event.
		_, id := f.sse(query, "", 1)
		f.publish(from, "1", "2")
		for _, payload := range want {
			var got []string
			got, id = f.sse(query, id, 2)
			if !slices.Equal(got, []string{"subscribed", payload}) {
				t.Fatalf("from %s: got %q, want %q", from, got, payload)
			}
		}
	}
}

func TestSSERefusesToResumeWhatItCannot(t *testing.T) {
	f := start(t, Options{})
	f.publish("a", "1")
	_, position := f.sse("topic=a&from=start", "", 2)
	_, ofGroup := f.sse("topic=a&group=g", "", 1)
	for _, query := range []string{"topic=*", "topic=a&topic=b", "tag=x", "topic=a&group=g"} {
		for _, id := range []string{ofGroup, position} {
			if got := f.refusal("GET /v1/subscribe?"+query, nil, "Last-Event-ID", id); got.Code != "cannot_resume" {
				t.Errorf("%s after %q: got %+v", query, id, got)
			}
		}
	}
	if got := f.refusal("GET /v1/subscribe?topic=b", nil, "Last-Event-ID", position); got.Code != "foreign_position" {
		t.Errorf("another topic's id: got %+v", got)
	}
	if got, _ := f.sse("topic=*&from=start&durable=d", position, 2); !slices.Equal(got, []string{"subscribed", "1"}) {
		t.Errorf("a durable reader got %q", got)
	}
}

func TestOnlyAcknowledgedEventsMoveADurableReader(t *testing.T) {
	f := start(t, Options{})
	sub := f.subscribe("topic=a&durable=d&count=4")
	f.publish("a", "1", "2", "3", "4", "5")
	sub.expect("1", "2", "3", "4")
	f.succeed("POST /v1/ack?through=2&subscription="+sub.ID, "")
	f.succeed("POST /v1/ack?delivery=4&subscription="+sub.ID, "")
	if got := f.refusal("POST /v1/ack?through=5&subscription="+sub.ID, nil); !strings.Contains(got.Message, "was not sent") {
		t.Errorf("got %+v", got)
	}
	f.check(sub.Close())

	sub = f.subscribe("topic=a&durable=d&count=2")
	last := sub.expect("3", "5")
	f.succeed(fmt.Sprintf("POST /v1/ack?through=%d&subscription=%s", last.Delivery, sub.ID), "")
	sub.expectEnd()
	if durables := f.node.Durables(); len(durables) != 1 || durables[0].Lag != 0 {
		t.Errorf("got %+v", durables)
	}
}

func TestASecondStreamWaitsForADurableReader(t *testing.T) {
	f := start(t, Options{})
	first := f.subscribe("topic=a&durable=d")
	f.publish("a", "1")
	first.expect("1")
	if got := f.refusal("GET /v1/subscribe?topic=a&durable=d&wait=0s", nil); got.Code != "durable_in_use" {
		t.Errorf("got %+v", got)
	}
	// The first stays for longer than the default wait.
	defer time.AfterFunc(HandoverWait*3/2, func() { _ = first.Close() }).Stop()
	f.subscribe("topic=a&durable=d&wait=1m").expect("1")
}

func TestAGroupTakesOverFromAReaderThatLeaves(t *testing.T) {
	f := start(t, Options{})
	first := f.subscribe("topic=a&group=g&max_unacked=1")
	f.publish("a", "1", "2")
	first.expect("1")
	second := f.subscribe("topic=a&group=g")
	second.expect("2")
	f.check(first.Close())
	if event := second.expect("1"); !event.Redelivered || event.Delivery != 2 {
		t.Errorf("got %+v", event)
	}
}

func TestStreamsTellOfGapsAndEnds(t *testing.T) {
	f := start(t, Options{})
	topic, err := f.node.CreateTopic(f.ctx)
	f.check(err)
	receipt, err := f.node.Publish(f.ctx, topic.String(), nil, hearsay.TTL(200*time.Millisecond))
	f.check(err)
	published := time.Now()
	f.eventually("the event has expired", func() bool { return time.Since(published) > 200*time.Millisecond })

	sub := f.subscribe("from=start&topic=other&topic=" + topic.String())
	want := messages.Gap{Publisher: receipt.Publisher, First: 1, Last: 1, Count: 1, Reason: messages.GapExpired}
	if got := sub.notice(); got.Gap == nil || *got.Gap != want || got.Topic != topic.String() {
		t.Errorf("got %s", got.json())
	}
	alone := f.subscribe("topic=" + topic.String())
	f.check(f.node.DeleteTopic(f.ctx, topic.String()))
	if got := alone.notice(); got.Error == nil || got.Error.Code != "topic_deleted" {
		t.Fatalf("a stream with no other topic got %s", got.json())
	}
	alone.expectEnd()
	if got := sub.notice(); got.TopicEnded == nil || got.TopicEnded.Code != "topic_deleted" {
		t.Errorf("got %s", got.json())
	}
	f.check(f.node.Close())
	if got := sub.notice(); got.Error == nil || got.Error.Code != "closed" {
		t.Errorf("got %s", got.json())
	}
	sub.expectEnd()
}

func TestCloseDoesNotWaitForAStalledReader(t *testing.T) {
	f := start(t, Options{})
	client := f.server.Client() // its connections have no buffer
	defer client.Close()
	sub, err := client.Subscribe(f.ctx, SubscribeOptions{Topics: []string{"a"}})
	f.check(err)
	defer sub.Close()
	f.publish("a", strings.Repeat("x", hearsay.MaxPayload))
	f.eventually("the server is writing", func() bool { return f.node.Status().Subscriptions[0].Read == 1 })
	f.check(f.node.Close())
	f.server.Close()
	if _, _, err := sub.Next(); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("an event that was cut short ended with %v", err)
	}
}

func TestParseFrom(t *testing.T) {
	zone := time.FixedZone("east", 3600)
	now := time.Date(2026, 3, 8, 12, 0, 0, 0, zone)
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, zone)
	for text, want := range map[string]messages.Start{
		"now": {}, "Start": {Beginning: true}, "1969-01-01": {Beginning: true}, "5000w": {Beginning: true},
		"7d": {Time: at}, "2026-03-01T11:00:00Z": {Time: at}, "2026-03-01t11:00z": {Time: at}, "2026-03-01 12:00": {Time: at},
		"2026-03-01": {Time: at.Add(-12 * time.Hour)},
	} {
		if got, err := ParseFrom(text, now); err != nil || got.Beginning != want.Beginning || !got.Time.Equal(want.Time) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "10", "-5m", "12:00", "2026-13-01", "9999-01-01"} {
		if got, err := ParseFrom(text, now); err == nil {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}
