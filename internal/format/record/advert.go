package record

import "github.com/hearsay/hearsay/internal/format/pb"

// OpenAdvert decodes the wrapper that says which kind an advert is.
func OpenAdvert(raw []byte) (*pb.Advert, error) {
	var outer pb.Advert
	if err := Kind("advert").Unmarshal(raw, &outer); err != nil {
		return nil, err
	}
	if outer.Kind == nil {
		return nil, Later("kind of advert")
	}
	return &outer, nil
}

// Bare returns a copy of signed with only its body and signature. Unknown fields beside
// them are not signed, so anyone could have added them, and they must not be forwarded.
func Bare(signed *pb.Signed) *pb.Signed {
	return &pb.Signed{Body: signed.GetBody(), Sig: signed.GetSig()}
}

// OpenTopicAdvert decodes the body of a topic's advert.
func OpenTopicAdvert(signed *pb.Signed) (*pb.TopicAdvert, error) {
	var body pb.TopicAdvert
	if err := TopicAdvert.Open(signed, maxTopicAdvertBytes, &body); err != nil {
		return nil, err
	}
	if body.State < 0 || body.State > pb.TopicAdvert_DELETED {
		return nil, Later("state of an advert")
	}
	return &body, nil
}
