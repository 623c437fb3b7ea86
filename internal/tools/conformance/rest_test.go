package conformance

import (
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func restVectors() []vector {
	of := func(kind string, m proto.Message) object { return ofKind(kind, pb.Marshal(m)) }
	list := func(l *pb.RestList) object { return of("rest_list", l) }
	return []vector{
		valid("a child's Rest", of("rest", &pb.Rest{Topic: chat, Id: 3, Sum: math.MaxUint64})),
		valid("a parent's Rest", of("rest", &pb.Rest{Topic: owned, Id: 3, Sum: 1, FromParent: true})),
		valid("a Rest with no sum", of("rest", &pb.Rest{Topic: chat})),
		invalid("a Rest with no topic", "encoding.sizes", "topic", of("rest", &pb.Rest{Id: 3, Sum: 1})),
		valid("a Wake", of("wake", &pb.Wake{Topic: chat})),
		invalid("a Wake with no topic", "encoding.sizes", "topic", of("wake", &pb.Wake{})),

		valid("a RestDigest", of("rest_digest", &pb.RestDigest{Buckets: []uint64{0, math.MaxUint64}})),
		valid("a RestDigest with the most buckets", of("rest_digest", &pb.RestDigest{Buckets: make([]uint64, 16384)})),
		invalid("a RestDigest with no buckets", "buckets.count", "no buckets", of("rest_digest", &pb.RestDigest{})),
		invalid("a RestDigest with too many buckets", "buckets.count", "too many buckets", of("rest_digest", &pb.RestDigest{Buckets: make([]uint64, 16385)})),

		valid("nothing differs", list(&pb.RestList{Buckets: 32})),
		valid("buckets that differ, in any order", list(&pb.RestList{Buckets: 16384, Differing: []uint32{16383, 2}, Items: []uint64{math.MaxUint64, 5}})),
		valid("the most items", list(&pb.RestList{Buckets: 1, Differing: []uint32{0}, Items: make([]uint64, mib)})),
		invalid("too many items", "rest-list.size", "too long", list(&pb.RestList{Buckets: 1, Differing: []uint32{0}, Items: make([]uint64, mib+1)})),
		invalid("a RestList with no buckets", "buckets.count", "no buckets", list(&pb.RestList{})),
		invalid("a RestList with too many buckets", "buckets.count", "no such bucket", list(&pb.RestList{Buckets: 16385})),
		invalid("a bucket beyond the last", "buckets.chosen", "no such bucket", list(&pb.RestList{Buckets: 2, Differing: []uint32{2}})),
		invalid("more that differ than there are buckets", "buckets.chosen", "no such bucket", list(&pb.RestList{Buckets: 1, Differing: []uint32{0, 0}})),

		valid("a Digest with a sum", of("digest", &pb.Digest{Sum: math.MaxUint64})),
		valid("a Digest with buckets", of("digest", &pb.Digest{Buckets: []uint64{0, 7}})),
		valid("a Digest with the most buckets", of("digest", &pb.Digest{Buckets: make([]uint64, 16384)})),
		invalid("a Digest with too many buckets", "buckets.count", "too many buckets", of("digest", &pb.Digest{Buckets: make([]uint64, 16385)})),
	}
}

func judgeRest(in object) (object, error) {
	parsed, err := parseFrame(in.text("kind"), in.bytes("bytes"))
	if err != nil {
		return nil, err
	}
	switch f := parsed.(type) {
	case *wire.Rest:
		return object{"topic": topicOut(f.Topic), "id": decimal(f.ID), "sum": decimal(f.Sum), "from_parent": f.FromParent}, nil
	case *wire.Wake:
		return object{"topic": topicOut(f.Topic)}, nil
	case *wire.RestDigest:
		return object{"buckets": abridge(f.Buckets, number)}, nil
	case *wire.RestList:
		return object{"buckets": decimal(f.Buckets), "differing": abridge(f.Differing, number), "items": abridge(f.Items, number)}, nil
	}
	digest := parsed.(*wire.Digest)
	return object{"sum": decimal(digest.Sum), "buckets": abridge(digest.Buckets, number)}, nil
}
