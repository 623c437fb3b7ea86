// Package netmap is what a node knows of the network and says of itself. It takes and spreads
// adverts, draws the map from them, keeps the roster of known nodes current, and finds paths.
package netmap

import (
	"cmp"
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/roster"
	"github.com/hearsay/hearsay/messages"
)

const (
	// A change goes out, or is acted on, at once. The next waits for baseDelay, and
	// delayPerItem for each node and topic, which keeps the cost of churn flat.
	baseDelay    = 5 * env.Millisecond
	delayPerItem = env.Millisecond / 5
	maxBaseDelay = env.Second / 2
	// A new map costs each topic about a fifth of delayPerTreeNode for each node.
	delayPerTreeNode = 2 * env.Millisecond / 1000
	// Every node verifies every advert. So the wait between a node's own adverts also grows by delayPerCheck for the nodes
	// times the adverts lately heard, or an overloaded network would stall links, advertise that, and overload itself further.
	delayPerCheck = 400 * env.Millisecond / 1000
	maxDelay      = 10 * env.Second
)

// Topics is what the map needs of the node's topics.
type Topics interface {
	Len() int
	// Advertise lists the topics in the node's next advert.
	Advertise(*wire.NodeAdvert)
	// IsOwn reports whether the node reads or publishes on a topic.
	IsOwn(identity.Topic) bool
	// Heed takes an advert that is news.
	Heed(*messages.TopicAdvert)
	// ForgetNode stops counting on a node that has left the roster.
	ForgetNode(identity.Node, identity.Engine)
	// MapChanged follows each new Graph.
	MapChanged()
}

// Map is the network as one node sees it.
type Map struct {
	Directory *directory.Directory
	Roster    *roster.Roster
	Links     *link.Table
	Adverts   Adverts
	Kept      Kept
	Own       OwnAdvert

	// Graph was drawn at DrawnAt, and may lag behind the adverts for a moment.
	Graph   *directory.Graph
	DrawnAt int64
	// Restarted says that the store is from an earlier start, and Upgraded that it had an earlier format.
	Restarted, Upgraded bool

	env    *env.Env
	topics Topics
	// formerPeers were the neighbours before the restart.
	formerPeers []identity.Node
}

// New returns the map that the node's store holds. It has no Graph until Start.
func New(e *env.Env, topics Topics) (*Map, error) {
	m := &Map{env: e, topics: topics, Directory: directory.New(), Roster: roster.New()}
	m.Links = link.NewTable(e, m.Directory, m.Roster)
	m.Adverts = Adverts{m: m, sweepAt: e.Now + sweepEvery}
	m.Kept = Kept{m: m, keys: map[wire.AdvertKey]bool{}}
	m.Own = OwnAdvert{m: m, epoch: e.Random.Uint64()}
	if err := m.loadNode(); err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	return m, cmp.Or(m.Kept.load(), m.loadRoster())
}

// Start signs the node's first advert, once its topics are loaded, and draws the first Graph.
func (m *Map) Start() {
	m.Own.renew().Do()()
	m.redraw()
}

// Refresh renews the node's advert and the Graph, if they are stale and it is not too soon.
func (m *Map) Refresh() {
	e, nodes, topics := m.env, int64(len(m.Graph.Nodes())), int64(m.topics.Len())
	delay := min(baseDelay+delayPerItem*(nodes+topics), maxBaseDelay)
	if e.AdvertStale && !m.Own.signing && e.Due(m.Own.renewedAt+max(delay, min(m.Adverts.recentChurn()*int64(m.Directory.Nodes())*delayPerCheck, maxDelay))) {
		if sign := m.Own.renew(); sign != nil {
			e.Start(sign)
		}
	}
	if e.MapStale && e.Due(m.DrawnAt+max(delay, min(delayPerTreeNode*nodes*topics, maxDelay))) {
		m.redraw()
	}
	m.saveRoster()
}

func (m *Map) redraw() {
	e := m.env
	m.Graph, m.DrawnAt = m.Directory.Graph(m.Own.Latest, m.Links.Fresh()), e.Now
	e.MapStale, e.ActiveAt = false, e.Now
	m.Adverts.revive()
	m.updateRoster()
	m.topics.MapChanged()
}

// Current returns a Graph that is not stale, for questions that cannot wait for Refresh.
func (m *Map) Current() *directory.Graph {
	if m.env.MapStale {
		m.redraw()
	}
	return m.Graph
}

// LinkUp adds a neighbour, which has said hello.
func (m *Map) LinkUp(peer identity.Node, hello *wire.Hello) error {
	l, err := m.Links.Add(peer, hello)
	if err != nil {
		return err
	}
	l.Adverts.OfferAll(m.Graph)
	m.saveNode(m.peers())
	m.Roster.LinkUp(peer)
	m.env.Notify(messages.NodeConnected{Node: peer})
	return nil
}

// LinkDown removes a neighbour, whose stream ended with err.
func (m *Map) LinkDown(l *link.Link, err error) {
	m.Links.Remove(l)
	m.Roster.LinkDown(l.Peer, link.CauseOfEnd(err), m.env.Now)
	if len(m.Links.All) > 0 && !m.env.Stopped {
		m.saveNode(m.peers())
	}
	m.env.Notify(messages.NodeDisconnected{Node: l.Peer})
}

// NodeOf returns the node that a publisher lives on, or zero if that is not known.
func (m *Map) NodeOf(publisher identity.Engine) identity.Node {
	if advert := m.Directory.Engine(publisher); advert != nil {
		return advert.Node
	}
	if known := m.Roster.ByPublisher(publisher); known != nil {
		return known.ID
	}
	return identity.Node{}
}
