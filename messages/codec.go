package messages

import (
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

func init() { record.Codec = codec{} }

// codec is what internal/format/wire needs beyond the exported names. Its methods are described there.
type codec struct{}

func (codec) LoadRun(raw []byte) (*Run, error) { return decodeRun(raw, false) }

func (codec) LoadTopicAdvert(signed *pb.Signed) (*TopicAdvert, error) {
	return decodeTopicAdvert(signed)
}

func (codec) VerifyTopicAdvert(a *TopicAdvert, signed *pb.Signed) error { return a.verify(signed) }

func (codec) LoadEngineAdvert(signed *pb.Signed) (*EngineAdvert, error) {
	return decodeEngineAdvert(signed)
}

func (codec) VerifyEngineAdvert(a *EngineAdvert, signed *pb.Signed) error { return a.verify(signed) }

func (codec) RefProto(ref Ref) *pb.Ref { return ref.proto() }

func (codec) HeadProto(head Head) *pb.Head { return head.proto() }

func (codec) Ref(p *pb.Ref) (Ref, error) {
	var f fields
	ref := f.ref(p)
	return ref, f.err
}

func (codec) Head(p *pb.Head) (Head, error) {
	var f fields
	head := f.head(p)
	return head, f.err
}
