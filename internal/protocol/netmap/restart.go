package netmap

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/link"
)

const (
	// PeerGrace is how long after its start a node waits for the neighbours that it had.
	PeerGrace = 3 * env.Second
	// SlowPeerGrace is how long it waits for a neighbour that is there and has yet to send its map.
	SlowPeerGrace = 15 * env.Second
)

// MetPeers reports whether the node has heard from, or of, every neighbour that it had before its restart.
func (m *Map) MetPeers() bool {
	links := m.Links.All
	if len(links) == 0 && m.env.AwaitPeers || slices.ContainsFunc(links, func(l *link.Link) bool { return !l.Adverts.Synced }) {
		return false
	}
	graph := m.Current()
	if m.env.Leaf { // any one hub speaks for the whole network
		return len(links) == 0 && len(m.formerPeers) == 0 || m.Hubs.Active() != nil
	}
	return !slices.ContainsFunc(links, func(l *link.Link) bool { return !l.Stalled && !graph.Reaches(l.Peer) }) &&
		!slices.ContainsFunc(m.formerPeers, func(node identity.Node) bool { return !graph.Reaches(node) })
}

// Settled reports whether a node that is not on the map can be taken to be out of reach. Nothing says when that changes.
func (m *Map) Settled() bool {
	e := m.env
	sendsMap := func(l *link.Link) bool { return !l.Adverts.Synced && !l.Stalled && e.Now-l.UpAt < SlowPeerGrace }
	return !slices.ContainsFunc(m.Links.All, sendsMap) && (e.Now >= e.StartedAt+PeerGrace || m.MetPeers() && (!m.isHub || !m.Restarted))
}

func (m *Map) peers() (peers [][]byte) {
	for _, l := range m.Links.All {
		peers = append(peers, l.Peer[:])
	}
	return peers
}

// saveNode stores the format, and who the neighbours are, so that the next start knows whom to wait for.
func (m *Map) saveNode(peers [][]byte) {
	m.env.Disk.Put([]byte{journal.KeyNode}, pb.Marshal(&pb.StoredNode{Publisher: m.env.Publisher[:], Neighbours: peers, Format: journal.Format}))
}

func (m *Map) loadNode() error {
	var p pb.StoredNode
	err := m.env.Disk.Scan([]byte{journal.KeyNode}, func(_, value []byte) error {
		d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
		if p.Format > journal.Format {
			return fmt.Errorf("%w: the store has format %d and this program reads format %d; upgrade Hearsay", engine.ErrNewerFormat, p.Format, journal.Format)
		}
		publisher := identity.Engine(d.Key(p.Publisher))
		for _, node := range p.Neighbours {
			m.formerPeers = append(m.formerPeers, d.Key(node))
		}
		if d.Err != nil {
			return journal.Damaged("the node's state")
		}
		m.Restarted = true
		if publisher != m.env.Publisher {
			m.env.Log.Warn("the publisher key has changed, so this node publishes as a new publisher", "was", publisher, "now", m.env.Publisher)
		}
		return nil
	})
	if p.Format < journal.Format { // the first commit says so, and is the first that could hold anything new
		m.Upgraded = true
		m.saveNode(p.Neighbours)
	}
	return err
}
