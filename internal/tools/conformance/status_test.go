package conformance

import (
	"strings"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func statusVectors() []vector {
	node := func(edit nodeEdit) object { return ofKind("advert", nodeAdvert(nodeA, edit)) }
	named := func(name string) object { return node(func(a *pb.NodeAdvert) { a.Name = []byte(name) }) }
	heads := func(h *pb.Heads) object { h.Topic = chat; return ofKind("heads", pb.Marshal(h)) }
	ahead := func(ref *pb.Ref) object { return heads(&pb.Heads{Ahead: []*pb.Ref{ref}}) }
	three := newRun(alice, blanks(3))
	held, marks := []*pb.Ref{three.head.Last}, []*pb.Mark{{Seq: 3, Time: noon, Head: three.head}}
	cut := func(c *pb.Cut) object { c.Topic = chat; return ofKind("cut", pb.Marshal(c)) }
	return []vector{
		valid("a node that says nothing of itself", ofKind("advert", nodeAdvert(nodeA))),
		valid("a named node that stores", node(func(a *pb.NodeAdvert) {
			a.Protocol, a.Name, a.Publisher, a.Stores = 2, []byte("shop-3"), alice.public, true
		})),
		valid("a temporary node", node(func(a *pb.NodeAdvert) { a.Protocol, a.Temporary = 2, true })),
		valid("temporary and storing, with no protocol", node(func(a *pb.NodeAdvert) { a.Temporary, a.Stores = true, true })),
		valid("the longest name", named(strings.Repeat("\u00e9", 32))),
		valid("a name that Hearsay would not show as it is", named(" shop~3\u00a0")),
		valid("a publisher of zeros", node(func(a *pb.NodeAdvert) { a.Publisher = make([]byte, 32) })),
		valid("a name one byte too long, which is absent", named(strings.Repeat("\u00e9", 32)+"x")),
		valid("a name with a control character, which is absent", named("shop\u0085")),
		valid("a name that is not UTF-8, which is absent", named("shop\xff")),
		valid("a name with an encoded surrogate, which is absent", named("shop\xed\xa0\x80")),
		valid("a name that starts with a byte order mark", named("\ufeffshop")),
		valid("a short publisher, which is absent", node(func(a *pb.NodeAdvert) { a.Name, a.Publisher = []byte("shop"), alice.public[:31] })),
		valid("a long publisher, which is absent", node(func(a *pb.NodeAdvert) { a.Publisher = join(alice.public, []byte{1}) })),
		valid("a bad name beside a good publisher", node(func(a *pb.NodeAdvert) { a.Name, a.Publisher, a.Stores = []byte{0}, alice.public, true })),

		valid("heads of version 1", heads(&pb.Heads{Heads: held})),
		valid("a head, and events ahead", heads(&pb.Heads{Heads: held, Ahead: []*pb.Ref{
			newRun(alice, blanks(2), after(three)).head.Last, {Publisher: bob.public, Seq: 1<<62 - 1, Time: 1<<62 - 1},
		}})),
		valid("ahead, but lower than the head", heads(&pb.Heads{Heads: held, Ahead: []*pb.Ref{{Publisher: alice.public, Seq: 1}}})),
		valid("only a refusal", heads(&pb.Heads{Refusal: "hub does not relay the topic"})),
		valid("the longest refusal", heads(&pb.Heads{Refusal: string(filler(512))})),
		valid("control characters in a refusal", heads(&pb.Heads{Refusal: "\x1b[2Ja\r\nb\x7f\u009b \u061c\u200e\u200f\u2028\u2029\u202a\u202e\u2066\u2069 caf\u00e9\u00a0"})),
		valid("nothing, which ends a refusal", heads(&pb.Heads{})),
		valid("heads with a sum", heads(&pb.Heads{Heads: held, Sum: 1<<63 + 1})),
		invalid("ahead with no publisher", "encoding.sizes", "0 bytes", ahead(&pb.Ref{Seq: 1})),
		invalid("ahead with a seq too high", "ref.seq", "range", ahead(&pb.Ref{Publisher: alice.public, Seq: 1 << 62})),
		invalid("ahead with a time too high", "heads.range", "range", ahead(&pb.Ref{Publisher: alice.public, Seq: 1, Time: 1 << 62})),
		invalid("a refusal one byte too long", "ack.refusal", "refusal", heads(&pb.Heads{Refusal: string(filler(511)) + "\u00e9"})),
		invalid("a refusal that is not UTF-8", "encoding.protobuf", "UTF-8", ofKind("heads", field(1, chat), field(4, []byte{0xff}))),

		valid("a cut of version 1", cut(&pb.Cut{Marks: marks})),
		valid("a cut whose publisher is offline", cut(&pb.Cut{Marks: marks, PublisherOffline: true})),
		valid("a cut whose publisher has just left", cut(&pb.Cut{Marks: marks, PublisherOffline: true, PublisherJustLeft: true})),
		valid("an offline publisher, and no marks", cut(&pb.Cut{PublisherOffline: true})),
	}
}

func judgeStatus(in object) (object, error) {
	if in.text("kind") == "advert" {
		advert, err := wire.ParseAdvert(in.bytes("bytes"), nil)
		if err != nil {
			return nil, err
		}
		a := advert.(*wire.NodeAdvert)
		return object{"name": a.Name, "publisher": hex32(a.Publisher), "temporary": a.Temporary, "stores": a.Stores}, nil
	}
	parsed, err := parseFrame(in.text("kind"), in.bytes("bytes"))
	if err != nil {
		return nil, err
	}
	if h, ok := parsed.(*wire.Heads); ok {
		return object{"topic": topicOut(h.Topic), "heads": each(h.Heads, refOut), "ahead": each(h.Ahead, refOut), "refusal": h.Refusal, "sum": decimal(h.Sum)}, nil
	}
	c := parsed.(*wire.Cut)
	return object{"topic": topicOut(c.Topic), "marks": decimal(len(c.Marks)), "publisher_offline": c.PublisherOffline, "publisher_just_left": c.PublisherJustLeft}, nil
}
