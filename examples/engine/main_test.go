package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/router"
)

func TestEngineSubscribesToWhatIsAdvertised(t *testing.T) {
	var out strings.Builder
	check(t, run(&out))
	if want := "subscribed: boiler\nalert: boiler: pressure high\n"; out.String() != want {
		t.Errorf("printed %q, want %q", out.String(), want)
	}
}

func TestEngineCatchesUpWithMoreTopicsThanItsMailboxHolds(t *testing.T) {
	const topics = 500
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	here, there := open(t), open(t)
	watcher := engine.New(identity.NewKey(), 64)
	defer watcher.Close()
	check(t, here.Router().Register(watcher, router.EngineOptions{Notifications: true}))
	for i := range topics {
		_, err := there.Publish(ctx, fmt.Sprint("boiler.", i), []byte("hot"), hearsay.Tags("alerts"))
		check(t, err)
	}
	check(t, here.AddPeer(there.Addrs()[0]))
	for tick := time.Tick(time.Millisecond); here.Router().Stats().Refusals.Notifications == 0; <-tick {
		check(t, ctx.Err())
	}

	var out strings.Builder
	check(t, watch(ctx, watcher, here, topics, log.New(&out, "", 0)))
	if !strings.Contains(out.String(), "catching up") {
		t.Error("the engine was not told that it missed notifications")
	}
	for i := range topics {
		if got := strings.Count(out.String(), fmt.Sprintf("alert: boiler.%d: hot\n", i)); got != 1 {
			t.Errorf("the alert of topic %d came %d times", i, got)
		}
	}
}

func open(t *testing.T) *hearsay.Node {
	node, err := hearsay.Open(t.Context(), hearsay.Listen("/ip4/127.0.0.1/tcp/0"))
	check(t, err)
	t.Cleanup(func() { check(t, node.Close()) })
	return node
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
