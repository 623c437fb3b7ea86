package conformance

import (
	"strings"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func statusVectors() []vector {
	of := func(kind string, parts ...[]byte) object {
		return object{"kind": kind, "bytes": packed(join(parts...))}
	}
	node := func(edit nodeEdit) object { return of("advert", nodeAdvert(nodeA, edit)) }
	named := func(name string) object { return node(func(a *pb.NodeAdvert) { a.Name = name }) }
	heads := func(h *pb.Heads) object { h.Topic = chat; return of("heads", pb.Marshal(h)) }
	ahead := func(ref *pb.Ref) object { return heads(&pb.Heads{Ahead: []*pb.Ref{ref}}) }
	three := newRun(alice, blanks(3))
	held, marks := []*pb.Ref{three.head.Last}, []*pb.Mark{{Seq: 3, Time: noon, Head: three.head}}
	cut := func(c *pb.Cut) object { c.Topic = chat; return of("cut", pb.Marshal(c)) }
	return []vector{
		valid("a node that says nothing of itself", of("advert", nodeAdvert(nodeA))),
		valid("a named node that stores", node(func(a *pb.NodeAdvert) { a.Protocol, a.Name, a.Publisher, a.Stores = 2, "shop-3", alice.public, true })),
		valid("a temporary node", node(func(a *pb.NodeAdvert) { a.Protocol, a.Temporary = 2, true })),
		valid("temporary and storing, with no protocol", node(func(a *pb.NodeAdvert) { a.Temporary, a.Stores = true, true })),
		valid("the longest name", named(strings.Repeat("\u00e9", 32))),
		valid("a name that Hearsay would not show as it is", named(" shop~3\u00a0")),
		valid("a publisher of zeros", node(func(a *pb.NodeAdvert) { a.Publisher = make([]byte, 32) })),
		invalid("a name one byte too long", "node-advert.name", "name", named(strings.Repeat("\u00e9", 32)+"x")),
		invalid("a control character in a name", "node-advert.name", "name", named("shop\u0085")),
		invalid("a name that is not UTF-8", "encoding.protobuf", "UTF-8", node(func(a *pb.NodeAdvert) { a.ProtoReflect().SetUnknown(field(11, []byte{0xff})) })),
		invalid("a short publisher", "encoding.sizes", "key", node(func(a *pb.NodeAdvert) { a.Publisher = alice.public[:31] })),

		valid("heads of version 1", heads(&pb.Heads{Heads: held})),
		valid("a head, and events ahead", heads(&pb.Heads{Heads: held, Ahead: []*pb.Ref{
			newRun(alice, blanks(2), after(three)).head.Last, {Publisher: bob.public, Seq: 1<<62 - 1, Time: 1<<62 - 1},
		}})),
		valid("ahead, but lower than the head", heads(&pb.Heads{Heads: held, Ahead: []*pb.Ref{{Publisher: alice.public, Seq: 1}}})),
		valid("only a refusal", heads(&pb.Heads{Refusal: "hub does not relay the topic"})),
		valid("the longest refusal", heads(&pb.Heads{Refusal: string(filler(512))})),
		valid("nothing, which ends a refusal", heads(&pb.Heads{})),
		invalid("ahead with no publisher", "encoding.sizes", "0 bytes", ahead(&pb.Ref{Seq: 1})),
		invalid("ahead with a seq too high", "ref.seq", "range", ahead(&pb.Ref{Publisher: alice.public, Seq: 1 << 62})),
		invalid("ahead with a time too high", "heads.range", "range", ahead(&pb.Ref{Publisher: alice.public, Seq: 1, Time: 1 << 62})),
		invalid("a refusal one byte too long", "ack.refusal", "refusal", heads(&pb.Heads{Refusal: string(filler(511)) + "\u00e9"})),
		invalid("a refusal that is not UTF-8", "encoding.protobuf", "UTF-8", of("heads", field(1, chat), field(4, []byte{0xff}))),

		valid("a cut of version 1", cut(&pb.Cut{Marks: marks})),
		valid("a cut whose publisher is offline", cut(&pb.Cut{Marks: marks, PublisherOffline: true})),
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
		return object{"topic": topicOut(h.Topic), "heads": each(h.Heads, refOut), "ahead": each(h.Ahead, refOut), "refusal": h.Refusal}, nil
	}
	c := parsed.(*wire.Cut)
	return object{"topic": topicOut(c.Topic), "marks": decimal(len(c.Marks)), "publisher_offline": c.PublisherOffline}, nil
}
