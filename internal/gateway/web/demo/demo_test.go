package demo

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hearsay/hearsay/testnet/check"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTellsTheKnownAnswers(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), &out); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	rest := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"fast logs.error 100 20 0 0", "wild logs.* 100 25 0 0", "slow logs.error 4 20 16 4",
		"lost 16, and gets events 17, 18, 19, 20.",
		"a 300, b 300, c 200, d 200.", "a 500, b 500, c 500, d 500.", "has 500 events",
		"525 published, 2549 delivered, 16 reported as gaps, 0 promises broken.",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q is missing or out of place in:\n%s", want, &out)
		}
	}
}

func TestFailsWhenTheCheckerObjects(t *testing.T) {
	err := play(t.Context(), io.Discard, func(s *show) {
		s.subscribe("e", chat)
		s.do(func() error { return s.network.Cut("b", "c") }) // and it is never healed
		s.publish("a", chat, 1)
		outOfPatience, cancel := context.WithDeadline(s.ctx, time.Now())
		t.Cleanup(cancel)
		s.ctx = outOfPatience
	})
	if !errors.Is(err, check.Missing) {
		t.Fatalf("got %v, want the checker to miss an event", err)
	}
}
