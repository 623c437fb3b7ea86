package conformance

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"

	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
)

type listEdit = func(*pb.TopicList)

func listBody(node signer, edits ...listEdit) []byte {
	return edited(&pb.TopicList{Node: node.public, Version: noon}, edits...)
}

func listAdvert(signed *pb.Signed) []byte { return field(8, pb.Marshal(signed)) }

func topicList(node signer, edits ...listEdit) []byte {
	return listAdvert(node.signed("topic-list", listBody(node, edits...)))
}

func listed(key uint64, use wire.Use) []byte { return append(be64(key), byte(use)) }

func listing(topics ...[]byte) listEdit { return func(l *pb.TopicList) { l.Topics = join(topics...) } }

func patternOf(use wire.Use, text string) []byte { return append([]byte{byte(use)}, text...) }

func listVectors() []vector {
	node := func(edit nodeEdit) object { return ofKind("advert", nodeAdvert(nodeA, edit)) }
	uses := func(uses ...byte) object {
		return node(func(a *pb.NodeAdvert) { a.Follows, a.Holds, a.Uses = []uint64{5, 1 << 63}, []uint64{7}, uses })
	}
	patterns := func(list ...[]byte) object { return node(func(a *pb.NodeAdvert) { a.Patterns = list }) }
	list := func(edits ...listEdit) object { return ofKind("advert", topicList(nodeA, edits...)) }
	signed := func(s *pb.Signed) object { return ofKind("advert", listAdvert(s)) }
	padded := func(size int) object {
		body := listBody(nodeA)
		return signed(nodeA.signed("topic-list", join(body, field(99, filler(size-len(body)-4)))))
	}
	match := func(text, name string) object {
		return object{"kind": "match", "pattern": packed([]byte(text)), "name": name}
	}
	all := patternOf(wire.Follows, ">")
	return []vector{
		valid("an advert with no uses", uses()),
		valid("a use for each topic", uses(1|4, 8|2, 16)),
		valid("a bit that has no meaning yet", uses(128|1, 128|8, 128)),
		valid("uses that contradict their lists, each of which counts as absent", uses(2|4, 1|4, 8)),
		valid("uses of 0, which count as absent", uses(0, 0, 0)),
		valid("too few uses, so that all count as absent", uses(1|4, 8)),
		valid("too many uses, so that all count as absent", uses(1|4, 8, 16, 16)),
		valid("a hub", node(func(a *pb.NodeAdvert) { a.Hub = true })),
		valid("patterns", patterns(patternOf(wire.Follows, "logs.>"), patternOf(wire.LeavesFollow, "*.disk"))),
		valid("patterns that are empty or too long, which count as absent", patterns(nil, patternOf(1, ""), patternOf(1, string(filler(256))), patternOf(1, string(filler(255))))),
		valid("a pattern that is no text, and one with no use", patterns(patternOf(1, "\xff\x00"), patternOf(0, ">"))),
		valid("a 17th pattern, which counts as absent though the first does too", patterns(append([][]byte{nil}, slices.Repeat([][]byte{all}, 16)...)...)),

		valid("an empty list", list()),
		valid("a list", list(listing(listed(5, 1), listed(0xff, 2|4), listed(1<<63, 8)), func(l *pb.TopicList) { l.Number = 0x0102 })),
		valid("a topic twice, and one with no use", list(listing(listed(5, 2), listed(5, 1), listed(6, 0)))),
		valid("the most topics, and the highest number and version", list(listing(bytes.Repeat(listed(9, 1), 48)), func(l *pb.TopicList) { l.Number, l.Version = 16383, math.MaxUint64 })),
		valid("the largest list", padded(512)),
		invalid("a list one byte too large", "advert.size", "513", padded(513)),
		invalid("a list with no node", "encoding.sizes", "key", list(func(l *pb.TopicList) { l.Node = nil })),
		invalid("another node's list", "signature", "bad signature", signed(nodeB.signed("topic-list", listBody(nodeA)))),
		invalid("a list signed as a node's advert", "signature", "bad signature", signed(nodeA.signed("node-advert", listBody(nodeA)))),
		invalid("a number too high", "topic-list.number", "too high", list(func(l *pb.TopicList) { l.Number = 16384 })),
		invalid("too many topics", "topic-list.topics", "wrong length", list(listing(bytes.Repeat(listed(9, 1), 49)))),
		invalid("a topic with no byte for its use", "topic-list.topics", "wrong length", list(listing(be64(5)))),
		invalid("topics out of order", "topic-list.order", "order", list(listing(listed(1<<63, 1), listed(0xff, 1)))),

		valid("a name matches itself", match("logs.error", "logs.error")),
		valid("a name does not match a longer one", match("logs", "logs.error")),
		valid("a star is one segment", match("logs.*.disk", "logs.a.disk")),
		valid("a star is not two segments", match("logs.*", "logs.a.disk")),
		valid("a star is not part of a segment", match("lo*", "logs")),
		valid("an arrow is several segments", match("logs.>", "logs.a.disk")),
		valid("an arrow is not no segment", match("logs.>", "logs")),
		valid("what follows an arrow is ignored", match("logs.>.cpu", "logs.a.disk")),
		valid("nothing matches an owned topic, which has no name", match(">", "")),
		valid("a pattern is not put in NFC", match("cafe\u0301", "caf\u00e9")),
	}
}

func judgeList(in object) (object, error) {
	if in.text("kind") == "match" {
		return object{"matches": pattern.Covers(string(in.bytes("pattern")), in.text("name"))}, nil
	}
	advert, err := wire.ParseAdvert(in.bytes("bytes"), nil)
	if err != nil {
		return nil, err
	}
	useOut := func(t wire.TopicUse) object { return object{"key": decimal(t.Key), "use": decimal(t.Use)} }
	if l, ok := advert.(*wire.TopicList); ok {
		listing := directory.ListingOf(l)
		return object{
			"node": hex32(l.Node), "number": decimal(l.Number), "key": hex.EncodeToString(listing.Key[:]), "rank": decimal(listing.Rank), "topics": abridge(l.Topics, useOut),
		}, nil
	}
	a := advert.(*wire.NodeAdvert)
	patternOut := func(p wire.PatternUse) object {
		return object{"pattern": hex.EncodeToString([]byte(p.Pattern)), "use": decimal(p.Use)}
	}
	return object{"topics": abridge(a.Topics(), useOut), "patterns": abridge(a.Patterns, patternOut), "hub": a.Hub}, nil
}
