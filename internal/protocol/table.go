package protocol

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Table returns a snapshot of the node.
func (n *Node) Table() engine.PubSubRoutingTable {
	table := engine.PubSubRoutingTable{Topics: []engine.RoutingEntry{}, Neighbours: []engine.Neighbour{}, Nodes: len(n.currentGraph().Nodes()), Refusals: n.refusals}
	table.KnownNodes, table.Limits = n.KnownNodes(), n.limits.List()
	if err := n.Health(); err != nil {
		table.StoreError = err.Error()
	}
	for _, l := range n.links {
		table.Neighbours = append(table.Neighbours, engine.Neighbour{Node: l.peer, Stalled: l.stalled})
	}
	for _, t := range n.topics {
		// A topic that a neighbour has merely asked about is not one that this node carries.
		if t.listing() != unlisted || len(t.parents)+len(t.cursors) > 0 {
			table.Topics = append(table.Topics, t.report())
		}
	}
	slices.SortFunc(table.Topics, func(a, b engine.RoutingEntry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.TopicID.Key[:], b.TopicID.Key[:]))
	})
	return table
}

// LinkVersions returns the version that each neighbour's link speaks.
func (n *Node) LinkVersions() map[identity.Node]int {
	versions := map[identity.Node]int{}
	for _, l := range n.links {
		versions[l.peer] = int(l.version)
	}
	return versions
}

func (t *topic) report() engine.RoutingEntry {
	r := engine.RoutingEntry{
		TopicID: t.id, Role: engine.RoleHolder, Adverts: t.n.directory.Topic(t.id), Counters: t.counters,
		Parents: []identity.Node{}, Children: []identity.Node{}, Heads: []messages.Ref{},
	}
	r.Events, r.Bytes = t.size()
	r.Awaited = awaited(t.searches()...)
	if len(r.Adverts) > 0 {
		r.Name = r.Adverts[0].Name
	}
	for _, l := range t.n.links {
		if p := t.parent(l); p != nil && p.mode != wire.Watch {
			r.Parents, r.Role = append(r.Parents, l.peer), engine.RoleRelay
		}
		if f := t.child(l); f != nil && f.mode != wire.Watch {
			r.Children = append(r.Children, l.peer)
		}
	}
	if t.follows() {
		r.Role = engine.RoleSubscriber
	}
	for _, lag := range t.heard.lags() {
		r.Lag += lag
	}
	r.Publishers, r.Refused = t.heard.progress(), t.refused
	r.Unconfirmed, r.UnconfirmedSince = t.copies.report()
	for _, c := range t.log.Chains {
		if c.Synced.Seq > 0 {
			r.Heads = append(r.Heads, c.Synced.Ref())
		}
		if c.Fork.Seq > 0 {
			r.Forks = append(r.Forks, c.Fork)
		}
	}
	sortRefs(r.Heads)
	sortRefs(r.Forks)
	return r
}
