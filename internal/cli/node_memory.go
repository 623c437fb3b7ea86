package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	// A node is idle if it allocates less than idleBytes in idleFor.
	idleFor   = 4 * time.Second
	idleBytes = 1 << 20
	// releaseAfter is how much it must have allocated since the last release for another to be worth a collection.
	releaseAfter = 16 << 20
)

// releaseWhenIdle gives the memory of a burst back to the system once it is over, until ctx ends.
// The collector runs when memory is allocated, so left alone an idle node would keep it for minutes.
func releaseWhenIdle(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var released, before uint64
	for range task.Ticks(ctx, idleFor) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-before < idleBytes && now-released > releaseAfter {
			debug.FreeOSMemory()
			released = now
		}
		before = now
	}
}
