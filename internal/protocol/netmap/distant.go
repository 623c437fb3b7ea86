package netmap

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

// Distant is the nodes that are not on the map, and that a hub has said it leads to: other hubs' leaves or, on a leaf, any node.
type Distant struct {
	byNode      map[identity.Node][]*sighting
	byPublisher map[identity.Engine]identity.Node
}

// sighting is one hub's word on a node, which stands in so many of its answers.
type sighting struct {
	hub     identity.Node
	profile *wire.Profile
	answers int
}

// Add takes the nodes in a hub's answer.
func (d *Distant) Add(hub identity.Node, nodes []wire.FoundNode) {
	for _, n := range nodes {
		s, all := &sighting{hub: hub}, d.byNode[n.Node]
		if i := slices.IndexFunc(all, func(s *sighting) bool { return s.hub == hub }); i >= 0 {
			s = all[i]
			all = slices.Delete(all, i, i+1)
			delete(d.byPublisher, s.profile.Publisher)
		}
		s.profile, s.answers = n.Profile, s.answers+1
		d.byNode[n.Node], d.byPublisher[n.Publisher] = append(all, s), n.Node
	}
}

// Remove undoes Add.
func (d *Distant) Remove(hub identity.Node, nodes []wire.FoundNode) {
	for _, n := range nodes {
		d.byNode[n.Node] = slices.DeleteFunc(d.byNode[n.Node], func(s *sighting) bool {
			if s.hub == hub {
				s.answers--
			}
			if s.answers == 0 {
				delete(d.byPublisher, s.profile.Publisher)
			}
			return s.answers == 0
		})
		if rest := d.byNode[n.Node]; len(rest) > 0 {
			d.byPublisher[rest[len(rest)-1].profile.Publisher] = n.Node
		} else {
			delete(d.byNode, n.Node)
		}
	}
}

// find returns the latest word on a node from a hub on graph, or nil.
func (d *Distant) find(node identity.Node, graph *directory.Graph) *sighting {
	for _, s := range slices.Backward(d.byNode[node]) {
		if graph.Reaches(s.hub) {
			return s
		}
	}
	return nil
}
