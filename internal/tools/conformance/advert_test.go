package conformance

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/messages"
)

type (
	topicEdit = func(*pb.TopicAdvert)
	nodeEdit  = func(*pb.NodeAdvert)
)

func chatGrant(edits ...topicEdit) []byte {
	return edited(&pb.TopicAdvert{Topic: chat, Name: "chat", Publisher: alice.public, Created: noon, Version: noon}, edits...)
}

func topicAdvert(key signer, body []byte) []byte {
	return field(1, pb.Marshal(key.signed("topic-advert", body)))
}

func chatAdvert(edits ...topicEdit) []byte { return topicAdvert(chatKey, chatGrant(edits...)) }

func ownedAdvert(edits ...topicEdit) []byte {
	return topicAdvert(ownerKey, edited(&pb.TopicAdvert{Topic: owned, Publisher: alice.public, Created: noon, Version: noon}, edits...))
}

// advertNamed is signed with the key that name derives, as it stands.
func advertNamed(name string) []byte {
	key := topicSigner(name)
	return topicAdvert(key, chatGrant(func(a *pb.TopicAdvert) { a.Topic, a.Name = join([]byte{0}, key.public), name }))
}

func forBob(a *pb.TopicAdvert) { a.Publisher = bob.public }

func nodeAdvert(node signer, edits ...nodeEdit) []byte {
	body := edited(&pb.NodeAdvert{Node: node.public, Version: noon, Created: noon, Epoch: 7}, edits...)
	return field(2, pb.Marshal(node.signed("node-advert", body)))
}

func engineAdvert(engine signer, node []byte, extra ...byte) []byte {
	body := pb.Marshal(&pb.EngineAdvert{Engine: engine.public, Node: node, Version: noon, Created: noon})
	return field(3, pb.Marshal(engine.signed("engine-advert", join(body, extra))))
}

func nestedGroups(depth int) []byte {
	return join(slices.Repeat([]byte{15<<3 | 3}, depth), slices.Repeat([]byte{15<<3 | 4}, depth))
}

