package cli

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/text/units"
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

// unseenBytes of the budget are left for what the Go runtime does not count. That is half of the program's own code, which processes share.
const unseenBytes = 20 << 20

// limitHeap has the collector keep the process within the node's budget until ctx ends, unless GOMEMLIMIT sets a limit already.
// If what the node cannot give up outgrows the budget, the limit follows it, since the collector would otherwise run all the time.
func limitHeap(ctx context.Context, budget memory.Budget, tally *limits.Tally) {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return
	}
	least := max(budget.Bytes()-unseenBytes, budget.Bytes()*3/4)
	debug.SetMemoryLimit(least)
	held := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"}, {Name: "/memory/classes/metadata/other:bytes"},
		{Name: "/memory/classes/metadata/mspan/inuse:bytes"}, {Name: "/memory/classes/other:bytes"},
	}
	for range task.Ticks(ctx, time.Second) {
		metrics.Read(held)
		needed := int64(held[0].Value.Uint64() + held[1].Value.Uint64())
		var overhead int64 // the limit also counts the gaps that a burst leaves between live objects, and the runtime's tables
		for _, class := range held[2:] {
			overhead += int64(class.Value.Uint64())
		}
		if needed <= budget.Bytes() {
			debug.SetMemoryLimit(max(least, needed+needed/16+overhead))
			continue
		}
		debug.SetMemoryLimit(needed + max(needed/2, needed/16+overhead))
		tally.Note(limits.Memory, fmt.Sprintf("the node needs %s for its topics, peers, clients and the work in hand, and its budget is %s; raise --memory",
			units.Size(needed), units.Size(budget.Bytes())))
	}
}
