// Under the race detector a sync.Pool drops what it is given at random, so allocations say nothing there.
//go:build !race

package mux_test

import (
	"runtime"
	"testing"

	"github.com/hearsay/hearsay/internal/format/wire"
)

// Busy processors make a fast link seem slow, so slicing must not add much to their work.
func TestASlicedRunIsCopiedOnlyOnce(t *testing.T) {
	p, run := newPair(t, slow), runOf(t, noise(1_000_000))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p.a.writer.Add(&wire.Entry{Run: run})
	p.finish(run)
	runtime.ReadMemStats(&after)
	if times := float64(after.TotalAlloc-before.TotalAlloc) / float64(len(run.Bytes())); times > 5 {
		t.Fatalf("sending and reading it allocated %.1f times its size", times)
	}
}
