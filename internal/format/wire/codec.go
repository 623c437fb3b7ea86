package wire

import (
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/messages"
)

// codec reaches the parts of package messages that it does not export.
var codec = record.Codec.(interface {
	// The Load methods decode and do not verify.
	LoadRun(raw []byte) (*messages.Run, error)
	LoadTopicAdvert(signed *pb.Signed) (*messages.TopicAdvert, error)
	LoadEngineAdvert(signed *pb.Signed) (*messages.EngineAdvert, error)
	// The Verify methods take what Load made of signed.
	VerifyTopicAdvert(advert *messages.TopicAdvert, signed *pb.Signed) error
	VerifyEngineAdvert(advert *messages.EngineAdvert, signed *pb.Signed) error

	RefProto(ref messages.Ref) *pb.Ref
	HeadProto(head messages.Head) *pb.Head
	Ref(p *pb.Ref) (messages.Ref, error)
	Head(p *pb.Head) (messages.Head, error)
})

// LoadRun decodes a run that was verified before it was stored, and does not verify it again.
func LoadRun(raw []byte) (*messages.Run, error) { return codec.LoadRun(raw) }
