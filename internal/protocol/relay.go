package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// A relay has no readers of its own, so it takes a backlog when a child lacks it,
// and no faster than the child does. The backlog then crosses each link once.

// maxPreviews is how many runs from one link are passed on while they arrive.
const maxPreviews = 8

// previewing is the run that is on its way over a slow link.
type previewing struct {
	arriving     *wire.Arriving
	arrivingFrom *parent
	arrivingAt   int64
}

// childrenNeedSince returns the time before which a relay's children, other than the
// one on parent, need nothing that it could bring them. The one that needs least
// decides, so that none waits behind another's backlog; the others can fetch it.
func (t *topic) childrenNeedSince(parent *link) int64 {
	var since int64
	for _, f := range t.children {
		switch {
		case f.mode != wire.Feed || f.link == parent:
		case f.isAhead():
			return t.n.now
		default:
			since = max(since, f.since, 1)
		}
	}
	if since == 0 {
		return t.n.now
	}
	return since - 1
}

// isAhead reports whether the child has others' events that the log lacks.
// A relay that copied a backlog for such a child would mostly copy what it has.
func (f *feed) isAhead() bool {
	for publisher, c := range f.view.chain {
		if publisher != f.link.engine && c.seq > f.t.log.Top(publisher) {
			return true
		}
	}
	return false
}

// paceRelay pauses each parent whose runs would push out of the log what no child has been
// sent. That starts at half of what the log keeps, and ends at a quarter.
func (t *topic) paceRelay() {
	limit := max(t.retention().Bytes/2, t.n.cfg.SkipBytes)
	mayPause := t.log.Bytes > limit/2 && !t.follows()
	for _, p := range t.parents {
		pause := false
		if mayPause {
			lead := t.leadOverChildren(p.link)
			pause = lead > limit || p.paused && lead > limit/2
		}
		if pause != p.paused {
			p.paused = pause
			p.restartClaims()
			t.replan()
		}
		t.heldUp = t.heldUp || pause
	}
}

// leadOverChildren returns the bytes that the quickest child, other than the one on parent, has yet to be sent.
func (t *topic) leadOverChildren(parent *link) int64 {
	pos := uint64(0)
	for _, f := range t.children {
		if f.link != parent && !f.link.stalled && (f.flowing() || f.resting) {
			pos = max(pos, f.pos, t.log.First)
		}
	}
	if pos == 0 || pos >= t.log.End {
		return 0
	}
	entries, err := t.log.Entries(pos)
	if err != nil {
		return 0
	}
	return t.log.Offset - entries[0].Offset
}

// onArriving takes the start of a run that is coming slowly, and has the children sent it
// meanwhile. Otherwise each slow hop would wait for the whole run, and the nodes further down
// would take the silence for a fault. They are sent one parent's at a time.
func (p *parent) onArriving(a *wire.Arriving) {
	t, now := p.t, p.t.n.now
	if other := t.arrivingFrom; (other == nil || other == p || now-other.fedAt >= busyPatience) && a.Size <= messages.MaxRunBytes && p.mayPreview() {
		t.arriving, t.arrivingFrom = a, p
		for _, f := range t.children {
			if f.link != p.link && f.link.version >= 2 && f.flowing() {
				f.preview = true
				f.prompt()
			}
		}
	}
	p.fedAt, p.prodded, t.arrivingAt = now, false, now
}

// mayPreview reports whether the parent has one of its link's places for a preview. It takes any that has fallen idle.
func (p *parent) mayPreview() bool {
	places := &p.link.previewing
	i := slices.Index(places[:], p)
	if i < 0 {
		i = slices.IndexFunc(places[:], func(other *parent) bool {
			return other == nil || other.t.arrivingFrom != other || p.t.n.now-other.fedAt >= dripPatience
		})
	}
	if i >= 0 && places[i] != p {
		if places[i] != nil {
			places[i].endArriving()
		}
		places[i] = p
	}
	return i >= 0
}

// endArriving follows whatever ends the run that the parent was sending.
func (p *parent) endArriving() {
	if t := p.t; t.arrivingFrom == p {
		t.arriving, t.arrivingFrom = nil, nil
	}
}
