package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/text/units"
)

// askWaitsEvery is how often a reader that gets nothing asks its node why. A shorter wait is not worth a line.
const askWaitsEvery = 2 * time.Second

// describeAwaited says what is awaited, from whom and since when.
func describeAwaited(a engine.Awaited, now time.Time) string {
	text := fmt.Sprintf("%s, seq %d-%d of %s, since %s", units.Count(a.Count(), "event"), a.First, a.Last, a.Name, timeAndAge(a.Since))
	switch {
	case a.Supplier != (identity.Node{}):
		return fmt.Sprintf("%s; %s is sending them", text, a.SupplierName)
	case a.Until.IsZero():
		return text + "; no node within reach supplies them, and no timer runs"
	}
	return fmt.Sprintf("%s; no node within reach supplies them, and they become a gap in %v unless one does", text, max(a.Until.Sub(now), 0).Round(time.Second))
}

// longestUnsupplied returns the longest wait for events that no node is sending, unless it has only just begun.
func longestUnsupplied(list []engine.Awaited) (engine.Awaited, bool) {
	i := slices.IndexFunc(list, func(a engine.Awaited) bool { return a.Supplier == (identity.Node{}) })
	if i < 0 || time.Since(list[i].Since) < askWaitsEvery/2 {
		return engine.Awaited{}, false
	}
	return list[i], true
}

// reportWaits says on standard error, once for each wait, what holds the reader up, until stop is called.
func (p *printer) reportWaits(ctx context.Context) (stop func()) {
	return task.Start(ctx, func(ctx context.Context) {
		var told engine.Awaited
		for task.Sleep(ctx, askWaitsEvery) {
			stats, _ := p.sub.Stats(ctx) // the stream reports a node that has gone
			a, ok := longestUnsupplied(stats.Awaited)
			if ok && (a.First != told.First || a.Publisher != told.Publisher || a.Until.IsZero() != told.Until.IsZero()) {
				p.warnf("waiting for %s", describeAwaited(a, time.Now()))
				told = a
			}
		}
	})
}
