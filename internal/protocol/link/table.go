package link

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/roster"
	"github.com/hearsay/hearsay/messages"
)

// Table is all of a node's links.
type Table struct {
	// All is in order of key.
	All []*Link

	env       *env.Env
	directory *directory.Directory
	roster    *roster.Roster
	byPeer    map[identity.Node]*Link
}

// NewTable returns an empty table. Its links exchange the adverts in d, and take nodes' names from r.
func NewTable(e *env.Env, d *directory.Directory, r *roster.Roster) *Table {
	return &Table{env: e, directory: d, roster: r, byPeer: map[identity.Node]*Link{}}
}

// Get returns the link to peer, or nil.
func (t *Table) Get(peer identity.Node) *Link { return t.byPeer[peer] }

// Add adds a neighbour, which has said hello.
func (t *Table) Add(peer identity.Node, hello *wire.Hello) (*Link, error) {
	e := t.env
	switch {
	case peer == e.Self:
		return nil, errors.New("the peer has this node's own key; a data directory must not be copied to a second node")
	case t.byPeer[peer] != nil:
		return nil, errors.New("the peer already has a stream")
	case len(t.All) >= wire.MaxLinks:
		e.Refusals.OverLimit++
		return nil, e.Limits.Refuse(limits.Neighbours, "a node has at most %d neighbours; give some of them another node as their peer", wire.MaxLinks)
	}
	l := &Link{
		table: t, Peer: peer, Publisher: hello.Engine.Engine, Version: hello.Version, UpAt: e.Now, leaving: map[identity.Topic]uint64{},
		liveness: liveness{acks: hello.Version >= 2, patience: stallAfter, heardAt: e.Now, sentAt: e.Now},
	}
	l.Adverts = Exchange{link: l, owesLast: true}
	at, _ := slices.BinarySearchFunc(t.All, peer, func(l *Link, peer identity.Node) int { return directory.CompareNodes(l.Peer, peer) })
	t.All, t.byPeer[peer] = slices.Insert(t.All, at, l), l
	l.setStalled(false)
	e.Due(e.Now + env.TickEvery)
	return l, nil
}

// Remove removes a link whose stream has ended.
func (t *Table) Remove(l *Link) {
	delete(t.byPeer, l.Peer)
	t.All = slices.DeleteFunc(t.All, func(other *Link) bool { return other == l })
	t.env.AdvertStale = true
}

// Tick pings the quiet links, and stalls or drops the silent. It is late by so much.
func (t *Table) Tick(late int64) {
	patience := t.commonPatience()
	for _, l := range t.All {
		l.tick(late, patience)
	}
}

// commonPatience is what half of the links need. When that many are slow, the
// cause is more likely this node than they, and the rest will be slow too.
func (t *Table) commonPatience() int64 {
	if len(t.All) < 3 {
		return stallAfter
	}
	patience := make([]int64, len(t.All))
	for i, l := range t.All {
		patience[i] = l.liveness.patience
	}
	slices.Sort(patience)
	return patience[(len(patience)-1)/2]
}

// Slowness returns how many times longer than usual most links have lately been silent.
func (t *Table) Slowness() int64 { return t.commonPatience() / stallAfter }

// Fresh returns the neighbours whose links are so new that their adverts may not list them yet.
func (t *Table) Fresh() (peers []identity.Node) {
	for _, l := range t.All {
		if l.freshUntil != 0 {
			peers = append(peers, l.Peer)
		}
	}
	return peers
}

// Pass sends a frame on from this node, which stands at index at of its path. It counts a failure.
func (t *Table) Pass(routed *wire.Routed, at int) error {
	var l *Link
	if at+1 < len(routed.Path) && len(routed.Path) <= wire.MaxHops {
		l = t.byPeer[routed.Path[at+1]]
	}
	switch {
	case l == nil:
		t.env.Refusals.Unroutable++
		return fmt.Errorf("%w: no chain of connections leads to the node just now; try again", messages.ErrNoRoute)
	case !t.RoomToRoute(l):
		return fmt.Errorf("%w: the link to %s is behind; try again", messages.ErrBusy, l.Peer)
	}
	l.Send(routed)
	return nil
}

// SendAlong starts a frame on a path, and reports whether the first link took it.
func (t *Table) SendAlong(path []identity.Node, body any) bool {
	return t.Pass(&wire.Routed{Path: path, Body: body}, 0) == nil
}

// RoomToRoute reports whether l takes another routed frame, and otherwise counts a refusal.
func (t *Table) RoomToRoute(l *Link) bool {
	if int64(l.outbound.unsent) > l.table.env.Memory.Window() {
		t.env.OverLimit(limits.UnsentFrames, "refused a message for "+t.roster.Name(l.Peer)+", since its link is far behind; send fewer requests and replies that way")
		return false
	}
	return true
}
