package directory

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/wire"
	"github.com/hearsay/hearsay/messages"
)

const (
	// quietAfter is how long an advert of nothing reachable is still offered to
	// new neighbours. It covers the time that the rest of the map takes to arrive.
	quietAfter = int64(20 * time.Second)
	// lapseAfter is how long it is kept. Since it is no longer offered by then, nobody sends it back.
	lapseAfter = int64(10 * time.Minute)
)

// Sweep drops the adverts that have long described nothing in graph or, when
// room is short, all that do not. It returns the digest of the live ones, and
// those that had gone quiet and are live again.
func (d *Directory) Sweep(graph *Graph, now int64, roomShort bool) (digest uint64, revived []wire.Listing) {
	carried := map[messages.TopicKey]bool{}
	for _, node := range graph.nodes {
		for _, key := range slices.Concat(node.Follows, node.Holds) {
			carried[key] = true
		}
	}
	d.order = slices.DeleteFunc(d.order, func(r *record) bool {
		var live, final bool
		switch a := r.advert.(type) {
		case nil:
			return true
		case *messages.NodeAdvert:
			live = graph.Reaches(a.Node)
		case *messages.EngineAdvert:
			live = graph.Reaches(a.Node)
		case *messages.TopicAdvert:
			live, final = carried[messages.KeyOf(a.Topic)], a.State == messages.Deleted
		}
		switch {
		case live || final && !roomShort:
			if r.quiet(now) {
				revived = append(revived, r.Listing)
			}
			r.idleSince = 0
			digest += (binary.BigEndian.Uint64(r.Key[:]) ^ r.Rank) * (binary.BigEndian.Uint64(r.Key[8:]) | 1)
		case r.idleSince == 0:
			r.idleSince = now
		case !r.pinned && (roomShort || now-r.idleSince > lapseAfter):
			d.remove(r)
		}
		return r.advert == nil
	})
	return digest, revived
}

func (r *record) quiet(now int64) bool { return r.idleSince != 0 && now-r.idleSince > quietAfter }

// Listings returns all that is worth offering, node adverts first.
func (d *Directory) Listings(now int64) []wire.Listing {
	var nodes, others []wire.Listing
	for _, r := range d.order {
		if r.advert == nil || r.quiet(now) && !r.pinned {
			continue
		}
		if _, ok := r.advert.(*messages.NodeAdvert); ok {
			nodes = append(nodes, r.Listing)
		} else {
			others = append(others, r.Listing)
		}
	}
	return append(nodes, others...)
}

// AnyQuiet reports whether graph reaches a node whose advert has gone quiet, which calls for a Sweep.
func (d *Directory) AnyQuiet(graph *Graph, now int64) bool {
	return slices.ContainsFunc(graph.nodes, func(a *messages.NodeAdvert) bool {
		r := d.nodes[a.Node]
		return r != nil && r.idleSince != 0 && r.quiet(now+quietAfter/2)
	})
}
