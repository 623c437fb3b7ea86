package messages

import "github.com/hearsay/hearsay/internal/pb"

// Advert is a signed *TopicAdvert, *NodeAdvert or *EngineAdvert.
type Advert interface {
	// Bytes returns the advert as it was signed, or nil if it has not been.
	Bytes() []byte
}

// ParseAdvert decodes and verifies an advert of any kind.
func ParseAdvert(raw []byte) (Advert, error) { return parseAdvert(raw, true) }

// LoadAdvert decodes an advert that was verified before it was stored, and does not verify it again.
func LoadAdvert(raw []byte) (Advert, error) { return parseAdvert(raw, false) }

func parseAdvert(raw []byte, verify bool) (Advert, error) {
	var outer pb.Advert
	if err := kind("advert").unmarshal(raw, &outer); err != nil {
		return nil, err
	}
	// Each kind rebuilds the wrapper, so unsigned padding around it is not passed on.
	switch k := outer.Kind.(type) {
	case *pb.Advert_Topic:
		return parseTopicAdvert(bare(k.Topic), verify)
	case *pb.Advert_Node:
		return parseNodeAdvert(bare(k.Node), verify)
	case *pb.Advert_Engine:
		return parseEngineAdvert(bare(k.Engine), verify)
	}
	return nil, later("kind of advert")
}

func bare(signed *pb.Signed) *pb.Signed {
	return &pb.Signed{Body: signed.GetBody(), Sig: signed.GetSig()}
}
