package mux

import (
	"slices"
	"sync"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// maxPartPeers is how many neighbours that are away have their cut bodies kept.
const maxPartPeers = wire.MaxLinks

// part is the start of a body.
type part struct {
	key  wire.PartKey
	data []byte
}

// partStore keeps the start of each body that a stream's end cut short, until the same
// neighbour returns: one neighbour's bytes must not get another blamed. Losing one
// costs only sending it again.
type partStore struct {
	mu   sync.Mutex
	away []peerParts // longest away first
}

type peerParts struct {
	peer  identity.Node
	parts []*part
	bytes int
}

// put keeps as many of parts as fit, from the first. All neighbours together have limit bytes, and one has a quarter or the largest run.
func (p *partStore) put(peer identity.Node, parts []*part, limit int) {
	kept := peerParts{peer: peer}
	for _, part := range parts {
		if len(kept.parts) < wire.MaxParts && kept.bytes+cap(part.data) <= max(limit/4, maxCommitted) {
			kept.parts, kept.bytes = append(kept.parts, part), kept.bytes+cap(part.data)
		}
	}
	if len(kept.parts) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.away = append(p.away, kept)
	total := 0
	for _, other := range p.away {
		total += other.bytes
	}
	for total > limit || len(p.away) > maxPartPeers {
		total -= p.away[0].bytes
		p.away = slices.Delete(p.away, 0, 1)
	}
}

func (p *partStore) take(peer identity.Node) []*part {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, kept := range p.away {
		if kept.peer == peer {
			p.away = slices.Delete(p.away, i, i+1)
			return kept.parts
		}
	}
	return nil
}
