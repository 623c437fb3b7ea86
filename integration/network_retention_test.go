package integration

import (
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
)

func TestJoinWhenOnlyTheLastEventsAreRetained(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a", "b"), testnet.Each(hearsay.Retain(hearsay.Retention{Events: 1000})))
	payloads := netNumbered(1, 10_000, 0)
	netFlood(t, net.Node("a"), "log", payloads)
	for _, name := range []string{"b", "a"} {
		sub := net.Node(name).Subscribe("log", hearsay.FromStart())
		sub.ExpectGap(9000)
		sub.Expect(payloads[9000:]...)
	}
}

func TestRetentionByBytes(t *testing.T) {
	const limit, size, count = 100 << 10, 4 << 10, 100
	net := testnet.Start(t, testnet.Line("a", "b"), testnet.With("a", hearsay.Retain(hearsay.Retention{Bytes: limit})))
	a, payloads := net.Node("a"), netNumbered(1, count, size)
	paused := a.Subscribe("log")
	a.Publish("log", payloads...)
	net.Await("the log is within its limit", func() bool { return netTopic(a, "log").Bytes <= limit })
	kept := netTopic(a, "log").Events
	if kept < limit/size*3/4 {
		t.Fatalf("only %d events were kept", kept)
	}
	sub := net.Node("b").Subscribe("log", hearsay.FromStart())
	sub.ExpectGap(count - kept)
	sub.Expect(payloads[count-kept:]...)
	net.Settle()
	if stats := paused.Stats(); stats.Read+stats.Missed != count {
		t.Errorf("the reader that paused has %+v", stats.Counts)
	}
}

func TestRetentionByAge(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a", "b"), testnet.With("a", hearsay.Retain(hearsay.Retention{Age: time.Second})))
	a, began := net.Node("a"), time.Now()
	a.Publish("log", "1", "2", "3")
	net.Await("the events have aged out", func() bool { return netTopic(a, "log").Counters.Trimmed == 3 })
	if age := time.Since(began); age < time.Second {
		t.Errorf("they went after %v", age)
	}
	sub := net.Node("b").Subscribe("log", hearsay.FromStart())
	sub.ExpectGap(3)
	a.Publish("log", "4")
	sub.Expect("4")
}

func TestRetentionInTotalTakesFromTheLargestTopic(t *testing.T) {
	const total = 200 << 10
	net := testnet.Start(t, testnet.Line("a", "b"), testnet.With("a", hearsay.Retain(hearsay.Retention{TotalBytes: total})))
	a, b := net.Node("a"), net.Node("b")
	small, large := netNumbered(1, 5, 4<<10), netNumbered(1, 45, 4<<10)
	a.Publish("small", small...)
	a.Publish("x", large...)
	a.Publish("y", large...)
	net.Await("the node is within its total", func() bool {
		return netTopic(a, "small").Bytes+netTopic(a, "x").Bytes+netTopic(a, "y").Bytes <= total
	})
	b.Subscribe("small", hearsay.FromStart()).Expect(small...)
	for _, topic := range []string{"x", "y"} {
		kept := int(netTopic(a, topic).Events)
		if kept < 15 {
			t.Errorf("%s kept only %d events", topic, kept)
		}
		sub := b.Subscribe(topic, hearsay.FromStart())
		sub.ExpectGap(uint64(len(large) - kept))
		sub.Expect(large[len(large)-kept:]...)
	}
}

func TestDiskSpaceReturns(t *testing.T) {
	t.Parallel()
	const count = 64
	net := testnet.Start(t, testnet.Line("a"), testnet.Dir(t.TempDir()))
	a, random, payload := net.Node("a"), rand.NewChaCha8([32]byte{}), make([]byte, hearsay.MaxPayload)
	used := func() (total int64) {
		_ = filepath.WalkDir(a.Dir(), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil { // files come and go under the walk
				if info, err := entry.Info(); err == nil {
					total += info.Size()
				}
			}
			return nil
		})
		return total
	}
	for range count {
		_, _ = random.Read(payload) // so that it cannot be compressed
		a.Publish("bulk", string(payload))
	}
	a.Stop()
	if before := used(); before < count<<20 {
		t.Fatalf("the directory holds only %d bytes", before)
	}

	a.Restart(hearsay.Retain(hearsay.Retention{Events: 1}))
	net.Await("three quarters of the space is free again", func() bool { return used() < count<<20/4 })
	sub := a.Subscribe("bulk", hearsay.FromStart())
	sub.ExpectGap(count - 1)
	sub.Expect(string(payload))
}
