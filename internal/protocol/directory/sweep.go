package directory

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// An advert is live while it describes something reachable. One that is not is
// withheld from new neighbours, and later lapses; by then nobody sends it back.
const (
	// youth is how long a new advert counts as live anyway, while the rest of the map arrives.
	youth      = int64(2 * time.Second)
	lapseAfter = int64(10 * time.Minute)
	// A node's lists are kept longer, so that they need not be sent again after an outage.
	listsLapseAfter = int64(24 * time.Hour)
)

// Scene is what decides whether an advert is live.
type Scene struct {
	Graph *Graph
	// Carried, unless nil, reports whether this node or a leaf of its has a topic, which no advert may say.
	Carried func(identity.Topic) bool
}

func (d *Directory) isLive(scene Scene, advert wire.Advert) bool {
	switch a := advert.(type) {
	case *wire.NodeAdvert:
		return scene.Graph.Reaches(a.Node)
	case *wire.TopicList:
		return scene.Graph.Reaches(a.Node)
	case *messages.EngineAdvert:
		return scene.Graph.Reaches(a.Node)
	case *messages.TopicAdvert:
		if scene.Carried != nil && scene.Carried(a.Topic) {
			return true
		}
		for use := range d.uses.of(wire.KeyOf(a.Topic), a.Name) {
			if scene.Graph.Reaches(use.Node.Value()) {
				return true
			}
		}
	}
	return false
}

// Digests sum the live adverts: All of them, and those that a node of version 1 knows the kind of.
type Digests struct{ All, Version1 uint64 }

// Term returns what a listing adds to a digest, or to a bucket.
func Term(l wire.Listing) uint64 {
	return (binary.BigEndian.Uint64(l.Key[:]) ^ l.Rank) * (binary.BigEndian.Uint64(l.Key[8:]) | 1)
}

// deletion reports whether r ends a topic. That must reach a holder however late it returns.
func (r *record) deletion() bool {
	a, ok := r.advert.(*messages.TopicAdvert)
	return ok && a.State == messages.AdvertDeleted
}

// Sweep drops the adverts that have not been live for long or, when room is
// short, for a moment. It returns the digest of the live ones, and those of them that were withheld.
func (d *Directory) Sweep(scene Scene, now int64, roomShort bool) (digests Digests, revived []wire.AdvertKey) {
	d.order = slices.DeleteFunc(d.order, func(r *record) bool {
		_, isList := r.advert.(*wire.TopicList)
		switch dead := now - r.liveAt; {
		case r.advert == nil:
		case d.isLive(scene, r.advert) || r.deletion() && !roomShort:
			if r.withheld {
				revived = append(revived, r.Key)
			}
			r.liveAt, r.withheld, digests.All = now-youth, false, digests.All+Term(r.Listing)
			if !isList {
				digests.Version1 += Term(r.Listing)
			}
		case r.pinned:
		case roomShort && dead > youth, !isList && dead > lapseAfter, dead > listsLapseAfter:
			d.remove(r)
		}
		return r.advert == nil
	})
	return digests, revived
}

// Listings returns those of all adverts, live or not.
func (d *Directory) Listings() []wire.Listing {
	listings := make([]wire.Listing, 0, len(d.byKey))
	for _, r := range d.order {
		if r.advert != nil {
			listings = append(listings, r.Listing)
		}
	}
	return listings
}

// Offers returns the keys of those among some adverts that are worth offering to a neighbour, node adverts first.
func (d *Directory) Offers(among []wire.Listing, scene Scene, now int64) []wire.AdvertKey {
	var nodes, others []wire.AdvertKey
	for _, listing := range among {
		r := d.byKey[listing.Key]
		if r == nil {
			continue
		}
		switch _, isNode := r.advert.(*wire.NodeAdvert); {
		case !r.deletion() && !r.pinned && now-r.liveAt >= youth && !d.isLive(scene, r.advert):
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
