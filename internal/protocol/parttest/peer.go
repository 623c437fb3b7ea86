package parttest

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/messages"
)

// Peer is a node and its publisher, whose keys follow from the name.
type Peer string

// The peers. Self is the node of a Rig.
const (
	Self Peer = "self"
	Ann  Peer = "ann"
	Bob  Peer = "bob"
	Cat  Peer = "cat"
)

func (p Peer) key(use string) identity.Key {
	return identity.KeyFromSeed(sha256.Sum256([]byte(use + string(p))))
}

// Node returns the node's identity.
func (p Peer) Node() identity.Node { return p.key("node").Node() }

// Publisher returns the publisher's identity.
func (p Peer) Publisher() identity.Engine { return p.key("publisher").Engine() }

// Config returns cfg with the peer's keys and store.
func (p Peer) Config(cfg env.Config, store *Store) env.Config {
	cfg.Key, cfg.NodeKey, cfg.Store = p.key("publisher"), p.key("node"), store
	return cfg
}

// Hello returns the first frame that the peer sends.
func (p Peer) Hello() *wire.Hello {
	return &wire.Hello{Version: wire.Version, Engine: messages.NewEngineAdvert(p.key("publisher"), p.Node(), time.Unix(0, Start))}
}

// Grant returns the advert under which the peer publishes on a named topic.
func (p Peer) Grant(name string) *messages.TopicAdvert {
	id, key, err := identity.NamedTopic(name)
	must(err)
	a := &messages.TopicAdvert{Topic: id, Name: name, Publisher: p.Publisher(), Version: 1}
	must(a.Sign(key))
	return a
}

// Advert returns the node's advert, which says that it holds TopicName.
func (p Peer) Advert(version uint64, links ...Peer) *wire.NodeAdvert {
	a := &wire.NodeAdvert{
		Version: version, Created: time.Unix(0, Start), Protocol: wire.Version, Name: string(p), Publisher: p.Publisher(),
		Links: Nodes(links...), Holds: []wire.TopicKey{wire.KeyOf(p.Grant(TopicName).Topic)},
	}
	slices.SortFunc(a.Links, directory.CompareNodes)
	must(a.Sign(p.key("node")))
	return a
}

// Nodes returns the peers' nodes.
func Nodes(peers ...Peer) (nodes []identity.Node) {
	for _, p := range peers {
		nodes = append(nodes, p.Node())
	}
	return nodes
}

// Outbox is a link.Outbox that always has room.
type Outbox []wire.Frame

// Add implements link.Outbox.
func (o *Outbox) Add(frame wire.Frame) { *o = append(*o, frame) }

// Holds implements link.Outbox.
func (*Outbox) Holds(wire.Lane) bool { return false }

// Weight implements link.Outbox.
func (o *Outbox) Weight() (runs, others int) { return 0, len(*o) }

// Batch implements link.Outbox.
func (*Outbox) Batch() int { return 1 << 20 }

// RoundTrip implements link.Outbox.
func (*Outbox) RoundTrip() int64 { return 0 }

func must(err error) {
	if err != nil {
		panic(err)
	}
}
