package messages

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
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

func refsProto(refs []Ref) []*pb.Ref {
	out := make([]*pb.Ref, len(refs))
	for i, ref := range refs {
		out[i] = record.EncodeRef(ref)
	}
	return out
}