func advertVectors() []vector {
	named := func(edit topicEdit) object { return input(chatAdvert(edit)) }
	own := func(edit topicEdit) object { return input(ownedAdvert(edit)) }
	body := func(parts ...[]byte) object { return input(topicAdvert(chatKey, join(parts...))) }
	node := func(edit nodeEdit) object { return input(nodeAdvert(nodeA, edit)) }
	tags := func(tags ...string) object { return named(func(a *pb.TopicAdvert) { a.Tags = tags }) }
	addresses := func(list ...string) object { return node(func(a *pb.NodeAdvert) { a.Addresses = list }) }
	padded := func(size int) object { return body(chatGrant(), field(99, filler(size-len(chatGrant())-4))) }
	low, high := join(make([]byte, 31), []byte{0xff}), join([]byte{0x80}, make([]byte, 31))
	return []vector{
		valid("a named topic", input(chatAdvert())),
		valid("the most tags, and the longest", tags("1", "2", "3", "4", "5", "6", "two words", strings.Repeat("x", 64))),
		valid("withdrawn", named(func(a *pb.TopicAdvert) { a.State = pb.TopicAdvert_WITHDRAWN })),
		valid("a version above any grant's rank", named(func(a *pb.TopicAdvert) { a.Version = 1<<64 - 1 })),
		valid("a private topic", own(func(a *pb.TopicAdvert) { a.Private = true })),
		valid("revoked", own(func(a *pb.TopicAdvert) { a.State, a.LastSeq = pb.TopicAdvert_REVOKED, 41 })),
		valid("deleted", own(func(a *pb.TopicAdvert) { a.State, a.Publisher = pb.TopicAdvert_DELETED, nil })),
		valid("deleted, with a publisher of zeros", own(func(a *pb.TopicAdvert) { a.State, a.Publisher = pb.TopicAdvert_DELETED, make([]byte, 32) })),
		valid("an unknown field in the body", body(chatGrant(), unknownField)),
		valid("an unknown field outside the signature", input(join(chatAdvert(), unknownField))),
		valid("fields out of order", body(field(6, []byte("chat")), field(3, alice.public), field(1, chat))),
		valid("a second publisher, which stands", body(chatGrant(), field(3, bob.public))),
		valid("a known field of the wrong wire type", body(chatGrant(), varintField(3, 1))),
		valid("a varint longer than it need be", body(chatGrant(), []byte{5 << 3, 0x81, 0x80, 0})),
		valid("a state with bits above the low 32", body(chatGrant(), varintField(7, 1<<32|1))),
		valid("a tag and a length longer than they need be", body(chatGrant(), []byte{2<<3 | 0x82, 0, 0x81, 0, 'x'})),
		valid("groups nested as deep as they may be", input(join(chatAdvert(), nestedGroups(10_001)))),
		valid("a field number of 2^31 - 1 inside a group", body(chatGrant(), []byte{15<<3 | 3}, varintField(1<<31-1, 0), []byte{15<<3 | 4})),
		valid("an unknown group", body(chatGrant(), []byte{15<<3 | 3}, field(3, bob.public), []byte{15<<3 | 4})),
		valid("a name that is not in NFC", input(advertNamed("cafe\u0301"))),
		valid("a name that only Unicode 16 and later would compose", input(advertNamed("\U000105d2\u0307"))),
		valid("the largest body", padded(2048)),
		valid("a node", node(func(a *pb.NodeAdvert) {
			a.Addresses, a.Links = []string{"/ip4/192.0.2.1/tcp/4001"}, [][]byte{low, high}
			a.Follows, a.Holds, a.Busy = []uint64{0xff, 0x100, 1 << 63}, []uint64{5, 5}, true
		})),
		valid("a node with nothing to list", input(nodeAdvert(nodeA))),
		valid("topics that are not packed", node(func(a *pb.NodeAdvert) { a.ProtoReflect().SetUnknown(unpacked("31010000000000000031ff00000000000000")) })),
		valid("a node that names its protocol", node(func(a *pb.NodeAdvert) { a.Protocol = 2 })),
		valid("an engine", input(engineAdvert(alice, nodeA.public))),
		valid("an engine that has left", input(engineAdvert(alice, nil))),

		later("a fourth kind", "advert.kind", input(field(4, pb.Marshal(alice.signed("other", nil))))),
		later("a fifth state", "topic-advert.state", own(func(a *pb.TopicAdvert) { a.State = 4 })),

		invalid("cut short", "encoding.protobuf", "advert", input(chatAdvert()[:100])),
		invalid("a field number of 0", "encoding.protobuf", "topic-advert", body(chatGrant(), []byte{0, 0})),
		invalid("a field number of 2^29", "encoding.protobuf", "topic-advert", body(chatGrant(), varintField(1<<29, 0))),
		invalid("a varint of 65 bits", "encoding.protobuf", "topic-advert", body(chatGrant(), unpacked("28(ff*9)02"))),
		invalid("groups nested too deep", "encoding.protobuf", "advert", input(join(chatAdvert(), nestedGroups(10_002)))),
		invalid("a group that does not end", "encoding.protobuf", "topic-advert", body(chatGrant(), []byte{15<<3 | 3})),
		invalid("a tag that is not UTF-8", "encoding.protobuf", "UTF-8", body(chatGrant(), field(2, []byte{0xff}))),
		invalid("a short publisher", "encoding.sizes", "31 bytes", named(func(a *pb.TopicAdvert) { a.Publisher = a.Publisher[:31] })),
		invalid("a third kind of topic", "encoding.sizes", "topic identity", own(func(a *pb.TopicAdvert) { a.Topic = join([]byte{2}, ownerKey.public) })),
		invalid("signed by the publisher", "signature", "bad signature", input(topicAdvert(alice, chatGrant()))),
		invalid("signed as another kind", "signature", "bad signature", input(field(1, pb.Marshal(chatKey.signed("node-advert", chatGrant()))))),
		invalid("a node signed by another", "signature", "bad signature", node(func(a *pb.NodeAdvert) { a.Node = nodeB.public })),
		invalid("an engine signed by another", "signature", "bad signature", input(engineAdvert(alice, nodeA.public, field(1, bob.public)...))),
		invalid("a body one byte too large", "advert.size", "2049 bytes", padded(2049)),
		invalid("an engine's body too large", "advert.size", "too large", input(engineAdvert(alice, nodeA.public, field(99, filler(512))...))),
		invalid("nine tags", "topic-advert.tags", "9 tags", tags(slices.Repeat([]string{"x"}, 9)...)),
		invalid("an empty tag", "topic-advert.tags", "tag", tags("")),
		invalid("a long tag", "topic-advert.tags", "tag", tags(strings.Repeat("x", 65))),
		invalid("a control character in a tag", "topic-advert.tags", "tag", tags("a\u0085")),
		invalid("no publisher", "topic-advert.publisher", "names a publisher", named(func(a *pb.TopicAdvert) { a.Publisher = nil })),
		invalid("deleted, with a publisher", "topic-advert.publisher", "names a publisher", own(func(a *pb.TopicAdvert) { a.State = pb.TopicAdvert_DELETED })),
		invalid("an owned topic with a name", "topic-advert.owned", "no name", own(func(a *pb.TopicAdvert) { a.Name = "chat" })),
		invalid("a named topic revoked", "topic-advert.named", "open to all", named(func(a *pb.TopicAdvert) { a.State = pb.TopicAdvert_REVOKED })),
		invalid("a named topic private", "topic-advert.named", "open to all", named(func(a *pb.TopicAdvert) { a.Private = true })),
		invalid("the name of another topic", "topic-advert.name", "derive", named(func(a *pb.TopicAdvert) { a.Name = "news" })),
		invalid("a name that derives the topic only in NFC", "topic-advert.name", "derive", input(topicAdvert(topicSigner("caf\u00e9"), chatGrant(func(a *pb.TopicAdvert) {
			a.Topic, a.Name = join([]byte{0}, topicSigner("caf\u00e9").public), "cafe\u0301"
		})))),
		invalid("a name with a space", "topic-advert.name", "derive", input(advertNamed("a b"))),
		invalid("33 addresses", "node-advert.addresses", "33 addresses", addresses(slices.Repeat([]string{"/x"}, 33)...)),
		invalid("a long address", "node-advert.addresses", "too long", addresses(strings.Repeat("x", 513))),
		invalid("too many topics", "node-advert.counts", "topics", node(func(a *pb.NodeAdvert) { a.Follows = make([]uint64, 8193) })),
		invalid("links out of order", "node-advert.order", "order", node(func(a *pb.NodeAdvert) { a.Links = [][]byte{high, low} })),
		invalid("topics out of order", "node-advert.order", "order", node(func(a *pb.NodeAdvert) { a.Holds = []uint64{1 << 63, 1} })),
	}
}

