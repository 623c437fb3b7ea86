package messages

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
)

// Ref names an event so that a node that lacks it can ask for it.
type Ref struct {
	Publisher identity.Engine `json:"publisher"`
	Seq       uint64          `json:"seq"`
	// ID is zero when the event fell in a gap of the node that names it.
	ID ID `json:"id"`
	// Time is the event's, in nanoseconds since 1970. It tells a node whether
	// the event may belong to a publisher that the node has forgotten.
	Time int64 `json:"-"`
}

func (r Ref) proto() *pb.Ref {
	p := &pb.Ref{Publisher: r.Publisher[:], Seq: r.Seq, Time: r.Time}
	if !r.ID.IsZero() {
		p.Id = r.ID[:]
	}
	return p
}

func refsProto(refs []Ref) []*pb.Ref {
	out := make([]*pb.Ref, len(refs))
	for i, ref := range refs {
		out[i] = ref.proto()
	}
	return out
}

func (f *fields) ref(p *pb.Ref) Ref {
	f.require(p.GetSeq() < maxSeq, "seq is out of range")
	return Ref{f.key("publisher", p.GetPublisher()), p.GetSeq(), f.optionalKey("id", p.GetId()), p.GetTime()}
}

func (f *fields) refs(list []*pb.Ref, limit int) []Ref {
	if len(list) == 0 || len(list) > limit {
		f.require(len(list) == 0, "%d events are named where the limit is %d", len(list), limit)
		return nil
	}
	refs := make([]Ref, len(list))
	for i, p := range list {
		refs[i] = f.ref(p)
	}
	return refs
}
