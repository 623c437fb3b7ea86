package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

// exchange reconciles adverts with one neighbour. GossipSub is usually quicker,
// but it drops; so each node also offers its neighbours whatever is new to it.
type exchange struct {
	toOffer, toSend keyQueue
	// owesLast and owesSynced are the markers that end the first round in each direction.
	owesLast, owesSynced bool
	// synced says that this node has all that the neighbour had when the link came up.
	synced     bool
	offeredAll int64
	// digestSent was sent at digestAt.
	digestSent uint64
	digestAt   int64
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
	if q.keys = q.keys[1:]; len(q.keys) == 0 {
		*q = keyQueue{}
	}
	return key
}

func (l *link) startExchange() {
	l.owesLast = true
	l.offerAll()
}

func (l *link) offerAll() {
	l.offeredAll = l.n.now
	for _, key := range l.n.directory.Offers(l.n.graph, l.n.now) {
		l.offer(key)
	}
	l.wakeWriter()
}

func (l *link) offer(key wire.AdvertKey) {
	if len(l.toOffer.keys) > 2*directory.MaxAdverts {
		l.drop(errNotReading)
		return
	}
	l.toOffer.push(key)
	l.wakeWriter()
}

func (l *link) onExchange(frame wire.Frame) {
	n := l.n
	switch f := frame.(type) {
	case *wire.Offer:
		want := &wire.Want{Sync: f.Last}
		for _, listing := range f.Listings {
			if n.directory.Lacks(listing) {
				want.Keys = append(want.Keys, listing.Key)
			}
		}
		if len(want.Keys) > 0 || want.Sync {
			l.send(want)
		}
	case *wire.Want:
		for _, key := range f.Keys {
			if n.directory.Get(key) != nil && len(l.toSend.keys) < directory.MaxAdverts {
				l.toSend.push(key)
			}
		}
		l.owesSynced = l.owesSynced || f.Sync
		l.wakeWriter()
	case *wire.Digest:
		if f.Sum == n.digest {
			break
		}
		l.digestAt = 0 // this node may be the one that lacks something, so the neighbour must compare too
		if n.now-l.offeredAll > sweepEvery {
			l.offerAll()
		}
	case *wire.Ping:
		if f.Synced && !l.synced {
			l.synced = true
			n.replanAll()
		}
	case wire.Advert:
		n.Learn(l.peer, f)
	}
}

func (l *link) fillAdverts(out Outbox) {
	if len(l.toOffer.keys) > 0 || l.owesLast {
		offer := &wire.Offer{Listings: slices.Grow([]wire.Listing(nil), min(len(l.toOffer.keys), wire.MaxListings))}
		for len(l.toOffer.keys) > 0 && len(offer.Listings) < wire.MaxListings {
			if listing, ok := l.n.directory.Listing(l.toOffer.pop()); ok {
				offer.Listings = append(offer.Listings, listing)
			}
		}
		if len(l.toOffer.keys) == 0 {
			offer.Last, l.owesLast = l.owesLast, false
		}
		out.Add(offer)
	}
	for share := out.Batch(); len(l.toSend.keys) > 0 && share > 0; {
		if advert := l.n.directory.Get(l.toSend.pop()); advert != nil {
			out.Add(advert)
			share -= wire.Weight(advert)
		}
	}
	if l.owesSynced && len(l.toSend.keys) == 0 {
		out.Add(&wire.Ping{Synced: true})
		l.owesSynced = false
	}
}

// sendDigest has the neighbour compare its adverts with this node's. On a link of
// version 2 the same digest is seldom repeated, since it would be most of an idle link's traffic.
func (l *link) sendDigest() {
	if n := l.n; l.version < 2 || l.digestSent != n.digest || n.now-l.digestAt >= sameDigestEvery {
		l.digestSent, l.digestAt = n.digest, n.now
		l.send(&wire.Digest{Sum: n.digest})
	}
}
