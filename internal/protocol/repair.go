package protocol

import (
	"bytes"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// How long the tree may lag behind a watched neighbour before that one is asked.
// Shorter hides a bad parent sooner, and under load sends more runs twice.
const (
	// idlePatience applies while the topic gets no runs at all.
	idlePatience = 500 * millisecond
	// busyPatience applies while it gets runs, but none of the publisher in question.
	busyPatience = 2 * second
	// dripPatience applies while it gets that publisher's too, but too slowly to reach what was announced.
	dripPatience = 10 * second

	repairCheckEvery = 100 * millisecond
	// A neighbour that takes over does so for a lease, which doubles while the tree stays at fault.
	minLease = 10 * second
	maxLease = 320 * second
	// A takeover that proves needless, or does not help, means that the network is
	// slow and no parent at fault. Each doubles the topic's patience, for a while.
	maxCaution = 4
	cautionFor = 60 * second
)

// watch is what a parent has said it holds, and this node lacks.
type watch struct {
	claims             map[identity.Engine]*claim
	repairUntil, lease int64
	// repairing is the publisher whose events were overdue.
	repairing identity.Engine
	// prodded says that it was feeding, seemed to have stopped, and has yet to ack being asked again.
	prodded bool
}

type claim struct {
	latest messages.Ref
	// target was announced at madeAt, and the log's top has been stuck at top since movedAt.
	target, top     uint64
	madeAt, movedAt int64
}

func (p *parent) onHeads(heads *wire.Heads) {
	t := p.t
	t.heard.noteHeads(heads, p.link.peer)
	if p.refusedBeyond != heads.Refusal {
		p.refusedBeyond = heads.Refusal
		t.replan()
	}
	f := t.child(p.link)
	for _, ref := range heads.Heads {
		if f != nil {
			f.view.raise(ref)
		}
		if c := t.log.Chain(ref.Publisher); c != nil && differs(c, ref) {
			p.takeOver()
		}
		switch c := p.claims[ref.Publisher]; {
		case !t.lacks(t.log, ref):
		case c != nil:
			c.latest = ref
		case len(p.claims) < messages.MaxPublishers:
			if p.claims == nil {
				p.claims = map[identity.Engine]*claim{}
			}
			p.claims[ref.Publisher] = &claim{ref, ref.Seq, t.log.Top(ref.Publisher), t.n.now, t.n.now}
			t.touch()
		}
	}
}

// heedSeen takes a publisher's word that it, too, had heard of events which had
// not reached it. With two witnesses, a repair need not wait as long.
func (t *topic) heedSeen(seen []messages.Ref) {
	for _, ref := range seen {
		for _, p := range t.parents {
			if c := p.claims[ref.Publisher]; c != nil && t.lacks(t.log, ref) {
				c.movedAt = min(c.movedAt, t.n.now-busyPatience/2)
			}
		}
	}
}

// unseen returns a few events that neighbours have announced and the log lacks.
func (t *topic) unseen() (refs []messages.Ref) {
	for _, p := range t.parents {
		if len(p.claims) == 0 || len(p.claims) > 16*messages.MaxSeen {
			continue
		}
		for _, c := range p.claims {
			if c.latest.Publisher != t.n.engine && t.lacks(t.log, c.latest) {
				refs = append(refs, c.latest)
			}
		}
		if len(refs) > 0 {
			break
		}
	}
	sortRefs(refs)
	return refs[:min(len(refs), messages.MaxSeen)]
}

func (t *topic) repair() {
	claimed := false
	for _, p := range t.parents {
		claimed = claimed || len(p.claims) > 0
	}
	if !claimed || !t.when(t.repairAt) {
		return
	}
	n := t.n
	t.repairAt = n.now + repairCheckEvery
	t.when(t.repairAt)
	// The one asked longest ago goes first, so that a neighbour that only claims cannot keep the turn.
	var next *parent
	for _, p := range t.parents {
		if p.overdue() && p.cut == nil && !p.paused && !p.link.stalled && (next == nil || p.fedAt < next.fedAt) {
			next = p
		}
	}
	if next == nil || n.Backlogged() {
		return
	}
	if slices.ContainsFunc(t.parents, func(p *parent) bool { return p.repairUntil > n.now }) {
		t.growCautious()
	}
	next.takeOver()
	for _, p := range t.parents {
		p.restartClaims()
	}
}

func (p *parent) restartClaims() {
	for _, c := range p.claims {
		c.madeAt, c.movedAt = p.t.n.now, p.t.n.now
	}
}

// overdue brings the parent's claims up to date, and reports whether one has gone unmet too long.
func (p *parent) overdue() (overdue bool) {
	t, now := p.t, p.t.n.now
	patience := busyPatience
	if now-t.activeAt >= idlePatience {
		patience = idlePatience
	}
	if now > t.cautiousUntil {
		t.caution = 0
	}
	scale := t.n.commonPatience() / stallAfter << t.caution
	for publisher, c := range p.claims {
		if !t.lacks(t.log, c.latest) {
			delete(p.claims, publisher)
			continue
		}
		if top := t.log.Top(publisher); top > c.top {
			if c.top, c.movedAt = top, now; top >= c.target {
				c.target, c.madeAt = c.latest.Seq, now
			}
		}
		if now-c.movedAt >= scale*patience && now-t.arrivingAt >= scale*busyPatience || now-c.madeAt >= scale*dripPatience {
			if p.mode == wire.Watch && (!overdue || bytes.Compare(publisher[:], p.repairing[:]) < 0) {
				p.repairing = publisher
			}
			overdue = true
		}
	}
	// One that is feeding is asked again only if it has stopped.
	stopped := now-max(p.fedAt, p.link.busyAt) >= (busyPatience+2*p.link.liveness.roundTrip)<<t.caution
	return overdue && (p.mode == wire.Watch || stopped)
}

func (t *topic) growCautious() {
	t.caution, t.cautiousUntil = min(t.caution+1, maxCaution), t.n.now+cautionFor
}

// treeCaughtUp ends the takeovers for a publisher whose runs a parent on the tree is sending after all.
func (t *topic) treeCaughtUp(publisher identity.Engine) {
	for _, p := range t.parents {
		if p.repairUntil > t.n.now && p.repairing == publisher {
			p.repairUntil, p.lease = 0, 0
			t.growCautious()
			t.replan()
		}
	}
}

func (p *parent) takeOver() {
	t, now := p.t, p.t.n.now
	if p.mode != wire.Watch {
		p.prodded = true
		p.retry()
		return
	}
	if now > p.repairUntil+minLease {
		p.lease = 0
	}
	p.lease = min(max(2*p.lease, minLease), maxLease)
	p.repairUntil = now + p.lease
	t.counters.Repairs++
	t.n.cfg.Log.Info("a neighbour is ahead of the parents, and takes over", "topic", t.id, "peer", p.link.peer)
	t.replan()
}
