// Package repair checks a topic's tree from outside. Every parent says which heads it holds, also
// those off the tree, which send nothing else. When the log stays behind such a claim, that parent takes over.
package repair

import (
	"bytes"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// How long the tree may lag behind a watched neighbour before that one is asked.
// Shorter hides a bad parent sooner, and under load sends more runs twice.
const (
	// idlePatience applies while the topic gets no runs at all.
	idlePatience = 500 * env.Millisecond
	// BusyPatience applies while it gets runs, but none of the publisher in question.
	BusyPatience = 2 * env.Second
	// DripPatience applies while it gets that publisher's too, but too slowly to reach what was announced.
	DripPatience = 10 * env.Second

	checkEvery = 100 * env.Millisecond
	// A neighbour that takes over does so for a lease, which doubles while the tree stays at fault.
	minLease = 10 * env.Second
	maxLease = 320 * env.Second
	// A takeover that proves needless, or does not help, means that the network is
	// slow and no parent at fault. Each doubles the topic's patience, for a while.
	maxCaution = 4
	cautionFor = 60 * env.Second
)

// Parent is a subscription at a neighbour.
type Parent interface {
	// WaitsForUs reports whether it sends no runs because of this node: it is paused, or has sent a Cut.
	WaitsForUs() bool
	// Retry subscribes again, from where the log now stands.
	Retry()
}

// Watch is what one parent has said that it holds, and what it has sent.
type Watch struct {
	Parent Parent
	Link   *link.Link
	Mode   wire.SubscribeMode
	// FedAt is when it last sent a run or a part of one, or was asked to.
	FedAt int64
	// Prodded says that it was feeding, seemed to have stopped, and has yet to answer being asked again.
	Prodded bool
	// RepairUntil is the end of its takeover.
	RepairUntil int64

	lease  int64
	claims map[identity.Engine]*claim
	// repairing is the publisher whose events were overdue.
	repairing identity.Engine
}

// claim is a head that a parent holds and the log lacks.
type claim struct {
	latest messages.Ref
	// target was announced at madeAt, and the log's top has been stuck at top since movedAt.
	target, top     uint64
	madeAt, movedAt int64
}

// RestartClaims gives the tree its full time again.
func (w *Watch) RestartClaims(now int64) {
	for _, c := range w.claims {
		c.madeAt, c.movedAt = now, now
	}
}

// Repairs decides which of a topic's parents take over.
type Repairs struct {
	Topic   *topiclog.Topic
	Watches []*Watch

	checkAt       int64
	caution       int
	cautiousUntil int64
}

// NoteHeads takes the heads that a parent says it holds.
func (r *Repairs) NoteHeads(w *Watch, heads []messages.Ref) {
	t := r.Topic
	for _, ref := range heads {
		if c := t.Log.Chain(ref.Publisher); c != nil && topiclog.Differs(c, ref) {
			r.takeOver(w)
		}
		switch c := w.claims[ref.Publisher]; {
		case !t.Lacks(t.Log, ref):
		case c != nil:
			c.latest = ref
		case len(w.claims) < messages.MaxPublishers:
			if w.claims == nil {
				w.claims = map[identity.Engine]*claim{}
			}
			w.claims[ref.Publisher] = &claim{ref, ref.Seq, t.Log.Top(ref.Publisher), t.Env.Now, t.Env.Now}
			t.Touch()
		}
	}
}

// NoteRun says that a parent has sent a run of publisher. If it is on the tree, that ends the takeovers for that publisher.
func (r *Repairs) NoteRun(from *Watch, publisher identity.Engine) {
	now := r.Topic.Env.Now
	from.FedAt = now
	if from.Prodded { // it had not stopped, and each asking makes it repeat what is on its way
		from.Prodded = false
		r.growCautious()
	}
	for _, w := range r.Watches {
		if from.Mode == wire.Feed && w.RepairUntil > now && w.repairing == publisher {
			w.RepairUntil, w.lease = 0, 0
			r.growCautious()
			r.Topic.Replan()
		}
	}
}

// NoteSeen takes a publisher's word that it, too, had heard of events which had
// not reached it. With two witnesses, a repair need not wait as long.
func (r *Repairs) NoteSeen(seen []messages.Ref) {
	t := r.Topic
	for _, ref := range seen {
		for _, w := range r.Watches {
			if c := w.claims[ref.Publisher]; c != nil && t.Lacks(t.Log, ref) {
				c.movedAt = min(c.movedAt, t.Env.Now-BusyPatience/2)
			}
		}
	}
}

// Unseen returns a few events that parents have announced and the log lacks, for the Seen of this node's next run.
func (r *Repairs) Unseen() (refs []messages.Ref) {
	t := r.Topic
	for _, w := range r.Watches {
		if len(refs) > 0 || len(w.claims) > 16*messages.MaxSeen {
			continue
		}
		for _, c := range w.claims {
			if c.latest.Publisher != t.Env.Publisher && t.Lacks(t.Log, c.latest) {
				refs = append(refs, c.latest)
			}
		}
	}
	topiclog.SortRefs(refs)
	return refs[:min(len(refs), messages.MaxSeen)]
}

// ClaimsBeyond reports whether a parent holds events that the log lacks, beyond the marks of some publishers.
func (r *Repairs) ClaimsBeyond(w *Watch, marks map[identity.Engine]wire.Mark) bool {
	for publisher, c := range w.claims {
		if c.latest.Seq > marks[publisher].Seq && r.Topic.Lacks(r.Topic.Log, c.latest) {
			return true
		}
	}
	return false
}

// Covers reports whether the log has all that a parent has said it holds.
func (r *Repairs) Covers(w *Watch) bool {
	for _, c := range w.claims {
		if r.Topic.Lacks(r.Topic.Log, c.latest) {
			return false
		}
	}
	return true
}

// Update has one parent take over, if claims have gone unmet too long.
func (r *Repairs) Update() {
	t, now := r.Topic, r.Topic.Env.Now
	if !slices.ContainsFunc(r.Watches, func(w *Watch) bool { return len(w.claims) > 0 }) || !t.Due(r.checkAt) {
		return
	}
	r.checkAt = now + checkEvery
	t.Due(r.checkAt)
	if now > r.cautiousUntil {
		r.caution = 0
	}
	// The one asked longest ago goes first, so that a neighbour that only claims cannot keep the turn.
	var next *Watch
	for _, w := range r.Watches {
		if r.overdue(w) && !w.Parent.WaitsForUs() && !w.Link.Stalled && (next == nil || w.FedAt < next.FedAt) {
			next = w
		}
	}
	if next == nil || t.Env.Storage.Backlogged() {
		return
	}
	if slices.ContainsFunc(r.Watches, func(w *Watch) bool { return w.RepairUntil > now }) {
		r.growCautious()
	}
	r.takeOver(next)
	for _, w := range r.Watches {
		w.RestartClaims(now)
	}
}

// overdue brings a parent's claims up to date, and reports whether one has gone unmet too long.
func (r *Repairs) overdue(w *Watch) (overdue bool) {
	t, now := r.Topic, r.Topic.Env.Now
	patience := BusyPatience
	if now-t.ActiveAt >= idlePatience {
		patience = idlePatience
	}
	scale := t.Map.Links.Slowness() << r.caution
	for publisher, c := range w.claims {
		if !t.Lacks(t.Log, c.latest) {
			delete(w.claims, publisher)
			continue
		}
		if top := t.Log.Top(publisher); top > c.top {
			c.top, c.movedAt = top, now
			if top >= c.target {
				c.target, c.madeAt = c.latest.Seq, now
			}
		}
		if now-c.movedAt >= scale*patience && now-t.ArrivingAt >= scale*BusyPatience || now-c.madeAt >= scale*DripPatience {
			if w.Mode == wire.Watch && (!overdue || bytes.Compare(publisher[:], w.repairing[:]) < 0) {
				w.repairing = publisher
			}
			overdue = true
		}
	}
	// One that is feeding is asked again only if it has stopped.
	stopped := now-max(w.FedAt, w.Link.BusyAt) >= (BusyPatience+2*w.Link.RoundTrip())<<r.caution
	return overdue && (w.Mode == wire.Watch || stopped)
}

func (r *Repairs) growCautious() {
	r.caution, r.cautiousUntil = min(r.caution+1, maxCaution), r.Topic.Env.Now+cautionFor
}

func (r *Repairs) takeOver(w *Watch) {
	t, now := r.Topic, r.Topic.Env.Now
	if w.Mode != wire.Watch {
		w.Prodded = true
		w.Parent.Retry()
		return
	}
	if now > w.RepairUntil+minLease {
		w.lease = 0
	}
	w.lease = min(max(2*w.lease, minLease), maxLease)
	w.RepairUntil = now + w.lease
	t.Counters.Repairs++
	t.Env.Log.Info("a neighbour is ahead of the parents, and takes over", "topic", t.ID, "peer", w.Link.Peer)
	t.Replan()
}
