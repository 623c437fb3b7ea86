package protocol

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/roster"
)

// This file feeds the roster of known nodes, stores it, and reports it.

func (n *Node) updateRoster() {
	if n.stopped { // the links that end now say nothing of the others
		return
	}
	m := roster.Map{Reachable: n.graph.Nodes(), Neighbours: make(map[identity.Node]identity.Engine, len(n.links)), NodeOf: n.nodeOf}
	for _, l := range n.links {
		m.Neighbours[l.peer] = l.engine
	}
	for _, known := range n.roster.Update(m, n.now) {
		if !known.Temporary {
			n.limits.Note(limits.KnownNodes, fmt.Sprintf("forgot %s, the node that was offline longest, since a node remembers at most %d; "+
				"`hearsay nodes forget` retires the ones that will not return", known.ID, roster.MaxNodes))
		}
		n.forgetTraces(known.ID, known.Publisher)
	}
}

func (n *Node) saveRoster() {
	changed := n.roster.Save(func(id identity.Node, value []byte) {
		switch key := append([]byte{journal.KeyKnown}, id[:]...); {
		case id == n.self:
		case value == nil:
			n.disk.Delete(key)
		default:
			n.disk.Put(key, value)
		}
	})
	n.out.NodesChanged = n.out.NodesChanged || changed
}

func (n *Node) loadKnown(key, value []byte) error {
	if n.roster.Load(key, value, n.now) != nil {
		return journal.Damaged("what is known of node %x", key)
	}
	return nil
}

// causeOfEnd says, for people, why a neighbour's stream ended.
func causeOfEnd(err error) string {
	switch {
	case errors.Is(err, errSilent):
		return "it has gone silent"
	case errors.Is(err, errNotReading):
		return "it did not read what it was sent"
	case errors.Is(err, engine.ErrMisbehaved):
		return "it broke the protocol"
	case errors.Is(err, io.EOF):
		return "it closed the connection"
	}
	return "its connection ended"
}

// offlineHome returns the known node that a publisher lives on, if that is offline.
func (n *Node) offlineHome(publisher identity.Engine) *roster.Node {
	if known := n.roster.ByPublisher(publisher); known != nil && !known.Online {
		return known
	}
	return nil
}

// KnownNodes lists this node and those that it has known, by name.
func (n *Node) KnownNodes() []engine.KnownNode {
	n.currentGraph()
	lag, behind := map[identity.Node]uint64{}, map[identity.Node]uint64{}
	for _, t := range n.topics {
		for publisher, events := range t.heard.lags() {
			lag[n.nodeOf(publisher)] += events
		}
		for _, h := range t.copies.ledger.Holders() {
			if top := t.copies.ownTop(); h.Follows {
				behind[h.Node] += top - min(h.Top, top)
			}
		}
	}
	var list []engine.KnownNode
	for _, k := range n.roster.All() {
		list = append(list, engine.KnownNode{
			ID: k.ID, Name: n.roster.Name(k.ID), Publisher: k.Publisher, Self: k.ID == n.self,
			Online: k.Online, Since: time.Unix(0, k.Since), Reason: k.Reason, Neighbour: k.Neighbour, Temporary: k.Temporary,
			Links: slices.DeleteFunc(append([]identity.Node{}, k.Links...), func(id identity.Node) bool { return n.roster.Get(id) == nil }),
			Lag:   lag[k.ID], Behind: behind[k.ID],
		})
	}
	slices.SortFunc(list, func(a, b engine.KnownNode) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return list
}

// Dismiss says that a neighbour was disconnected on purpose, and so is not missed.
func (n *Node) Dismiss(id identity.Node) { n.roster.Dismiss(id) }

// ForgetNode retires an offline node. It calls done once that is stored.
func (n *Node) ForgetNode(id identity.Node, done func(error)) error {
	n.currentGraph()
	known := n.roster.Get(id)
	switch {
	case known == nil:
		return fmt.Errorf("%w: %s; `hearsay nodes` lists those that are known", engine.ErrUnknownNode, id)
	case id == n.self:
		return fmt.Errorf("%s is %w: it is this node; forget it on the others, once it has stopped", n.roster.Name(id), engine.ErrInUse)
	case known.Online:
		return fmt.Errorf("%s is %w: it is online; stop it first", n.roster.Name(id), engine.ErrInUse)
	}
	n.forgetTraces(id, known.Publisher)
	n.roster.Forget(known)
	n.saveRoster()
	n.whenDurable(done)
	return nil
}

// forgetTraces stops counting on a node: its receipts, its events that have not come, and its word on others'.
func (n *Node) forgetTraces(id identity.Node, publisher identity.Engine) {
	for _, t := range n.topics {
		t.copies.forget(id)
		t.heard.forget(func(head *heardHead) bool {
			return head.from == id || n.nodeOf(head.Publisher) == id || head.Publisher == publisher
		})
	}
}
