package conformance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

// network has a node for each letter of roles, numbered in the order of their keys: f follows,
// h holds, b follows but is busy, and - does neither. A link is "0-1", or "0>1" if only 0 lists it.
func network(roles, links string, more ...[]byte) object {
	nodes := make([]signer, len(roles))
	for i := range nodes {
		nodes[i] = newSigner(fmt.Sprint("node ", i))
	}
	slices.SortFunc(nodes, func(a, b signer) int { return bytes.Compare(a.public, b.public) })
	var adverts [][]byte
	for i, role := range roles {
		adverts = append(adverts, nodeAdvert(nodes[i], func(a *pb.NodeAdvert) {
			for j, other := range nodes {
				for link := range strings.FieldsSeq(links) {
					if from, to := int(link[0]-'0'), int(link[2]-'0'); from == i && to == j || from == j && to == i && link[1] == '-' {
						a.Links = append(a.Links, other.public)
					}
				}
			}
			switch short := []uint64{binary.BigEndian.Uint64(chatKey.public)}; role {
			case 'f', 'b':
				a.Follows, a.Busy = short, role == 'b'
			case 'h':
				a.Holds = short
			}
		}))
	}
	return object{"topic": packed(chat), "adverts": each(append(adverts, more...), packed)}
}

func treeVectors() []vector {
	deletion := ownedAdvert(func(a *pb.TopicAdvert) { a.State, a.Publisher = pb.TopicAdvert_DELETED, nil })
	older := chatAdvert(func(a *pb.TopicAdvert) { a.Version-- })
	return []vector{
		valid("a relay between two ends, and a node off the path", network("h-f-", "0-1 1-2 1-3")),
		valid("a long way through followers beats a relay", network("f-ffff", "0-1 1-5 0-2 2-3 3-4 4-5")),
		valid("of equal paths, the lower key", network("f--f", "0-1 0-2 1-3 2-3")),
		valid("a busy node is no root and the last resort", network("bf--f", "0-1 0-4 1-2 2-3 3-4")),
		valid("a link that one end does not list", network("fff", "0-1 1-2 0>2")),
		valid("no follower", network("h-h", "0-1 1-2")),
		valid("a mesh of ten", network("-hf-bf-hf-", "0-1 0-2 0-5 1-3 2-3 2-4 3-6 4-7 5-6 5-8 6-7 7-9 8-9")),
		valid("adverts that are live, replaced and not live", network("ff", "0-1", chatAdvert(), older, ownedAdvert(), deletion, engineAdvert(alice, nodeA.public))),
	}
}

func judgeTree(in object) (object, error) {
	table := directory.New()
	var nodes []*wire.NodeAdvert
	for _, text := range in["adverts"].([]string) {
		advert, err := wire.ParseAdvert(unpacked(text), nil)
		if err != nil {
			return nil, err
		}
		table.Add(advert, noon, false)
		if node, ok := advert.(*wire.NodeAdvert); ok {
			nodes = append(nodes, node)
		}
	}
	tree := object{}
	for _, node := range nodes {
		branch := table.Graph(node, nil).Branch(wire.KeyOf(must(identity.TopicFromBytes(in.bytes("topic")))))
		tree[hex32(node.Node)] = each(branch.Tree, hex32)
	}
	digest, _ := table.Sweep(table.Graph(nodes[0], nil), noon, false)
	return object{"tree": tree, "digest": decimal(digest)}, nil
}
