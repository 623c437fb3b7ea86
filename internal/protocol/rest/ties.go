// Package rest keeps subscriptions that are at rest: the child has all of the parent's log, and nothing flows.
//
// Each end keeps a tie, with the sum of that log. The parent ends its tie, and wakes the child, as soon as the sum changes. A tie outlasts the
// link and a restart, so neighbours that meet again only compare sums, and it needs no topic in memory. A child's tie states a fact that
// stays true, and the child acts on it only while the parent has the same. So one that is lost or stale costs a Subscribe, and never an event.
package rest

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/link"
)

// Role is what the other node is to this one.
type Role int

// The roles.
const (
	Parent Role = iota
	Child
)

// maxTies is the most of one role on a topic. Past it the oldest ends.
const maxTies = wire.MaxLinks + link.MaxLeaves

// Tie is one end of a resting subscription.
type Tie struct {
	peer *peer
	Sum  uint64
	Mode wire.SubscribeMode
}

// Peer returns the node at the other end.
func (t Tie) Peer() identity.Node { return t.peer.node }

// Ties are those of one topic. They must not be moved once they have any.
type Ties struct {
	book  *Book
	topic *identity.Topic
	lists [2][]Tie
}

// All returns those in which the other node has a role. The caller must not change the list.
func (ts *Ties) All(role Role) []Tie { return ts.lists[role] }

func (ts *Ties) index(role Role, node identity.Node) int {
	if len(ts.lists[role]) == 0 {
		return -1
	}
	p := ts.book.peers[node]
	return slices.IndexFunc(ts.lists[role], func(t Tie) bool { return t.peer == p })
}

// Get returns the one with a node, if there is one.
func (ts *Ties) Get(role Role, node identity.Node) (Tie, bool) {
	if i := ts.index(role, node); i >= 0 {
		return ts.lists[role][i], true
	}
	return Tie{}, false
}

// Has reports whether there is one with a node.
func (ts *Ties) Has(role Role, node identity.Node) bool { return ts.index(role, node) >= 0 }

// Set adds or replaces one.
func (ts *Ties) Set(role Role, node identity.Node, sum uint64, mode wire.SubscribeMode) {
	ts.Drop(role, node)
	if all := ts.lists[role]; len(all) == maxTies {
		ts.end(role, all[max(slices.IndexFunc(all, func(t Tie) bool { return ts.book.Links.Get(t.Peer()) == nil }), 0)])
	}
	p := ts.book.peer(node)
	ts.lists[role], p.topics[role][ts] = append(ts.lists[role], Tie{p, sum, mode}), struct{}{}
}

// Drop removes the one with a node, tells it nothing, and reports whether there was one.
func (ts *Ties) Drop(role Role, node identity.Node) bool {
	i := ts.index(role, node)
	if i < 0 {
		return false
	}
	p := ts.lists[role][i].peer
	ts.lists[role] = slices.Delete(ts.lists[role], i, i+1)
	delete(p.topics[role], ts)
	if p.count() == 0 {
		delete(ts.book.peers, node)
	}
	return true
}

// end removes one, and tells the other node if that is a neighbour.
func (ts *Ties) end(role Role, t Tie) {
	l := ts.book.Links.Get(t.Peer())
	ts.Drop(role, t.Peer())
	switch {
	case l == nil:
	case role == Child:
		l.Send(&wire.Wake{Topic: *ts.topic})
	default:
		l.Unsubscribe(*ts.topic, false)
	}
}

// EndParents ends all the subscriptions that this node has at rest.
func (ts *Ties) EndParents() {
	for _, t := range slices.Clone(ts.lists[Parent]) {
		ts.end(Parent, t)
	}
}

// WakeChildren ends those that were made when the log had another sum, and reports whether there were any. No tie has the sum 0.
func (ts *Ties) WakeChildren(sum uint64) (woke bool) {
	for _, t := range slices.Clone(ts.lists[Child]) {
		if t.Sum != sum {
			ts.end(Child, t)
			woke = true
		}
	}
	return woke
}

// Linked reports whether a neighbour has one in that role, in any mode or only in mode Feed.
func (ts *Ties) Linked(role Role, onlyFeed bool) bool {
	return slices.ContainsFunc(ts.lists[role], func(t Tie) bool { return (!onlyFeed || t.Mode == wire.Feed) && ts.book.Links.Get(t.Peer()) != nil })
}

// Proto returns those of a role, for the store.
func (ts *Ties) Proto(role Role) (stored []*pb.StoredRest_Tie) {
	for _, t := range ts.lists[role] {
		stored = append(stored, TieProto(t.Peer(), t.Sum, t.Mode))
	}
	return stored
}

// TieProto returns one for the store.
func TieProto(peer identity.Node, sum uint64, mode wire.SubscribeMode) *pb.StoredRest_Tie {
	return &pb.StoredRest_Tie{Peer: peer[:], Sum: sum, Mode: pb.Subscribe_Mode(mode)}
}

// Load undoes Proto.
func (ts *Ties) Load(d *wire.Decoder, role Role, stored []*pb.StoredRest_Tie) {
	for _, t := range stored {
		ts.Set(role, d.Key(t.Peer), t.Sum, wire.SubscribeMode(t.Mode))
	}
}
