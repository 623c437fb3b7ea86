package testnet_test

import (
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
)

func TestSuspendedSubscriptionsLoseNothing(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a", "b"))
	a, b := net.Node("a"), net.Node("b")
	idle, pattern := b.Subscribe("logs.error", hearsay.Named("idle")), b.Subscribe("logs.*", hearsay.Named("pattern"))
	a.Publish("logs.error", "read", "queued")
	pattern.Expect("read")

	idle.Suspend()
	pattern.Suspend()
	b.Stop()
	a.Publish("logs.new", "while away")
	missing := net.Verdict().Missing.Error()
	for _, want := range []string{`idle of b on "logs.error" lacks 2`, `pattern of b on "logs.error" lacks 1`, `pattern of b on "logs.new" lacks 1`} {
		if !strings.Contains(missing, want) {
			t.Errorf("want %q in:\n%s", want, missing)
		}
	}
	if _, err := pattern.Subscription.Resume(t.Context()); err == nil || len(net.Verdict().Missing) != 3 {
		t.Errorf("resuming on a stopped node should fail and change nothing: %v, %v", err, net.Verdict().Missing)
	}

	b.Restart()
	idle = idle.Resume()
	pattern.Resume()
	if missing := net.Verdict().Missing.Error(); !strings.Contains(missing, `idle of b on "logs.error" lacks 2`) {
		t.Errorf("the name and what is due should outlast the restart:\n%s", missing)
	}
	idle.Expect("read", "queued")
	net.Settle()
	if v := net.Verdict(); v.Delivered != 5 || v.Gapped != 0 {
		t.Errorf("want 5 deliveries and no gap: %+v", v)
	}
}

func TestOnlyASuspendedSubscriptionKeepsItsNow(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a"))
	a := net.Node("a")
	a.Publish("chat", "too early")
	plain, suspended, abandoned := a.Subscribe("chat"), a.Subscribe("chat"), a.Subscribe(">")
	a.Publish("chat", "before")
	suspended.Suspend()
	abandoned.Suspend()
	abandoned.Close()
	a.Restart()
	plain, suspended = plain.Resume(), suspended.Resume()
	a.Publish("chat", "after")
	plain.Expect("after")
	suspended.Expect("before", "after")
}
