package protocol

import (
	"time"

	"github.com/hearsay/hearsay/engine"
)

// Reconfigure replaces two fields of Config, whose zero values go back to the defaults.
// The next Flush trims each log to the new limits, and a wait under way keeps its start.
func (n *Node) Reconfigure(retention engine.Retention, gapAfter time.Duration) {
	n.cfg.Retention, n.cfg.GapAfter = retention, gapAfter
	n.cfg.setDefaults()
	for _, t := range n.topics {
		t.ageAt = 0 // it was worked out from the old age
		t.touch()
	}
}
