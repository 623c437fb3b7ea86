package conformance

import (
	"encoding/hex"
	"math"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// coveredOf says of a publisher that each pair of bounds is a covered range.
func coveredOf(publisher []byte, bounds ...uint64) *pb.Covered {
	return &pb.Covered{Publisher: publisher, Seqs: storedOf(nil, 0, bounds...).Stored}
}

func valuesFetch(r *pb.ValuesRequest) []byte {
	return pb.Marshal(&pb.Fetch{Topic: chat, Id: 9, MaxBytes: 16 << 10, Values: r})
}

func valuesPage(p *pb.ValuesPage) []byte { return pb.Marshal(&pb.Page{Topic: chat, Id: 9, Values: p}) }

func valuesVectors() []vector {
	request := func(r *pb.ValuesRequest) object { return ofKind("fetch", valuesFetch(r)) }
	having := func(list ...*pb.Covered) object { return request(&pb.ValuesRequest{Have: list}) }
	page := func(p *pb.ValuesPage) object { return ofKind("page", valuesPage(p)) }
	singles := func(count uint64) *pb.Covered {
		var bounds []uint64
		for i := range count {
			bounds = append(bounds, 2*i+1, 2*i+1)
		}
		return coveredOf(alice.public, bounds...)
	}
	covered := []*pb.Covered{coveredOf(alice.public, 1, 3, 6, 9), coveredOf(bob.public, 1, 1)}
	data := pb.Marshal(&pb.Versions{Versions: []*pb.Versions_Version{put{by: alice, seq: 1, generation: 1, body: "5"}.version(chat)}})
	size := uint32(len(data))
	return []vector{
		valid("an empty request", request(&pb.ValuesRequest{})),
		valid("a first request", request(&pb.ValuesRequest{Have: covered, Whole: true, Revoked: math.MaxUint64})),
		valid("the longest after, and the highest offset", request(&pb.ValuesRequest{After: filler(512), Offset: 40 * mib})),
		valid("the most ranges, as close as they may be", having(singles(32))),
		valid("no ranges, the highest seq, and a publisher twice", having(coveredOf(bob.public), coveredOf(bob.public, 1, math.MaxInt64))),
		valid("a request beside a range that breaks its rule", ofKind("fetch", valuesFetch(&pb.ValuesRequest{}), pb.Marshal(&pb.Fetch{Ranges: []*pb.Fetch_Range{{Until: 1}}}))),
		invalid("a request with no topic", "encoding.sizes", "topic", ofKind("fetch", field(13, nil))),
		invalid("a request beside an empty one for a receipt", "encoding.sizes", "key", ofKind("fetch", valuesFetch(&pb.ValuesRequest{}), field(12, nil))),
		invalid("a long after", "values.position", "no place", request(&pb.ValuesRequest{After: filler(513)})),
		invalid("an offset too high", "values.size", "no place", request(&pb.ValuesRequest{Offset: 40*mib + 1})),
		invalid("a Covered with no publisher", "encoding.sizes", "key", having(coveredOf(nil, 1, 1))),
		invalid("too many ranges", "covered.counts", "too many ranges", having(singles(33))),
		invalid("a range from 0", "covered.ranges", "ranges of seq", having(coveredOf(alice.public, 0, 3))),
		invalid("ranges that touch", "covered.ranges", "ranges of seq", having(coveredOf(alice.public, 1, 3, 4, 9))),

		valid("an empty page", page(&pb.ValuesPage{})),
		valid("a first page", page(&pb.ValuesPage{Data: data, Size: size, Last: []byte("price"), Covered: covered, Current: true})),
		valid("a piece", page(&pb.ValuesPage{Data: data[100:], Offset: 100, Size: size, Sum: hash(data)[:16]})),
		valid("a sum of 15 bytes", page(&pb.ValuesPage{Data: data[:9], Size: size, Sum: hash(data)[:15]})),
		valid("data that does not parse", page(&pb.ValuesPage{Data: []byte{0x0a, 5}, Size: 2})),
		valid("the longest last, and the highest size", page(&pb.ValuesPage{Data: []byte{1}, Offset: 40*mib - 1, Size: 40 * mib, Last: filler(512)})),
		valid("a page beside an entry that breaks its rules", ofKind("page", valuesPage(&pb.ValuesPage{}), pb.Marshal(&pb.Page{Entries: []*pb.Entry{{Run: filler(3)}}}))),
		invalid("a page with no topic", "encoding.sizes", "topic", ofKind("page", field(9, nil))),
		invalid("a long last", "values.position", "too large", page(&pb.ValuesPage{Last: filler(513)})),
		invalid("a size too high", "values.size", "too large", page(&pb.ValuesPage{Size: 40*mib + 1})),
		invalid("data beyond the size", "values.size", "beyond its size", page(&pb.ValuesPage{Data: data, Offset: 1, Size: size})),
		invalid("an offset that would wrap", "values.size", "beyond its size", page(&pb.ValuesPage{Data: []byte{1}, Offset: math.MaxUint32, Size: 1})),
		invalid("a page that covers a seq of 2^63", "covered.ranges", "ranges of seq", page(&pb.ValuesPage{Covered: []*pb.Covered{coveredOf(alice.public, 1, 1<<63)}})),
	}
}

func judgeValues(in object) (object, error) {
	routed := &pb.Routed{Path: [][]byte{nodeA.public, nodeB.public}, Kind: &pb.Routed_Page{Page: in.bytes("bytes")}}
	if in.text("kind") == "fetch" {
		routed.Kind = &pb.Routed_Fetch{Fetch: in.bytes("bytes")}
	}
	parsed, err := parseFrame("routed", routed)
	if err != nil {
		return nil, err
	}
	body := parsed.(*wire.Routed).Body
	if r, ok := body.(*wire.ValuesRequest); ok {
		return object{
			"topic": topicOut(r.Topic), "id": decimal(r.ID), "max_bytes": decimal(r.MaxBytes), "have": each(r.Have, coveredOut),
			"after": hex.EncodeToString(r.After), "offset": decimal(r.Offset), "whole": r.Whole, "revoked": decimal(r.Revoked),
		}, nil
	}
	p, sum := body.(*wire.ValuesPage), ""
	if p.Sum != (wire.PartKey{}) {
		sum = hex.EncodeToString(p.Sum[:])
	}
	return object{
		"topic": topicOut(p.Topic), "id": decimal(p.ID), "data": hex.EncodeToString(p.Data), "offset": decimal(p.Offset), "size": decimal(p.Size),
		"sum": sum, "last": hex.EncodeToString(p.Last), "covered": each(p.Covered, coveredOut), "current": p.Current,
	}, nil
}

func coveredOut(c wire.Covered) object {
	return object{"publisher": hex32(c.Publisher), "seqs": each(c.Seqs, rangeOut)}
}
