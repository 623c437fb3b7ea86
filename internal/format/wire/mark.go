package wire

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/messages"
)

// Marks and refs are stored in the form they travel in, so package journal shares these.

// RefProto encodes ref.
func RefProto(ref messages.Ref) *pb.Ref { return record.EncodeRef(ref) }

// MarkProto encodes m, without its advert.
func MarkProto(m Mark) *pb.Mark {
	if m.Seq == 0 {
		return nil
	}
	head := m.Head
	return &pb.Mark{Seq: m.Seq, Time: m.Time, Head: &pb.Head{Last: RefProto(head.Ref), Root: head.Root[:], Sig: head.Sig[:]}}
}

// Decoder converts decoded fields, and keeps the first fault in Err.
type Decoder struct{ Err error }

func (d *Decoder) check(err error) {
	if d.Err == nil {
		d.Err = err
	}
}

func (d *Decoder) require(ok bool, what string) {
	if !ok {
		d.check(fmt.Errorf("%w: %s", messages.ErrMalformed, what))
	}
}

// Key converts a key or an ID.
func (d *Decoder) Key(raw []byte) (key [32]byte) {
	d.require(len(raw) == len(key), "a key is not 32 bytes")
	copy(key[:], raw)
	return key
}

// OptionalKey converts a key that is left out when it is zero.
func (d *Decoder) OptionalKey(raw []byte) (key [32]byte) {
	if len(raw) == 0 {
		return key
	}
	return d.Key(raw)
}

func (d *Decoder) signature(raw []byte) (sig identity.Signature) {
	d.require(len(raw) == len(sig), "a signature is not 64 bytes")
	copy(sig[:], raw)
	return sig
}

// Topic converts a topic's identity.
func (d *Decoder) Topic(raw []byte) identity.Topic {
	topic, err := identity.TopicFromBytes(raw)
	d.require(err == nil, "a topic's identity is not a kind and 32 bytes")
	return topic
}

// Ref converts what RefProto made.
func (d *Decoder) Ref(p *pb.Ref) messages.Ref {
	var f record.Fields
	ref := record.DecodeRef[messages.Ref](&f, p)
	d.check(f.Err)
	d.require(ref.Time < 1<<62, "a time is out of range")
	return ref
}

// Mark converts what MarkProto made. It does not verify the head.
func (d *Decoder) Mark(p *pb.Mark) Mark {
	if p == nil {
		return Mark{}
	}
	var f record.Fields
	head := messages.Head{Ref: d.Ref(p.Head.GetLast()), Root: f.Key("root", p.Head.GetRoot()), Sig: f.Signature(p.Head.GetSig())}
	d.check(f.Err)
	d.require(p.Seq > 0 && p.Seq <= head.Seq && p.Time <= head.Time, "a mark lies beyond its proof")
	return Mark{Seq: p.Seq, Time: p.Time, Head: head}
}
