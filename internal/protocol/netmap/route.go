package netmap

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Locate returns the reachable node that dst names or lives on, and its epoch.
func (m *Map) Locate(dst messages.DestinationIdentity) (identity.Node, uint64, error) {
	node, ok := dst.Node()
	if engine, isEngine := dst.Engine(); isEngine {
		node, ok = identity.Node(engine), true // a Router goes by its node's key
		if advert := m.Directory.Engine(engine); advert != nil {
			node = advert.Node
		}
	}
	if !ok || m.pathTo(node) == nil {
		return identity.Node{}, 0, fmt.Errorf("%w to %s: this node has heard of no way there; if it has only just started try again, or else check that it is running and has a peer", messages.ErrNoRoute, dst)
	}
	return node, m.Directory.Node(node).Epoch, nil
}

// Forward sends a signed message toward its node.
func (m *Map) Forward(message *messages.P2PMessage) error {
	return m.Links.Pass(&wire.Routed{Path: m.pathTo(message.Dst), Body: message}, 0)
}

// pathTo returns a path to node, or nil. A stale Graph is redrawn only if its path no longer holds.
func (m *Map) pathTo(node identity.Node) []identity.Node {
	path := m.Graph.Path(node)
	if !m.env.MapStale || len(path) == 1 {
		return path
	}
	if path != nil {
		if first := m.Links.Get(path[1]); first != nil && !first.Stalled && m.Directory.Node(node) != nil && m.Directory.HasLinks(path) {
			return path
		}
	}
	return m.Current().Path(node)
}

// Ask sends a Fetch, which the caller repeats if it is lost.
// A detour takes a first link at random, in case the shortest path is what loses things.
func (m *Map) Ask(node identity.Node, fetch *wire.Fetch, detour bool) {
	var path []identity.Node
	if links := m.Links.All; detour && len(links) > 1 {
		path = m.Graph.PathVia(links[m.env.Random.IntN(len(links))].Peer, node)
	}
	if path == nil {
		path = m.Graph.Path(node)
	}
	m.Links.SendAlong(path, fetch)
}
