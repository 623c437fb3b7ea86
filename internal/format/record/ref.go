package record

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
)

// refFields has the same fields as messages.Ref. Naming that type here would be an
// import cycle, so functions in this package take it as a type parameter.
type refFields[ID ~[32]byte] = struct {
	Publisher identity.Engine `json:"publisher"`
	Seq       uint64          `json:"seq"`
	ID        ID              `json:"id"`
	Time      int64           `json:"-"`
}

// EncodeRef encodes a messages.Ref.
func EncodeRef[Ref ~refFields[ID], ID ~[32]byte](ref Ref) *pb.Ref {
	r := refFields[ID](ref)
	p := &pb.Ref{Publisher: r.Publisher[:], Seq: r.Seq, Time: r.Time}
	if r.ID != (ID{}) {
		p.Id = r.ID[:]
	}
	return p
}

// DecodeRef undoes EncodeRef.
func DecodeRef[Ref ~refFields[ID], ID ~[32]byte](f *Fields, p *pb.Ref) Ref {
	f.Require(p.GetSeq() < maxSeq, "seq is out of range")
	return Ref{f.Key("publisher", p.GetPublisher()), p.GetSeq(), f.OptionalKey("id", p.GetId()), p.GetTime()}
}

func decodeRefs[Ref ~refFields[ID], ID ~[32]byte](f *Fields, list []*pb.Ref, limit int) []Ref {
	if len(list) == 0 || len(list) > limit {
		f.Require(len(list) == 0, "%d events are named where the limit is %d", len(list), limit)
		return nil
	}
	refs := make([]Ref, len(list))
	for i, p := range list {
		refs[i] = DecodeRef[Ref](f, p)
	}
	return refs
}
