package api

import (
	"io"
	"strings"
	"testing"
)

func TestHealthAndMetrics(t *testing.T) {
	f := start(t, Options{})
	f.publish("chat", "hello")
	f.succeed("GET /v1/health", "")
	text, err := io.ReadAll(f.send("GET /v1/metrics", nil).Body) //nolint:bodyclose // by the fixture
	if err != nil || !strings.Contains(string(text), `hearsay_topic_published_events_total{topic="chat"} 1`) {
		t.Errorf("got %s and error %v", text, err)
	}
	f.check(f.node.Close())
	if refusal := f.refusal("GET /v1/health", nil); refusal.Code != "closed" {
		t.Errorf("a closed node answers %+v", refusal)
	}
}
