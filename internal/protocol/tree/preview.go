package tree

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/repair"
	"github.com/hearsay/hearsay/messages"
)

// A run that comes over a slow link is passed on while it arrives, as a preview. Otherwise each slow
// hop would wait for the whole run, and the nodes further down would take the silence for a fault.

// OnArriving takes the start of such a run. The children are sent one parent's at a time.
func (p *Parent) OnArriving(a *wire.Arriving) {
	t, now := p.tree, p.tree.topic.Env.Now
	if p.Mode == wire.Watch {
		return
	}
	if other := t.arrivingFrom; (other == nil || other == p || now-other.FedAt >= repair.BusyPatience) && a.Size <= messages.MaxRunBytes && p.takePreview() {
		t.arriving, t.arrivingFrom = a, p
		for _, f := range t.Children.all {
			if f.link != p.Link && f.link.Version >= 2 && f.flowing() {
				f.preview = true
				f.prompt()
			}
		}
	}
	p.FedAt, p.Prodded, t.topic.ArrivingAt = now, false, now
}

// takePreview reports whether the parent has one of its link's Previews. It takes any that has fallen idle.
func (p *Parent) takePreview() bool {
	previews := p.Link.Previews[:]
	if slices.Contains(previews, link.Preview(p)) {
		return true
	}
	i := slices.IndexFunc(previews, func(other link.Preview) bool { return other == nil || other.PreviewIsIdle() })
	if i < 0 {
		return false
	}
	if previews[i] != nil {
		previews[i].EndPreview()
	}
	previews[i] = p
	return true
}

// PreviewIsIdle reports whether no run is arriving from the parent.
func (p *Parent) PreviewIsIdle() bool {
	return p.tree.arrivingFrom != p || p.tree.topic.Env.Now-p.FedAt >= repair.DripPatience
}

// EndPreview follows whatever ends the run that the parent was sending.
func (p *Parent) EndPreview() {
	if t := p.tree; t.arrivingFrom == p {
		t.arriving, t.arrivingFrom = nil, nil
	}
}
