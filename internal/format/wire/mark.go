package wire

import (
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/messages"
)

// Marks and refs have the same encoding on disk as on the wire, so these functions are exported for package journal.

// RefProto encodes ref.
func RefProto(ref messages.Ref) *pb.Ref { return record.EncodeRef(ref) }

// MarkProto encodes m, without its advert. A mark at seq 0 gives nil.
func MarkProto(m Mark) *pb.Mark {
	if m.Seq == 0 {
		return nil
	}
	head := m.Head
	return &pb.Mark{Seq: m.Seq, Time: m.Time, Head: &pb.Head{Last: RefProto(head.Ref), Root: head.Root[:], Sig: head.Sig[:]}}
}

// Ref decodes what RefProto encoded.
func (d *Decoder) Ref(p *pb.Ref) messages.Ref {
	var f record.Fields
	ref := record.DecodeRef[messages.Ref](&f, p)
	d.keepError(f.Err)
	d.require(ref.Time < 1<<62, "a time is out of range")
	return ref
}

// Mark decodes what MarkProto encoded. It does not verify the head's signature.
func (d *Decoder) Mark(p *pb.Mark) Mark {
	if p == nil {
		return Mark{}
	}
	var f record.Fields
	head := messages.Head{Ref: d.Ref(p.Head.GetLast()), Root: f.Key("root", p.Head.GetRoot()), Sig: f.Signature(p.Head.GetSig())}
	d.keepError(f.Err)
	d.require(p.Seq > 0 && p.Seq <= head.Seq && p.Time <= head.Time, "a mark lies beyond its proof")
	return Mark{Seq: p.Seq, Time: p.Time, Head: head}
}
