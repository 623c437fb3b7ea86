package integration

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
)

// Each writer tries its next sale until it has a receipt. Every other one is a put, so the table goes through the losses too.
func TestPowerLossesDuringRetriesMakeNoDuplicate(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a"))
	a, ctx := net.Node("a"), within(t)
	const writers = 3
	var sold [writers]int
	var retried atomic.Int64
	sell := func(node *hearsay.Node, writer int) (receipt hearsay.Receipt, err error) {
		id := fmt.Sprint(writer, "/", sold[writer])
		if sold[writer]%2 == 0 {
			return node.Put(ctx, "sales", fmt.Sprint("till.", writer), []byte(id), hearsay.Dedupe(id))
		}
		return node.Publish(ctx, "sales", []byte(id), hearsay.Dedupe(id))
	}
	for loss := range scale(200, 30) {
		var selling sync.WaitGroup
		node, acknowledged := a.Hearsay(), make(chan struct{}, 64)
		var lost atomic.Bool
		for writer := range writers {
			selling.Go(func() {
				// A receipt that comes as the power fails may not reach the till either.
				for receipt, err := sell(node, writer); err == nil && !lost.Load(); receipt, err = sell(node, writer) {
					sold[writer]++
					if receipt.Duplicate {
						retried.Add(1)
					}
					select {
					case acknowledged <- struct{}{}:
					default:
					}
				}
			})
		}
		for range 1 + loss%16 {
			select {
			case <-acknowledged:
			case <-ctx.Done():
				t.Fatalf("a stopped acknowledging before power loss %d", loss)
			}
		}
		lost.Store(true)
		a.Crash()
		selling.Wait()
		a.Restart()
	}
	total := 0
	for writer := range writers {
		must(sell(a.Hearsay(), writer))
		total += sold[writer] + 1
		if got, want := string(must(a.Hearsay().Get(ctx, "sales", fmt.Sprint("till.", writer))).Data), fmt.Sprint(writer, "/", sold[writer]/2*2); got != want {
			t.Errorf("the value is %s, want %s", got, want)
		}
	}
	sub, seen := must(a.Hearsay().Subscribe(ctx, "sales", hearsay.FromStart())), map[string]bool{}
	for range total {
		seen[string(must(sub.Next(ctx)).Data)] = true
	}
	if t.Logf("%d sales, of which %d were retried after they had been stored", total, retried.Load()); len(seen) != total || sub.More() || retried.Load() == 0 {
		t.Fatalf("%d different events, and more: %v", len(seen), sub.More())
	}
}
