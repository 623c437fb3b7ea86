package hearsay_test

import (
	"fmt"
	"sync"
	"testing"
)

// BenchmarkFlood reports the time per event that reaches every subscriber.
func BenchmarkFlood(b *testing.B) {
	for _, peers := range []int{0, 1, 3} {
		b.Run(fmt.Sprint(peers, " peers"), func(b *testing.B) {
			from := open(b)
			subs := []reader{from.subscribe("flood")}
			for range peers {
				subs = append(subs, from.peer().subscribe("flood"))
			}
			from.publish("flood", "ready")
			var reading sync.WaitGroup
			for _, sub := range subs {
				sub.expect("ready")
				reading.Go(func() {
					for range b.N {
						if _, err := sub.Next(b.Context()); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			publisher, err := from.NewPublisher("flood")
			check(b, err)
			payload := make([]byte, 256)
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				if err := publisher.Publish(b.Context(), payload); err != nil {
					b.Fatal(err)
				}
			}
			reading.Wait()
			b.ReportMetric(float64(b.N*len(subs))/b.Elapsed().Seconds(), "deliveries/s")
		})
	}
}

// BenchmarkLatency reports the time from a publish to its delivery on a neighbour.
func BenchmarkLatency(b *testing.B) {
	from := open(b)
	sub := from.peer().subscribe("ping")
	from.publish("ping", "ready")
	sub.expect("ready")
	for payload := make([]byte, 256); b.Loop(); {
		_, err := from.Publish(b.Context(), "ping", payload)
		check(b, err)
		_, err = sub.Next(b.Context())
		check(b, err)
	}
}
