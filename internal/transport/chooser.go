package transport

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	wantNeighbours = 8
	// wantDialled of them are of our own choosing, so that those who dial us cannot surround us.
	wantDialled = 3
	// wantPreferred may come on top of wantNeighbours.
	wantPreferred = 8
	// Up to maxLost neighbours that were lost are dialled even once replaced, for redialLostFor.
	// Without that, the two sides of a partition would each fill up and never rejoin.
	maxLost       = 8
	redialLostFor = 24 * time.Hour
	maxDials      = 16
	// maxPending dials hold a place at once. More would mostly cross those of
	// other nodes that have lost the same neighbour.
	maxPending = 2
	// A dial holds a place only this long, so that dead addresses do not hold up live ones.
	dialPatience   = time.Second
	maxLeadBackoff = 30 * time.Second
	removedPause   = 10 * time.Minute
)

// lead is a node that we could dial.
type lead struct {
	addrs     []ma.Multiaddr
	preferred bool
}

// peerState is what a peer is to us now. The zero value is a stranger that we may dial.
type peerState struct {
	neighbour bool // it is a neighbour, and answers
	dialled   bool // we made the connection
	offLimits bool // connected, or dialled by other means
}

type attempt struct {
	lead     lead // its addresses as last known
	backoff  backoff
	began    time.Time
	due      time.Time
	dialling bool
	failed   bool
	linked   bool
	lost     time.Time
}

// chooser decides whom to dial. It does no I/O and is not safe for concurrent use.
type chooser struct {
	random   *rand.Rand
	attempts map[peer.ID]*attempt // one for each lead, dial and lost neighbour
}

// choose returns the leads to dial now. Each dial's end is reported to dialled.
func (c *chooser) choose(now time.Time, leads map[peer.ID]lead, peers map[peer.ID]peerState) map[peer.ID]lead {
	c.observe(now, leads, peers)

	var have neighbourCount
	for id, p := range peers {
		if p.neighbour {
			have.add(p.dialled, leads[id].preferred)
		}
	}
	dials, pending := 0, 0
	var ready []peer.ID
	for _, id := range slices.Sorted(maps.Keys(c.attempts)) {
		a := c.attempts[id]
		if a.dialling {
			dials++
		}
		switch {
		case a.linked:
		case !a.failed && now.Sub(a.began) < dialPatience:
			if a.lost.IsZero() {
				pending++
				have.add(true, a.lead.preferred)
			}
		case !a.dialling && !peers[id].offLimits && !now.Before(a.due) && len(a.lead.addrs) > 0:
			ready = append(ready, id)
		}
	}
	c.random.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })

	chosen := map[peer.ID]lead{}
	for _, id := range ready {
		a := c.attempts[id]
		lost := !a.lost.IsZero()
		if dials+len(chosen) >= maxDials || !lost && (pending >= maxPending || !have.wants(a.lead.preferred)) {
			continue
		}
		if !lost { // a lost neighbour is probably still down, and must not delay its replacement
			pending++
			have.add(true, a.lead.preferred)
		}
		a.began, a.dialling, a.failed = now, true, false
		chosen[id] = a.lead
	}
	return chosen
}

// observe brings attempts up to date.
func (c *chooser) observe(now time.Time, leads map[peer.ID]lead, peers map[peer.ID]peerState) {
	for id, l := range leads {
		c.attempt(id).lead = l
	}
	var lost []*attempt
	for id, a := range c.attempts {
		linked := peers[id].neighbour
		switch {
		case linked:
			a.lost = time.Time{}
			if now.Sub(a.began) > maxBackoff {
				a.backoff.reset()
			}
		case a.linked && a.due.Sub(now) <= maxLeadBackoff: // it has just gone, and the user did not remove it
			a.lost, a.failed = now, true
		case now.Sub(a.lost) > redialLostFor:
			a.lost = time.Time{}
		}
		a.linked = linked
		if _, known := leads[id]; !a.lost.IsZero() {
			lost = append(lost, a)
		} else if !known && !a.dialling && !linked {
			delete(c.attempts, id)
		}
	}
	slices.SortFunc(lost, func(a, b *attempt) int { return cmp.Compare(b.lost.UnixNano(), a.lost.UnixNano()) })
	for _, a := range lost[min(len(lost), maxLost):] {
		a.lost, a.lead.addrs = time.Time{}, nil // do not dial it until leads names it again
	}
}

func (c *chooser) attempt(id peer.ID) *attempt {
	if c.attempts[id] == nil {
		c.attempts[id] = &attempt{backoff: backoff{limit: maxLeadBackoff}}
	}
	return c.attempts[id]
}

func (c *chooser) dialled(now time.Time, id peer.ID, failed bool) {
	a := c.attempt(id)
	a.dialling, a.failed = false, failed
	if due := now.Add(a.backoff.next()); due.After(a.due) {
		a.due = due
	}
}

// removed keeps us from undoing the user's removal of a peer at once.
func (c *chooser) removed(now time.Time, id peer.ID) {
	a := c.attempt(id)
	a.due, a.lost = now.Add(removedPause), time.Time{}
}

// neighbourCount counts neighbours, and dials that may soon give one.
type neighbourCount struct{ all, dialled, preferred int }

func (t *neighbourCount) add(dialled, preferred bool) {
	t.all++
	if dialled {
		t.dialled++
	}
	if preferred {
		t.preferred++
	}
}

func (t *neighbourCount) wants(preferred bool) bool {
	return t.all < wantNeighbours || t.dialled < wantDialled || preferred && t.preferred < wantPreferred
}
