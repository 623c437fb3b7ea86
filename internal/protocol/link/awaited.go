package link

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
)

const (
	// With fewer links than fewLinks, asking each for an advert costs little, and is quickest.
	fewLinks = 4
	// askNextAfter is how long one neighbour has to send an advert, before the next that offered it is asked.
	askNextAfter = 2 * env.Second
	// maxAwaited is the most that are asked of one neighbour at a time. Further ones are asked of all.
	maxAwaited = 4096
)

// awaited are the adverts that have been asked for. Every neighbour offers a new one at about the same time,
// so a busy node would otherwise be sent it by most of them.
type awaited struct {
	byKey map[wire.AdvertKey]*asking
	order []*asking
}

// asking is one of them, with the neighbours that have offered it and have not been asked.
type asking struct {
	listing wire.Listing
	askedAt int64
	others  []*Link
}

// askOnce takes a neighbour's offer of an advert that the node lacks, and reports whether to ask that neighbour now.
func (t *Table) askOnce(l *Link, listing wire.Listing) bool {
	w := &t.awaited
	a := w.byKey[listing.Key]
	switch {
	case l.Leaf || len(t.All) < fewLinks || a == nil && len(w.order) >= maxAwaited:
		return true
	case a == nil:
		if w.byKey == nil {
			w.byKey = map[wire.AdvertKey]*asking{}
		}
		a = new(asking)
		w.byKey[listing.Key], w.order = a, append(w.order, a)
	case listing.Rank <= a.listing.Rank:
		if len(a.others) < wire.MaxLinks && !slices.Contains(a.others, l) {
			a.others = append(a.others, l)
		}
		return false
	}
	a.listing, a.askedAt = listing, t.env.Now
	return true
}

// askOthers forgets the adverts that have come, and asks another neighbour for each that is late.
func (t *Table) askOthers() {
	w, patience := &t.awaited, askNextAfter*t.Slowness()
	w.order = slices.DeleteFunc(w.order, func(a *asking) bool {
		if t.directory.Lacks(a.listing) && (t.env.Now-a.askedAt < patience || t.askNext(a)) {
			return false
		}
		delete(w.byKey, a.listing.Key)
		return true
	})
	if len(w.order) == 0 {
		*w = awaited{}
	}
}

// askNext reports whether there was a neighbour left to ask.
func (t *Table) askNext(a *asking) bool {
	for len(a.others) > 0 {
		l := a.others[0]
		a.others = a.others[1:]
		if t.byPeer[l.Peer] == l {
			l.Send(&wire.Want{Keys: []wire.AdvertKey{a.listing.Key}})
			a.askedAt = t.env.Now
			return true
		}
	}
	return false
}
