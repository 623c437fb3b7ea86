package directory

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// An advert is live while it describes something reachable. One that is not is
// withheld from new neighbours, and later lapses; by then nobody sends it back.
const (
	// youth is how long a new advert counts as live anyway, while the rest of the map arrives.
	youth      = int64(2 * time.Second)
	lapseAfter = int64(10 * time.Minute)
)

// liveness returns the test of whether an advert describes something in graph.
func liveness(graph *Graph) func(wire.Advert) bool {
	carried := map[wire.TopicKey]bool{}
	for _, node := range graph.nodes {
		for _, key := range slices.Concat(node.Follows, node.Holds) {
			carried[key] = true
		}
	}
	return func(advert wire.Advert) bool {
		switch a := advert.(type) {
		case *wire.NodeAdvert:
			return graph.Reaches(a.Node)
		case *messages.EngineAdvert:
			return graph.Reaches(a.Node)
		case *messages.TopicAdvert:
			return carried[wire.KeyOf(a.Topic)]
		}
		return false
	}
}

// deletion reports whether r ends a topic. That must reach a holder however late it returns.
func (r *record) deletion() bool {
	a, ok := r.advert.(*messages.TopicAdvert)
	return ok && a.State == messages.AdvertDeleted
}

// Sweep drops the adverts that have not been live for long or, when room is
// short, for a moment. It returns the digest of the live ones, and those of them that were withheld.
func (d *Directory) Sweep(graph *Graph, now int64, roomShort bool) (digest uint64, revived []wire.AdvertKey) {
	live, patience := liveness(graph), lapseAfter
	if roomShort {
		patience = youth
	}
	d.order = slices.DeleteFunc(d.order, func(r *record) bool {
		switch {
		case r.advert == nil:
		case live(r.advert) || r.deletion() && !roomShort:
			if r.withheld {
				revived = append(revived, r.Key)
			}
			r.liveAt, r.withheld = now-youth, false
			digest += (binary.BigEndian.Uint64(r.Key[:]) ^ r.Rank) * (binary.BigEndian.Uint64(r.Key[8:]) | 1)
		case !r.pinned && now-r.liveAt > patience:
			d.remove(r)
		}
		return r.advert == nil
	})
	return digest, revived
}

// Offers returns the keys of all that is worth offering to a neighbour, node adverts first.
func (d *Directory) Offers(graph *Graph, now int64) []wire.AdvertKey {
	live := liveness(graph)
	var nodes, others []wire.AdvertKey
	for _, r := range d.order {
		_, isNode := r.advert.(*wire.NodeAdvert)
		switch {
		case r.advert == nil:
		case !live(r.advert) && !r.deletion() && !r.pinned && now-r.liveAt >= youth:
			r.withheld = true
		case isNode:
			nodes = append(nodes, r.Key)
		default:
			others = append(others, r.Key)
		}
	}
	return append(nodes, others...)
}

// Revive returns the withheld adverts of nodes that graph reaches. What else has come back with them, Sweep finds.
func (d *Directory) Revive(graph *Graph) (revived []wire.AdvertKey) {
	for _, a := range graph.nodes {
		if r := d.nodes[a.Node]; r != nil && r.withheld {
			r.withheld, revived = false, append(revived, r.Key)
		}
	}
	return revived
}
