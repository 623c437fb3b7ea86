package tree

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/rest"
)

// A relay has no readers of its own, so it takes a backlog when a child lacks it,
// and no faster than the child does. The backlog then crosses each link once.

// paceRelay pauses each parent whose runs would push out of the log what no child has been
// sent. That starts at half of what the log keeps, and ends at a quarter. A full topic pauses them all.
func (t *Tree) paceRelay() {
	topic := t.topic
	limit := max(t.retention.Limits().Bytes/2, topic.Env.SkipBytes)
	mayPause := topic.Log.Bytes > limit/2 && !topic.HasReaders()
	for _, p := range t.Parents.all {
		pause := topic.Full
		if mayPause && !pause {
			lead, err := t.leadOverChildren(p.Link)
			pause = lead > limit || p.paused && (lead > limit/2 || job.Of(err) != nil)
			topic.StartRead(err)
		}
		if pause != p.paused {
			p.paused = pause
			p.RestartClaims(topic.Env.Now)
			topic.Replan()
		}
		topic.AwaitsChild = topic.AwaitsChild || pause
	}
}

// leadOverChildren returns the bytes that the quickest child, other than the one on parent, has yet to be sent.
func (t *Tree) leadOverChildren(parent *link.Link) (int64, error) {
	log, pos := t.topic.Log, uint64(0)
	for _, f := range t.Children.all {
		if f.link != parent && !f.link.Stalled && (f.flowing() || f.yielding) {
			pos = max(pos, f.pos, log.First)
		}
	}
	if pos == 0 || pos >= log.End {
		return 0, nil
	}
	e, err := log.Entry(pos)
	if err != nil {
		return 0, err
	}
	return log.Offset - e.Offset, nil
}

// childrenNeedFrom returns the time before which a relay's children, other than the
// one on parent, need nothing that it could bring them. The one that needs least
// decides, so that none waits behind another's backlog; the others can fetch it.
func (t *Tree) childrenNeedFrom(parent *link.Link) int64 {
	var since int64
	for _, f := range t.Children.all {
		switch {
		case f.mode != wire.Feed || f.link == parent:
		case f.view.IsAhead(f.link.Publisher): // a backlog copied for this child would mostly be what it has
			return t.topic.Env.Now
		default:
			since = max(since, f.since, 1)
		}
	}
	if since == 0 && slices.ContainsFunc(t.topic.Ties.All(rest.Child), func(tie rest.Tie) bool { return tie.Mode == wire.Feed && tie.Peer() != parent.Peer }) {
		return 0
	} else if since == 0 {
		return t.topic.Env.Now
	}
	return since - 1
}
