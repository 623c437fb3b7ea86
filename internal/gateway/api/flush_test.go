package api

import (
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

// A full disk shows which responses wait for the store: only those can know of it.
func TestACleanEndMeansThatThePositionIsStored(t *testing.T) {
	for _, settle := range []string{"ack", "reply"} {
		disk := storetest.NewDisk()
		f := start(t, Options{}, hearsay.Dir(t.TempDir()), option.Make[hearsay.Option](func(c *wiring.Config) { c.Store.FS = disk }))
		sub := f.subscribe("topic=a&durable=d&replies&count=2")
		f.publish("a", "1", "2")
		sub.expect("1", "2")
		disk.SetFull(true)
		f.succeed("POST /v1/"+settle+"?delivery=1&subscription="+sub.ID, "")
		if got := f.refusal("POST /v1/ack?delivery=1&flush&subscription="+sub.ID, nil); got.Code != "disk_full" {
			t.Errorf("%s: a flush got %+v", settle, got)
		}
		f.succeed("POST /v1/"+settle+"?delivery=2&subscription="+sub.ID, "")
		if got := sub.notice(); got.Error == nil || got.Error.Code != "disk_full" || !strings.Contains(got.Error.Message, "may come again") {
			t.Errorf("%s: the stream ends with %s", settle, got.json())
		}
		sub.expectEnd()
		disk.SetFull(false)
	}
}
