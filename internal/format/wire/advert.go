package wire

import (
	"errors"
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/messages"
)

// Advert is a signed *messages.TopicAdvert, *messages.EngineAdvert, *NodeAdvert or *TopicList.
type Advert interface {
	// Bytes returns the advert as it was signed, or nil if it has not been.
	Bytes() []byte
}

// ParseAdvert decodes and verifies an advert. It returns nil and no error if the advert needs a later
// protocol version, or if fresh reports that this node already has it or a newer one. fresh may be nil.
func ParseAdvert(raw []byte, fresh func(Advert) bool) (Advert, error) {
	advert, verify, err := decodeAdvert(raw)
	if err == nil && fresh != nil && !fresh(advert) || errors.Is(err, messages.ErrLaterVersion) {
		return nil, nil
	}
	if err == nil {
		err = verify()
	}
	if err != nil {
		return nil, Misbehaved(err)
	}
	return advert, nil
}

// LoadAdvert decodes an advert that was verified before it was stored, and does not verify it again.
func LoadAdvert(raw []byte) (Advert, error) {
	advert, _, err := decodeAdvert(raw)
	if err != nil {
		return nil, err
	}
	return advert, nil
}

// AsSigned parses a caller's advert again from its signed bytes, so that any change made to its
// fields after signing is ignored. A nil advert gives nil.
func AsSigned(advert *messages.TopicAdvert) (*messages.TopicAdvert, error) {
	if advert == nil {
		return nil, nil
	}
	if advert.Bytes() == nil {
		return nil, fmt.Errorf("%w: the advert is not signed; call its Sign with the topic's key", messages.ErrBadSignature)
	}
	return messages.ParseTopicAdvert(advert.Bytes())
}

// decodeAdvert leaves the signature to verify, so that callers can skip that cost.
func decodeAdvert(raw []byte) (advert Advert, verify func() error, err error) {
	outer, err := record.OpenAdvert(raw)
	if err != nil {
		return nil, nil, err
	}
	switch k := outer.Kind.(type) {
	case *pb.Advert_Topic:
		a, err := loadTopicAdvert(k.Topic)
		return a, func() error {
			_, err := messages.ParseTopicAdvert(raw) // this checks a topic advert's other rules as well as its signature
			return err
		}, err
	case *pb.Advert_Engine:
		a, err := loadEngineAdvert(k.Engine)
		return a, func() error {
			return record.EngineAdvert.Verify(identity.PublicKey(a.Engine), k.Engine.Body, k.Engine.Sig)
		}, err
	case *pb.Advert_List:
		l, err := decodeTopicList(record.Bare(k.List))
		return l, func() error { return record.TopicList.Verify(identity.PublicKey(l.Node), k.List.Body, k.List.Sig) }, err
	}
	signed := record.Bare(outer.GetNode())
	a, err := decodeNodeAdvert(signed)
	return a, func() error { return record.NodeAdvert.Verify(identity.PublicKey(a.Node), signed.Body, signed.Sig) }, err
}
