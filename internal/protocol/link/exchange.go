package link

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/env"
)

const (
	// offerAllEvery is the least time between two offers of everything.
	offerAllEvery = 10 * env.Second
	// sameDigestEvery is how often a digest that has not changed is repeated on a link of version 2. It would be most of an idle link's traffic.
	sameDigestEvery = 600 * env.Second
)

// Exchange reconciles adverts with one neighbour. GossipSub is usually quicker,
// but it drops; so each node also offers its neighbours whatever is new to it.
type Exchange struct {
	// Synced says that this node has all that the neighbour had when the link came up.
	Synced bool

	link            *Link
	toOffer, toSend keyQueue
	// owesLast and owesSynced are the markers that end the first round in each direction.
	owesLast, owesSynced bool
	offeredAllAt         int64
	// digestSent was sent at digestAt.
	digestSent uint64
	digestAt   int64
}

// OfferAll offers every advert that is of use on graph.
func (x *Exchange) OfferAll(graph *directory.Graph) {
	t := x.link.table
	x.offeredAllAt = t.env.Now
	x.Offer(t.directory.Offers(graph, t.env.Now)...)
	x.link.wakeWriter()
}

// Offer tells the neighbour that this node has some adverts.
func (x *Exchange) Offer(keys ...wire.AdvertKey) {
	for _, key := range keys {
		if len(x.toOffer.keys) > 2*directory.MaxAdverts {
			x.link.drop(errNotReading)
			return
		}
		x.toOffer.push(key)
		x.link.wakeWriter()
	}
}

// OnOffer asks for the adverts that this node lacks.
func (x *Exchange) OnOffer(offer *wire.Offer) {
	want := &wire.Want{Sync: offer.Last}
	for _, listing := range offer.Listings {
		if x.link.table.directory.Lacks(listing) {
			want.Keys = append(want.Keys, listing.Key)
		}
	}
	if len(want.Keys) > 0 || want.Sync {
		x.link.Send(want)
	}
}

// OnWant queues the adverts that the neighbour asks for.
func (x *Exchange) OnWant(want *wire.Want) {
	for _, key := range want.Keys {
		if x.link.table.directory.Get(key) != nil && len(x.toSend.keys) < directory.MaxAdverts {
			x.toSend.push(key)
		}
	}
	x.owesSynced = x.owesSynced || want.Sync
	x.link.wakeWriter()
}

// SendDigest has the neighbour compare its adverts with this node's.
func (x *Exchange) SendDigest(sum uint64) {
	now := x.link.table.env.Now
	if x.link.Version < 2 || x.digestSent != sum || now-x.digestAt >= sameDigestEvery {
		x.digestSent, x.digestAt = sum, now
		x.link.Send(&wire.Digest{Sum: sum})
	}
}

// OnOtherDigest is for a digest that differs from this node's.
func (x *Exchange) OnOtherDigest(graph *directory.Graph) {
	x.digestAt = 0 // this node may be the one that lacks something, so the neighbour must compare too
	if x.link.table.env.Now-x.offeredAllAt > offerAllEvery {
		x.OfferAll(graph)
	}
}

func (x *Exchange) fill(out Outbox) {
	adverts := x.link.table.directory
	if len(x.toOffer.keys) > 0 || x.owesLast {
		offer := &wire.Offer{Listings: slices.Grow([]wire.Listing(nil), min(len(x.toOffer.keys), wire.MaxListings))}
		for len(x.toOffer.keys) > 0 && len(offer.Listings) < wire.MaxListings {
			if listing, ok := adverts.Listing(x.toOffer.pop()); ok {
				offer.Listings = append(offer.Listings, listing)
			}
		}
		if len(x.toOffer.keys) == 0 {
			offer.Last, x.owesLast = x.owesLast, false
		}
		out.Add(offer)
	}
	for share := out.Batch(); len(x.toSend.keys) > 0 && share > 0; {
		if advert := adverts.Get(x.toSend.pop()); advert != nil {
			out.Add(advert)
			share -= wire.Weight(advert)
		}
	}
	if x.owesSynced && len(x.toSend.keys) == 0 {
		out.Add(&wire.Ping{Synced: true})
		x.owesSynced = false
	}
}

// keyQueue holds a key at most once, so it is never longer than the directory has been.
type keyQueue struct {
	keys   []wire.AdvertKey
	queued map[wire.AdvertKey]bool
}

func (q *keyQueue) push(key wire.AdvertKey) {
	if q.queued == nil {
		q.queued = map[wire.AdvertKey]bool{}
	}
	if !q.queued[key] {
		q.queued[key], q.keys = true, append(q.keys, key)
	}
}

func (q *keyQueue) pop() wire.AdvertKey {
	key := q.keys[0]
	delete(q.queued, key)
	q.keys = q.keys[1:]
	if len(q.keys) == 0 {
		*q = keyQueue{}
	}
	return key
}