func judgeAdvert(in object) (object, error) {
	advert, err := wire.ParseAdvert(in.bytes("bytes"), nil)
	if advert == nil {
		return nil, cmp.Or(err, messages.ErrLaterVersion) // which is dropped with no error
	}
	var out object
	short := func(key wire.TopicKey) string { return decimal(key) }
	switch a := advert.(type) {
	case *messages.TopicAdvert:
		out = object{
			"kind": "topic", "topic": topicOut(a.Topic), "name": a.Name, "publisher": hex32(a.Publisher),
			"tags": append([]string{}, a.Tags...), "state": decimal(a.State), "last_seq": decimal(a.LastSeq), "private": a.Private,
		}
	case *wire.NodeAdvert:
		out = object{
			"kind": "node", "node": hex32(a.Node), "addresses": append([]string{}, a.Addresses...), "links": each(a.Links, hex32),
			"follows": each(a.Follows, short), "holds": each(a.Holds, short), "busy": a.Busy, "epoch": decimal(a.Epoch),
		}
	case *messages.EngineAdvert:
		out = object{"kind": "engine", "engine": hex32(a.Engine), "node": hex32(a.Node)}
	}
	listing := directory.ListingOf(advert)
	out["key"], out["rank"] = hex.EncodeToString(listing.Key[:]), decimal(listing.Rank)
	return out, nil
}
