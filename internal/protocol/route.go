package protocol

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// maxRouted is the weight of a link's queue beyond which routed frames are refused.
const maxRouted = 16 << 20

// Locate returns the reachable node that dst names or lives on, and its epoch.
func (n *Node) Locate(dst messages.DestinationIdentity) (identity.Node, uint64, error) {
	node, ok := dst.Node()
	if engine, isEngine := dst.Engine(); isEngine {
		node, ok = identity.Node(engine), true // a Router goes by its node's key
		if advert := n.directory.Engine(engine); advert != nil {
			node = advert.Node
		}
	}
	if !ok || !n.currentGraph().Reaches(node) {
		return identity.Node{}, 0, fmt.Errorf("%w to %s: this node has heard of no way there; if it has only just started try again, or else check that it is running and has a peer", messages.ErrNoRoute, dst)
	}
	return node, n.directory.Node(node).Epoch, nil
}

// Forward sends a signed message toward its node.
func (n *Node) Forward(m *messages.P2PMessage) error {
	return n.pass(&wire.Routed{Path: n.currentGraph().Path(m.Dst), Body: m}, 0)
}

// sendTo is for a Fetch, which is sent again if it is lost.
// A detour takes a first link at random, in case the shortest path is what loses things.
func (n *Node) sendTo(node identity.Node, fetch *wire.Fetch, detour bool) {
	var path []identity.Node
	if detour && len(n.links) > 1 {
		path = n.graph.PathVia(n.links[n.random.IntN(len(n.links))].peer, node)
	}
	if path == nil {
		path = n.graph.Path(node)
	}
	n.sendAlong(path, fetch)
}

func (n *Node) sendAlong(path []identity.Node, body any) {
	_ = n.pass(&wire.Routed{Path: path, Body: body}, 0) // pass counts a failure
}

// pass sends a frame on from this node, which stands at index at of its path.
func (n *Node) pass(routed *wire.Routed, at int) error {
	var l *link
	if at+1 < len(routed.Path) && len(routed.Path) <= wire.MaxHops {
		l = n.byPeer[routed.Path[at+1]]
	}
	switch {
	case l == nil:
		n.refusals.Unroutable++
		return fmt.Errorf("%w: no chain of connections leads to the node just now; try again", messages.ErrNoRoute)
	case l.unsent > maxRouted:
		n.overLimit(limits.UnsentFrames, l.congestion())
		return fmt.Errorf("%w: the link to %s is behind; try again", messages.ErrBusy, l.peer)
	}
	l.send(routed)
	return nil
}

func (l *link) congestion() string {
	return "refused a message for " + l.n.roster.Name(l.peer) + ", since its link is far behind; send fewer requests and replies that way"
}

// route takes a frame whose path, as package wire has checked, leads here from its sender.
func (n *Node) route(routed *wire.Routed) {
	if at := slices.Index(routed.Path, n.self); at < len(routed.Path)-1 {
		_ = n.pass(routed, at) // pass counts a failure
		return
	}
	// An answer retraces the path, so a false sender gets nothing sent to anybody else.
	back := slices.Clone(routed.Path)
	slices.Reverse(back)
	switch body := routed.Body.(type) {
	case *messages.P2PMessage:
		n.notify(body)
	case *wire.Fetch:
		n.onFetch(back, body)
	case *wire.ReceiptRequest:
		n.receipts.answer(back, body)
	case *wire.Receipt:
		n.receipts.take(body)
	case *wire.Page:
		switch t := n.byTopic[body.Topic]; {
		case t == nil:
		case body.ID == t.probeID && t.probeID != 0:
			t.onProbeAnswer(routed.Path[0], body)
		case body.ID == t.surveyID && t.surveyID != 0:
			t.onSurveyAnswer(body)
		default:
			t.onFetchedPage(back, body)
		}
	}
}

func (n *Node) onFetch(back []identity.Node, fetch *wire.Fetch) {
	switch t := n.byTopic[fetch.Topic]; {
	case n.byPeer[back[1]].unsent > maxRouted: // it is asked again
		n.overLimit(limits.UnsentFrames, n.byPeer[back[1]].congestion())
	case t == nil:
		n.sendAlong(back, &wire.Page{Topic: fetch.Topic, ID: fetch.ID, Offset: fetch.Received.Bytes})
	case fetch.Transfer:
		n.transfers.serve(t, fetch, back)
	default:
		if page := t.page(fetch); page != nil {
			n.sendAlong(back, page)
		}
	}
}
