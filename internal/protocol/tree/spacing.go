package tree

import (
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/spacing"
)

// OnSpacing takes a neighbour's request for more time between runs, if that neighbour is being sent them.
func (t *Tree) OnSpacing(l *link.Link, s *wire.Spacing) {
	if f := t.Children.get(l); f != nil && f.flowing() {
		t.askForSpacing(s.Interval, l)
	}
}

// askForSpacing applies a request to this node's own runs, and passes it toward the other publishers: to each
// parent that has lately sent a run. The request is this node's own if from is nil.
func (t *Tree) askForSpacing(interval int64, from *link.Link) {
	now := t.topic.Env.Now
	if !t.topic.Spacing.Raise(interval, now) {
		return
	}
	for _, p := range t.Parents.all {
		if p.Link != from && p.Link.Version >= 2 && now-p.ranAt < 4*spacing.Max {
			p.Link.Send(&wire.Spacing{Topic: t.topic.ID, Interval: min(interval, spacing.Max)})
		}
	}
}
