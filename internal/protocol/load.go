package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// subscriberGrace is how long after its start a node follows a topic for the subscribers that it had.
const subscriberGrace = 3600 * second

// load rebuilds the node from its store. It reads no events.
func (n *Node) load() error {
	if err := n.loadNode(); err != nil {
		return err
	}
	err := n.disk.Scan([]byte{journal.KeyAdvert}, func(key, value []byte) error {
		advert, err := wire.LoadAdvert(bytes.Clone(value))
		if err != nil {
			return journal.Damaged("advert %x", key)
		}
		listing, _ := n.directory.Add(advert, n.now, true)
		n.directory.Pin(listing.Key, true)
		n.kept[listing.Key] = true
		return nil
	})
	if err != nil {
		return err
	}
	if err := n.disk.Scan([]byte{journal.KeyHead}, n.loadParked); err != nil {
		return err
	}
	if err := n.disk.Scan([]byte{journal.KeyKnown}, n.loadKnown); err != nil {
		return err
	}
	logs, err := n.disk.Load()
	if err != nil {
		return err
	}
	fills := map[*topic][]*journal.Log{}
	for _, log := range logs { // a topic's fills come right after its main log
		n.retained += log.Bytes
		if t := n.byTopic[log.Topic]; t != nil {
			fills[t] = append(fills[t], log)
			continue
		}
		t := n.addTopic(log)
		if t.has(flagFollow) {
			t.followUntil = n.now + subscriberGrace
		}
		for _, c := range log.Chains {
			if c.Advert != nil {
				n.directory.Add(c.Advert, n.now, false)
			}
			// Which heads the node's last run already named is not stored, so its next names them all.
			t.extendFrontier(c.Top.Ref())
		}
	}
	for _, t := range n.topics {
		if err := t.fills.load(fills[t]); err != nil {
			return err
		}
	}
	return cmp.Or(
		n.disk.Scan([]byte{journal.KeyPatterns}, n.loadPatterns),
		n.disk.Scan([]byte{journal.KeyReader}, n.loadReader),
		n.scanByTopic(journal.KeyHeard, func(t *topic, _, value []byte) error { return t.heard.load(value) }),
		n.scanByTopic(journal.KeyHolder, func(t *topic, node, value []byte) error { return t.copies.load(node, value) }),
	)
}

// topicKey returns the key of what is stored about one of a topic's publishers or holders.
func topicKey(kind byte, t *topic, subject [32]byte) []byte {
	return slices.Concat([]byte{kind}, t.id.Bytes(), subject[:])
}

// scanByTopic visits what was stored under topicKey.
func (n *Node) scanByTopic(kind byte, visit func(t *topic, subject, value []byte) error) error {
	return n.disk.Scan([]byte{kind}, func(key, value []byte) error {
		var d wire.Decoder
		split := min(len(identity.Topic{}.Bytes()), len(key))
		if t := n.byTopic[d.Topic(key[:split])]; t == nil || visit(t, key[split:], value) != nil {
			return journal.Damaged("the record %c %x", kind, key)
		}
		return nil
	})
}

func (n *Node) loadNode() error {
	n.startedAt, n.mayBeRestored = n.now, !n.cfg.NewKey
	var stored *pb.StoredNode
	err := n.disk.Scan([]byte{journal.KeyNode}, func(_, value []byte) error {
		var p pb.StoredNode
		d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
		if p.Format > journal.Format {
			return fmt.Errorf("%w: the store has format %d and this program reads format %d; upgrade Hearsay", engine.ErrNewerFormat, p.Format, journal.Format)
		}
		publisher := identity.Engine(d.Key(p.Publisher))
		for _, node := range p.Neighbours {
			n.expected = append(n.expected, d.Key(node))
		}
		if d.Err != nil {
			return journal.Damaged("the node's state")
		}
		stored = &p
		if publisher != n.engine {
			n.cfg.Log.Warn("the publisher key has changed, so this node publishes as a new publisher", "was", publisher, "now", n.engine)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the store: %w", err)
	}
	n.mayBeRestored = n.mayBeRestored || stored != nil
	if stored.GetFormat() < journal.Format { // the first commit says so, and is the first that could hold anything new
		n.disk.Put([]byte{journal.KeyNode}, pb.Marshal(&pb.StoredNode{Publisher: n.engine[:], Neighbours: stored.GetNeighbours(), Format: journal.Format}))
	}
	return nil
}

// saveNode stores who the neighbours are, so that the next start knows whom to wait for.
func (n *Node) saveNode() {
	p := &pb.StoredNode{Publisher: n.engine[:], Format: journal.Format}
	for _, l := range n.links {
		p.Neighbours = append(p.Neighbours, l.peer[:])
	}
	n.disk.Put([]byte{journal.KeyNode}, pb.Marshal(p))
}
