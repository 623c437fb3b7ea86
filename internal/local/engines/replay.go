package engines

import (
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay/identity"
)

const (
	// replayWindow is how many later messages may overtake one, as when a route changes.
	replayWindow = 256
	// replaySources is how many nodes are remembered.
	replaySources = 4096
)

// replayGuard tells a P2PMessage that is new from one that has come before.
type replayGuard struct {
	mu      sync.Mutex
	sources map[identity.Node]*window
	// forgotten is where a new window starts, so that forgetting a node revives
	// none of its messages. Honest nodes take Seq from their clocks.
	forgotten uint64
}

// window holds a node's latest Seqs in order. Those up to floor count as seen.
type window struct {
	floor uint64
	seen  []uint64
	used  time.Time
}

// record notes seq, and reports whether it is the first time.
func (g *replayGuard) record(src identity.Node, seq uint64, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.sources[src]
	if w == nil {
		if seq <= g.forgotten {
			return false
		}
		w = &window{floor: g.forgotten}
		g.makeRoom()
		g.sources[src] = w
	}
	i, seen := slices.BinarySearch(w.seen, seq)
	if seen || seq <= w.floor {
		return false
	}
	w.seen, w.used = slices.Insert(w.seen, i, seq), now
	if len(w.seen) > replayWindow {
		w.floor, w.seen = w.seen[0], w.seen[1:]
	}
	return true
}

func (g *replayGuard) makeRoom() {
	if g.sources == nil {
		g.sources = map[identity.Node]*window{}
	}
	if len(g.sources) < replaySources {
		return
	}
	var node identity.Node
	var oldest *window
	for n, w := range g.sources {
		if oldest == nil || w.used.Before(oldest.used) {
			node, oldest = n, w
		}
	}
	// Our own clock caps it, or one node with a huge Seq would shut out all newcomers.
	g.forgotten = max(g.forgotten, min(oldest.seen[len(oldest.seen)-1], uint64(oldest.used.UnixNano())))
	delete(g.sources, node)
}
