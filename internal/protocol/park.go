package protocol

import (
	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

// A publisher must never start a topic's seq again. So when an idle topic gives
// up its place to another, the node keeps its own last mark, and nothing else.

// maxParked is how many topics a node can have published on, beside those in use.
const maxParked = 1 << 18

func (t *topic) headKey() []byte { return append([]byte{journal.KeyHead}, t.id.Bytes()...) }

func (t *topic) park() {
	if c := t.log.Chain(t.n.engine); c != nil && c.Top.Seq > 0 && !t.deleted {
		t.n.parked[t.id] = c.Top
		t.n.disk.Put(t.headKey(), pb.Marshal(wire.MarkProto(c.Top)))
	}
}

func (t *topic) unpark() {
	if mark, ok := t.n.parked[t.id]; ok {
		t.log.Skip(mark, mark.Time)
		delete(t.n.parked, t.id)
		t.n.disk.Delete(t.headKey())
	}
}

func (n *Node) loadParked(key, value []byte) error {
	var p pb.Mark
	d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
	if n.parked[d.Topic(key)] = d.Mark(&p); d.Err != nil {
		return journal.Damaged("this node's last event on topic %x", key)
	}
	return nil
}
