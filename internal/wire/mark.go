package wire

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/pb"
	"github.com/hearsay/hearsay/messages"
)

// Marks and refs are stored in the form they travel in, so package journal shares these.

// RefProto encodes ref.
func RefProto(ref messages.Ref) *pb.Ref {
	p := &pb.Ref{Publisher: ref.Publisher[:], Seq: ref.Seq, Time: ref.Time}
	if !ref.ID.IsZero() {
		p.Id = ref.ID[:]
	}
	return p
}

// MarkProto encodes m, without its advert.
func MarkProto(m Mark) *pb.Mark {
	if m.Seq == 0 {
		return nil
	}
	return &pb.Mark{Seq: m.Seq, Time: m.Time, Head: &pb.Head{Last: RefProto(m.Head.Ref), Root: m.Head.Root[:], Sig: m.Head.Sig[:]}}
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

// Topic converts a topic's identity.
func (d *Decoder) Topic(raw []byte) identity.Topic {
	topic, err := identity.TopicFromBytes(raw)
	d.check(err)
	return topic
}

// Ref converts what RefProto made.
func (d *Decoder) Ref(p *pb.Ref) messages.Ref {
	ref := messages.Ref{Publisher: d.Key(p.GetPublisher()), Seq: p.GetSeq(), Time: p.GetTime()}
	if len(p.GetId()) > 0 {
		ref.ID = d.Key(p.GetId())
	}
	d.require(ref.Seq < 1<<62 && ref.Time < 1<<62, "a seq or a time is out of range")
	return ref
}

// Mark converts what MarkProto made. It does not verify the head.
func (d *Decoder) Mark(p *pb.Mark) Mark {
	if p == nil {
		return Mark{}
	}
	m := Mark{Seq: p.Seq, Time: p.Time, Head: messages.Head{Ref: d.Ref(p.Head.GetLast()), Root: d.Key(p.Head.GetRoot())}}
	d.require(len(p.Head.GetSig()) == len(m.Head.Sig), "a signature is not 64 bytes")
	d.require(m.Seq > 0 && m.Seq <= m.Head.Seq && m.Time <= m.Head.Time, "a mark lies beyond its proof")
	copy(m.Head.Sig[:], p.Head.GetSig())
	return m
}
