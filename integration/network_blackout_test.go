package integration

import (
	"sync"
	"testing"
	"time"

	"github.com/hearsay/hearsay/testnet"
)

func TestLinkStallsForThirtySeconds(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a", "b", "c"))
	a, sub, payloads := net.Node("a"), net.Node("c").Subscribe("log"), netNumbered(1, 30, 0)
	a.Publish("log", "before")
	sub.Expect("before")

	net.Stall("b", "c")
	var stall sync.WaitGroup
	stall.Go(func() {
		seconds := time.NewTicker(time.Second)
		defer seconds.Stop()
		for _, payload := range payloads {
			if _, err := a.Node.Publish(t.Context(), "log", []byte(payload)); err != nil {
				t.Error(err)
			}
			<-seconds.C
		}
		if stats := sub.Stats(); stats.Delivered != 1 {
			t.Errorf("the link did not stall: %+v", stats.Counts)
		}
		if err := net.Network.Heal(); err != nil {
			t.Error(err)
		}
	})
	t.Parallel() // only now, so that the half minute passes while later tests run
	stall.Wait()

	a.Publish("log", "after")
	sub.Expect(append(payloads, "after")...)
}
