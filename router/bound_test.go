package router_test

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/hearsay/hearsay/router"
)

// A bounded inbox must agree with a plain list, whatever the sizes of payloads
// and runs, and tell of each drop in its place.
func TestBoundedInboxAgreesWithAList(t *testing.T) {
	for seed := range uint64(20) {
		random, n := rand.New(rand.NewPCG(seed, 0)), start(t)
		options := router.SubscribeOptions{
			Overflow:  []router.Overflow{router.DropOldest, router.RejectNew}[seed%2],
			MaxEvents: 1 + random.IntN(8), MaxBytes: random.IntN(2) * (10 + random.IntN(30)),
		}
		sub, err := n.Subscribe(within(t), []string{"a"}, options)
		check(t, err)
		publisher, err := n.NewPublisher("a", router.PublishOptions{})
		check(t, err)

		type event struct{ seq, weight uint64 }
		var list []event
		var want router.Counts
		over := func(events []event) bool {
			var size uint64
			for _, e := range events {
				size += e.weight
			}
			return len(events) > options.MaxEvents || options.MaxBytes > 0 && size > uint64(options.MaxBytes)
		}
		next := uint64(1)
		for range 30 {
			for range random.IntN(12) {
				size := random.IntN(16)
				check(t, publisher.Publish(within(t), make([]byte, size)))
				want.Delivered++
				list = append(list, event{want.Delivered, uint64(max(size, 1))})
				if options.Overflow == router.RejectNew && over(list) || over(list[len(list)-1:]) {
					list, want.Dropped = list[:len(list)-1], want.Dropped+1
				}
				for over(list) {
					list, want.Dropped = list[1:], want.Dropped+1
				}
			}
			check(t, publisher.Flush(within(t)))
			want.Queued = uint64(len(list))
			equal(t, "counts", sub.Stats().Counts, want)
			for reads := random.IntN(len(list) + 1); reads > 0; {
				got, err := sub.Next(within(t))
				if gap, ok := errors.AsType[*router.GapError](err); ok {
					equal(t, "the gap", []uint64{gap.First, gap.Last}, []uint64{next, next + gap.Count - 1})
					next += gap.Count
					continue
				}
				check(t, err)
				equal(t, "seq", []uint64{got.Seq, next}, []uint64{list[0].seq, list[0].seq})
				list, next, reads, want.Read = list[1:], next+1, reads-1, want.Read+1
			}
		}
	}
}
