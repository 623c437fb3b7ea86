package bridge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is synctest's, so the sleeps take no time and the times are exact.
func TestStandbyCarriesOnlyWhatOthersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rank atomic.Int32
		rank.Store(1)
		l, began := newLane(func() int { return int(rank.Load()) }, new(atomic.Bool)), time.Now()
		ctx, stop := context.WithCancel(t.Context())
		var carried []string
		var running sync.WaitGroup
		running.Go(func() {
			l.run(ctx, func(_ context.Context, data []byte) {
				carried = append(carried, fmt.Sprint(string(data), " ", time.Since(began).Truncate(time.Second)))
			})
		})
		at := func(second int) { time.Sleep(time.Until(began.Add(time.Duration(second) * time.Second))) }
		push := func(data string) { l.push(ctx, []byte(data)) }
		other := func(data string) { l.carriedByAnother([]byte(data)) }

		push("alone")
		at(10)
		other("early")
		push("early")
		push("late")
		at(15)
		other("late")
		at(20)
		push("twice")
		push("twice")
		other("twice")
		other("stale")
		at(60)
		push("stale")
		at(80)
		push("alone again")
		at(90)
		other("x")
		push("x")
		push("orphan")
		at(92)
		rank.Store(0)
		at(100)
		stop()
		running.Wait()
		if want := []string{"alone 1s", "twice 29s", "stale 1m9s", "alone again 1m21s", "orphan 1m32s"}; !slices.Equal(carried, want) {
			t.Errorf("carried %q, want %q", carried, want)
		}
	})
}
