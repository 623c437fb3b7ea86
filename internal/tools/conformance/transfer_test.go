package conformance

import (
	"cmp"
	"encoding/hex"
	"math"
	"time"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func transferVectors() []vector {
	of := func(kind string, raw []byte) object { return object{"kind": kind, "bytes": packed(raw)} }
	fetch := func(f *pb.Fetch) object { f.Id = 9; return of("fetch", pb.Marshal(f)) }
	page := func(p *pb.Page) object { p.Id = 9; return of("page", pb.Marshal(p)) }
	speaking := func(version uint32) object {
		return of("advert", nodeAdvert(nodeA, func(a *pb.NodeAdvert) { a.Protocol = version }))
	}
	three := newRun(alice, blanks(3))
	run := newRun(alice, blanks(2), after(three)).bytes()
	key, size := hash(run)[:16], uint32(len(run))
	entries := []*pb.Entry{{Run: three.bytes(), Age: 1e9, Advert: chatAdvert()}}
	ranges := []*pb.Fetch_Range{{Publisher: alice.public, After: 1, Until: 5}}
	first := &pb.Fragment{Key: key, Size: size, Data: run[:100]}
	return []vector{
		valid("a node that names no protocol", speaking(0)),
		valid("a node of version 1", speaking(1)),
		valid("a node of version 2", speaking(2)),
		valid("a node of the highest version", speaking(math.MaxUint32)),

		valid("a fetch of version 1", fetch(&pb.Fetch{Topic: chat, Ranges: ranges})),
		valid("a fetch that starts a transfer", fetch(&pb.Fetch{Topic: chat, Ranges: ranges, Transfer: true})),
		valid("an acknowledgement", fetch(&pb.Fetch{Topic: chat, Transfer: true, Received: &pb.Received{Bytes: 1 << 40, Clock: 123456}})),
		valid("a fetch with the start of a run", fetch(&pb.Fetch{Topic: chat, Ranges: ranges, Transfer: true, Part: &pb.Part{Key: key, Length: 100}})),
		valid("a part with a key of 15 bytes", fetch(&pb.Fetch{Topic: chat, Ranges: ranges, Transfer: true, Part: &pb.Part{Key: key[:15], Length: 100}})),
		valid("a probe is no transfer", fetch(&pb.Fetch{Topic: chat, Ranges: ranges, Transfer: true, Probe: true})),
		invalid("an acknowledgement with no topic", "encoding.sizes", "topic", fetch(&pb.Fetch{Transfer: true, Received: &pb.Received{Bytes: 1}})),
		invalid("a transfer's range with no publisher", "fetch.ranges", "key", fetch(&pb.Fetch{Topic: chat, Transfer: true, Ranges: []*pb.Fetch_Range{{Until: 1}}})),

		valid("a page of version 1", page(&pb.Page{Topic: chat, Entries: entries})),
		valid("an entry, and then the first fragment", page(&pb.Page{Topic: chat, Entries: entries, Offset: 1000, More: true, Fragment: first})),
		valid("the last fragment", page(&pb.Page{Topic: chat, Offset: 1 << 40, More: true, Fragment: &pb.Fragment{
			Key: key, Size: size, Offset: 100, Data: run[100:], Age: 1e9, Advert: chatAdvert(),
		}})),
		valid("an empty page that says where the transfer is", page(&pb.Page{Topic: chat, Offset: 1000, More: true})),
		valid("the last page", page(&pb.Page{Topic: chat, Offset: 1000})),
		valid("an empty fragment", page(&pb.Page{Topic: chat, More: true, Fragment: &pb.Fragment{}})),
		valid("a fragment that does not fit", page(&pb.Page{Topic: chat, More: true, Fragment: &pb.Fragment{Key: key, Size: 10, Offset: 8, Data: run[:5]}})),
		valid("a fragment whose key, run and advert are none", page(&pb.Page{Topic: chat, More: true, Fragment: &pb.Fragment{
			Key: hash(run), Size: 3, Data: filler(3), Advert: filler(3),
		}})),
		invalid("a fragment with no topic", "encoding.sizes", "topic", page(&pb.Page{More: true, Fragment: first})),
		invalid("a fragment after another topic's run", "page.content", "another topic", page(&pb.Page{Topic: owned, Entries: entries, More: true, Fragment: first})),
		invalid("a fragment that does not parse", "encoding.protobuf", "cannot parse", of("page", join(field(1, chat), field(7, []byte{0x22, 5})))),
	}
}

func judgeTransfer(in object) (object, error) {
	raw, routed := in.bytes("bytes"), &pb.Routed{Path: [][]byte{nodeA.public, nodeB.public}}
	switch in.text("kind") {
	case "advert":
		advert, err := wire.ParseAdvert(raw, nil)
		if err != nil {
			return nil, err
		}
		return object{"protocol": decimal(max(advert.(*wire.NodeAdvert).Protocol, 1))}, nil
	case "fetch":
		routed.Kind = &pb.Routed_Fetch{Fetch: raw}
	default:
		routed.Kind = &pb.Routed_Page{Page: raw}
	}
	parsed, err := parseFrame("routed", routed)
	if err != nil {
		return nil, err
	}
	body := parsed.(*wire.Routed).Body
	if page, ok := body.(*wire.Page); ok {
		return pageOut(page), nil
	}
	f := body.(*wire.Fetch)
	return object{
		"topic": topicOut(f.Topic), "id": decimal(f.ID), "ranges": decimal(len(f.Ranges)), "transfer": f.Transfer,
		"received": object{"bytes": decimal(f.Received.Bytes), "clock": decimal(f.Received.Clock / int64(time.Microsecond))},
		"part":     object{"key": hex16(f.Part.Key), "length": decimal(f.Part.Length)},
	}, nil
}

func pageOut(p *wire.Page) object {
	f := cmp.Or(p.Fragment, &wire.Fragment{})
	return object{
		"topic": topicOut(p.Topic), "id": decimal(p.ID), "entries": decimal(len(p.Entries)),
		"offset": decimal(p.Offset), "next": decimal(p.Offset + uint64(p.Len())), "more": p.More,
		"fragment": object{
			"key": hex16(f.Key), "size": decimal(f.Size), "offset": decimal(f.Offset),
			"data": hex.EncodeToString(f.Data), "age": decimal(f.Age), "advert": hex.EncodeToString(f.Advert),
		},
	}
}
