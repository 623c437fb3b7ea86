package roster

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// Save hands store each node that has changed since the last call, with a nil value for one
// that was forgotten, and reports whether any had. It is handed no temporary node.
func (r *Roster) Save(store func(id identity.Node, value []byte)) (changed bool) {
	if len(r.changed) == 0 {
		return false
	}
	for _, n := range slices.SortedFunc(maps.Values(r.changed), byKey) {
		switch {
		case n.Temporary:
		case r.nodes[n.ID] == nil:
			store(n.ID, nil)
		default:
			p := &pb.StoredKnownNode{Name: n.name, Publisher: record.OptionalBytes(n.Publisher), Online: n.Online, Since: n.Since, Reason: n.Reason, Neighbour: n.Neighbour, Leaf: n.Leaf}
			for i := range n.Links {
				p.Links = append(p.Links, n.Links[i][:])
			}
			store(n.ID, pb.Marshal(p))
		}
	}
	clear(r.changed)
	return true
}

// Load takes back what Save stored, at a start. A node that was online is offline until it is seen again.
func (r *Roster) Load(id, value []byte, now int64) error {
	var p pb.StoredKnownNode
	d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
	n := &Node{ID: d.Key(id), name: p.Name, Since: p.Since, Reason: p.Reason, Neighbour: p.Neighbour, Leaf: p.Leaf}
	for _, link := range p.Links {
		n.Links = append(n.Links, d.Key(link))
	}
	r.nodes[n.ID] = n
	r.countName(n, +1)
	r.setPublisher(n, d.OptionalKey(p.Publisher))
	if p.Online {
		n.Since, n.Reason, r.changed[n.ID] = now, "it has not been seen since this node started", n
	} else {
		delete(r.changed, n.ID)
	}
	return d.Err
}
