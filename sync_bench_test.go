package hearsay_test

import (
	"fmt"
	"testing"

	"github.com/hearsay/hearsay"
)

// BenchmarkSynchronous has one caller wait for each event on a durable node with no peers.
func BenchmarkSynchronous(b *testing.B) {
	data := make([]byte, 256)
	for _, verb := range []string{"publish", "put"} {
		b.Run(verb, func(b *testing.B) {
			node, err := hearsay.Open(b.Context(), hearsay.Dir(b.TempDir()))
			if err != nil {
				b.Fatal(err)
			}
			defer node.Close()
			for i := 0; b.Loop(); i++ {
				if verb == "put" {
					_, err = node.Put(b.Context(), "t", fmt.Sprintf("device.%08d", i*7919%100_000), data)
				} else {
					_, err = node.Publish(b.Context(), "t", data)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
