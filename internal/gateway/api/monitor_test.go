package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/metrics"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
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

// docs/monitoring.md has a table of these.
func TestBothHealthChecksOfAStoreInTrouble(t *testing.T) {
	disk := storetest.NewDisk()
	f := start(t, Options{}, hearsay.Dir(t.TempDir()), option.Make[hearsay.Option](func(c *wiring.Config) { c.Store.FS = disk }))
	expect := func(code string, status int) {
		t.Helper()
		f.eventually("health says "+code, func() bool {
			f.refusal("POST /v1/publish?topic=chat", nil)
			return f.refusal("GET /v1/health", nil).Code == code
		})
		healthz := httptest.NewRecorder()
		metrics.Health(f.node).ServeHTTP(healthz, httptest.NewRequestWithContext(f.ctx, http.MethodGet, "/healthz", nil))
		if got := f.refusal("GET /v1/health", nil); got.status != status || healthz.Code != http.StatusServiceUnavailable {
			t.Errorf("/v1/health gave %+v, and /healthz %d", got, healthz.Code)
		}
	}
	disk.SetFree(storetest.NearlyFull)
	expect("disk_full", http.StatusInsufficientStorage)
	disk.SetFull(false)
	disk.FailSyncs(true)
	expect("store_failed", http.StatusInternalServerError)
}
