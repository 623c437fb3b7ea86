package conformance

import (
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/internal/format/pattern"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/runner/mux"
	"github.com/hearsay/hearsay/messages"
)

type (
	profileEdit = func(*pb.Profile)
	selector    = pb.Selectors_Selector
)

// profile describes node A as a leaf, with the engine of its Hello.
func profile(edits ...profileEdit) *pb.Profile {
	p := &pb.Profile{Node: nodeA.public, Publisher: alice.public, Name: []byte("shop-3"), Epoch: 7, Protocol: 2, Stores: true, Leaf: true}
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func fullNode(p *pb.Profile) { p.Name, p.Leaf = []byte("office"), false }

func leafVectors() []vector {
	from := func(kind string, m proto.Message) object {
		in := ofKind(kind, pb.Marshal(m))
		in["sender"], in["engine"] = packed(nodeA.public), packed(alice.public)
		return in
	}
	hello := func(version uint32, leaf bool) object {
		return from("hello", &pb.Hello{Version: version, Engine: engineAdvert(alice, nodeA.public), Leaf: leaf})
	}
	welcome := func(hub *pb.Profile, buckets int, refusal string) object {
		return from("welcome", &pb.Welcome{Hub: hub, Buckets: make([]uint64, buckets), Refusal: refusal})
	}
	interest := func(i *pb.Interest) object { return from("interest", i) }
	leaf := func(edit profileEdit) object { return interest(&pb.Interest{Leaf: profile(edit)}) }
	topics := func(raw ...[]byte) object { return interest(&pb.Interest{Topics: join(raw...)}) }
	selecting := func(list ...*selector) object { return interest(&pb.Interest{Selectors: &pb.Selectors{List: list}}) }
	tags := func(count int) *selector { return &selector{Pattern: ">", Tags: make([]string, count)} }
	picks := func(s *selector, advert []byte) object {
		in := selecting(s)
		in["kind"], in["advert"] = "selection", packed(advert)
		return in
	}
	hub, tagged := profile(fullNode), chatAdvert(func(a *pb.TopicAdvert) { a.Tags = []string{"red", "blue"} })
	return []vector{
		valid("a full node's Hello", hello(2, false)),
		valid("a leaf's Hello", hello(2, true)),
		valid("a Hello of version 1, which is no leaf's", hello(1, true)),

		valid("a Welcome", from("welcome", &pb.Welcome{Hub: hub, Buckets: []uint64{0, math.MaxUint64}})),
		valid("a Welcome with a refusal", welcome(hub, 1, "no room\n")),
		valid("a Welcome with the most buckets", welcome(hub, 16384, "")),
		valid("a hub that names no publisher", welcome(&pb.Profile{Node: nodeA.public}, 1, "")),
		invalid("a Welcome with no hub", "encoding.sizes", "key", welcome(nil, 1, "")),
		invalid("another node's Welcome", "profile.sender", "another node's", welcome(&pb.Profile{Node: nodeC.public}, 1, "")),
		invalid("a Welcome with no buckets", "buckets.count", "no buckets", welcome(hub, 0, "")),
		invalid("a Welcome with too many buckets", "buckets.count", "too many buckets", welcome(hub, 16385, "")),
		invalid("a Welcome with a long refusal", "ack.refusal", "refusal", welcome(hub, 1, string(filler(513)))),

		valid("a Reach", from("reach", &pb.Reach{Nodes: 50})),
		valid("the Reach of a hub that cannot store", from("reach", &pb.Reach{})),

		valid("an empty Interest", interest(&pb.Interest{})),
		valid("a first Interest", interest(&pb.Interest{
			Leaf: profile(), Buckets: 2, Cleared: []uint32{1}, Topics: join(chat, []byte{1 | 32}, owned, []byte{2 | 4}),
			Selectors: &pb.Selectors{List: []*selector{{Pattern: "logs.>"}, {Topic: owned}, {Pattern: ">", Owned: true, Tags: []string{"red"}, Publishers: [][]byte{bob.public}}}},
		})),
		valid("a leaf on standby", interest(&pb.Interest{Leaf: profile(), Standby: true, Compares: true})),
		valid("a temporary leaf with queues, and the longest name", leaf(func(p *pb.Profile) {
			p.Temporary, p.Stores, p.Queues, p.Name = true, false, join(be64(0xff), be64(1<<63)), []byte(strings.Repeat("\u00e9", 32))
		})),
		valid("queues out of order, which count as none", leaf(func(p *pb.Profile) { p.Queues = join(be64(2), be64(1)) })),
		valid("too many queues, which count as none", leaf(func(p *pb.Profile) { p.Queues = make([]byte, 8*513) })),
		invalid("a name one byte too long", "profile.name", "name", leaf(func(p *pb.Profile) { p.Name = filler(65) })),
		invalid("a name that is not UTF-8", "profile.name", "name", leaf(func(p *pb.Profile) { p.Name = []byte{0xff} })),
		invalid("a name with a control character", "profile.name", "name", leaf(func(p *pb.Profile) { p.Name = []byte("a\n") })),
		invalid("a short publisher", "encoding.sizes", "not 32 bytes", leaf(func(p *pb.Profile) { p.Publisher = alice.public[:31] })),
		invalid("another node's Interest", "profile.sender", "another node", leaf(func(p *pb.Profile) { p.Node = nodeC.public })),
		invalid("another publisher than Hello's", "profile.sender", "another node", leaf(func(p *pb.Profile) { p.Publisher = bob.public })),
		invalid("a leaf that says it is none", "profile.sender", "another node", leaf(fullNode)),

		valid("the last of the most buckets", interest(&pb.Interest{Buckets: 16384, Cleared: []uint32{16383, 0, 0}})),
		invalid("an Interest with too many buckets", "buckets.count", "no such bucket", interest(&pb.Interest{Buckets: 16385})),
		invalid("a bucket beyond the last", "buckets.chosen", "no such bucket", interest(&pb.Interest{Buckets: 2, Cleared: []uint32{2}})),
		invalid("a bucket cleared where there are none", "buckets.chosen", "no such bucket", interest(&pb.Interest{Cleared: []uint32{0}})),
		invalid("more cleared than there are buckets", "buckets.chosen", "no such bucket", interest(&pb.Interest{Buckets: 1, Cleared: []uint32{0, 0}})),

		valid("a topic that is added and then removed", topics(chat, []byte{1}, chat, []byte{0})),
		valid("the most topics", topics(make([]byte, 34*16384))),
		invalid("too many topics", "interest.topics", "wrong length", topics(make([]byte, 34*16385))),
		invalid("a topic with no byte for its use", "interest.topics", "wrong length", topics(chat)),
		invalid("a topic of a third kind", "encoding.sizes", "topic", topics([]byte{2}, chatKey.public, []byte{1})),

		valid("no selectors, which ends the earlier ones", selecting()),
		valid("the most selectors", selecting(slices.Repeat([]*selector{{}}, 256)...)),
		valid("the longest pattern and tag", selecting(&selector{Pattern: string(filler(255)), Tags: []string{string(filler(255))}})),
		valid("the most tags and publishers", selecting(tags(1023), &selector{Publishers: [][]byte{bob.public}})),
		invalid("too many selectors", "interest.selectors", "too many selectors", selecting(slices.Repeat([]*selector{{}}, 257)...)),
		invalid("too many tags and publishers", "interest.selectors", "too many selectors", selecting(tags(1024), &selector{Publishers: [][]byte{bob.public}})),
		invalid("a long pattern", "interest.selectors", "too long", selecting(&selector{Pattern: string(filler(256))})),
		invalid("a long tag", "interest.selectors", "too long", selecting(&selector{Tags: []string{string(filler(256))}})),
		invalid("a selector with a short topic", "encoding.sizes", "topic", selecting(&selector{Topic: chatKey.public})),
		invalid("a selector with an empty publisher", "encoding.sizes", "key", selecting(&selector{Publishers: [][]byte{nil}})),

		valid("a selector of a topic", picks(&selector{Topic: chat}, tagged)),
		valid("a selector of another topic, whose pattern is ignored", picks(&selector{Topic: owned, Pattern: ">"}, tagged)),
		valid("a pattern picks a name", picks(&selector{Pattern: "*"}, tagged)),
		valid("a pattern picks no owned topic", picks(&selector{Pattern: ">"}, ownedAdvert())),
		valid("owned picks one, whatever the pattern", picks(&selector{Pattern: "news", Owned: true}, ownedAdvert())),
		valid("an empty selector picks nothing", picks(&selector{}, tagged)),
		valid("one tag and one publisher are enough", picks(&selector{Pattern: ">", Tags: []string{"green", "blue"}, Publishers: [][]byte{bob.public, alice.public}}, tagged)),
		valid("none of the tags", picks(&selector{Topic: chat, Tags: []string{"Red"}}, tagged)),
		valid("none of the publishers", picks(&selector{Topic: chat, Tags: []string{"red"}, Publishers: [][]byte{bob.public}}, tagged)),
	}
}

func judgeLeaf(in object) (object, error) {
	kind := in.text("kind")
	switch kind {
	case "hello":
		hello, _, err := openLink(link(frame(kind, in.bytes("bytes"))), &mux.Shared{}).read()
		if err != nil {
			return nil, err
		}
		return object{"leaf": hello.Leaf}, nil
	case "selection":
		interest := must(parseFrame("interest", in.bytes("bytes"))).(*wire.Interest)
		return object{"picks": pattern.Selects(interest.Selectors[0], must(messages.ParseTopicAdvert(in.bytes("advert"))))}, nil
	}
	parsed, err := parseFrame(kind, in.bytes("bytes"))
	if err != nil {
		return nil, err
	}
	switch f := parsed.(type) {
	case *wire.Welcome:
		return object{"hub": profileOut(f.Hub), "buckets": abridge(f.Buckets, number), "refusal": f.Refusal}, nil
	case *wire.Reach:
		return object{"nodes": decimal(f.Nodes)}, nil
	}
	return interestOut(parsed.(*wire.Interest)), nil
}

func interestOut(i *wire.Interest) object {
	out := object{
		"leaf": "", "standby": i.Standby, "compares": i.Compares, "buckets": decimal(i.Buckets), "cleared": abridge(i.Cleared, number), "selectors": "",
		"topics": abridge(i.Topics, func(t wire.LeafTopic) object { return object{"topic": topicOut(t.Topic), "use": decimal(t.Use)} }),
	}
	if i.Leaf != nil {
		out["leaf"] = profileOut(i.Leaf)
	}
	if i.Selectors != nil {
		out["selectors"] = abridge(i.Selectors, func(s wire.Selector) object {
			return object{
				"topic": optionalTopicOut(s.Topic), "pattern": s.Pattern, "owned": s.Owned,
				"tags": abridge(s.Tags, strings.Clone), "publishers": abridge(s.Publishers, hex32),
			}
		})
	}
	return out
}

func profileOut(p *wire.Profile) object {
	return object{
		"node": hex32(p.Node), "publisher": hex32(p.Publisher), "name": p.Name, "epoch": decimal(p.Epoch), "protocol": decimal(p.Protocol),
		"temporary": p.Temporary, "stores": p.Stores, "leaf": p.Leaf, "queues": abridge(p.Queues, number),
	}
}
