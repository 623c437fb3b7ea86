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
// h holds, b follows but is busy, and - does neither. The leaves of F follow and those of H hold. P follows by a pattern,
// and q by one that does not match. l follows and k holds in a list, and z has a list that gives no use. x holds, with a use that says it follows.
// A link is "0-1", or "0>1" if only 0 lists it.
func network(roles, links string, more ...[]byte) object {
	nodes := sortedNodes(len(roles))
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
			case 'F':
				a.Follows, a.Uses, a.Hub = short, []byte{byte(wire.LeavesFollow)}, true
			case 'H':
				a.Holds, a.Uses, a.Hub = short, []byte{byte(wire.LeavesHold)}, true
			case 'x':
				a.Holds, a.Uses = short, []byte{byte(wire.Follows)}
			case 'P':
				a.Patterns = [][]byte{patternOf(wire.Follows, "news"), patternOf(wire.LeavesFollow, "*")}
			case 'q':
				a.Patterns = [][]byte{patternOf(wire.Follows, "chat.>"), patternOf(0, ">")}
			}
		}))
		if use, lists := map[rune]wire.Use{'l': wire.Follows, 'k': wire.Holds, 'z': 0}[role]; lists {
			adverts = append(adverts, topicList(nodes[i], listing(listed(binary.BigEndian.Uint64(chatKey.public), use))))
		}
	}
	return object{"topic": packed(chat), "adverts": each(append(adverts, more...), packed)}
}

func sortedNodes(count int) []signer {
	nodes := make([]signer, count)
	for i := range nodes {
		nodes[i] = newSigner(fmt.Sprint("node ", i))
	}
	slices.SortFunc(nodes, func(a, b signer) int { return bytes.Compare(a.public, b.public) })
	return nodes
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

		valid("hubs whose leaves follow and hold", network("H-F-", "0-1 1-2 1-3")),
		valid("a hub whose leaves follow costs what a follower does", network("f-FFFf", "0-1 1-5 0-2 2-3 3-4 4-5")),
		valid("a hub whose leaves hold costs what a relay does, and is no root", network("Hf-Hf", "0-1 1-2 1-3 2-4 3-4")),
		valid("a use that contradicts its list", network("x-h", "0-1 1-2")),
		valid("topics in lists", network("k-lz", "0-1 1-2 1-3")),
		valid("a list that is replaced, and one whose node has no advert", network("lfk", "0-1 1-2", topicList(sortedNodes(3)[0], func(l *pb.TopicList) { l.Version++ }), topicList(nodeA))),
		valid("uses in an advert and in a list add up", network("h-h", "0-1 1-2", topicList(sortedNodes(3)[2], listing(listed(binary.BigEndian.Uint64(chatKey.public), wire.Follows))))),
		valid("patterns that match and that do not", network("h-Pq", "0-1 1-2 1-3", chatAdvert())),
		valid("a pattern, and no advert that gives the name", network("h-Pq", "0-1 1-2 1-3")),
		valid("an advert that is live by a pattern alone", network("P-", "0-1", chatAdvert(), advertNamed("logs.error"), ownedAdvert())),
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
		branch := table.Graph(node, nil).Branch(table.Uses(must(identity.TopicFromBytes(in.bytes("topic")))))
		tree[hex32(node.Node)] = each(branch.Tree, hex32)
	}
	digests, _ := table.Sweep(directory.Scene{Graph: table.Graph(nodes[0], nil)}, noon, false)
	out := object{"tree": tree, "digest": decimal(digests.All)}
	if digests.Version1 != digests.All {
		out["digest_version_1"] = decimal(digests.Version1)
	}
	return out, nil
}
