package messages

import (
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/pb"
)

// EngineAdvert says where an engine lives, so that other nodes can address it.
type EngineAdvert struct {
	Engine identity.Engine
	// Node is zero once the engine has left.
	Node    identity.Node
	Version uint64
	Created time.Time
	Sig     identity.Signature

	raw []byte
}

// NewEngineAdvert returns the signed statement that the engine with key lives on node as of now.
func NewEngineAdvert(key identity.Key, node identity.Node, now time.Time) *EngineAdvert {
	a := &EngineAdvert{Engine: key.Engine(), Node: node, Version: uint64(now.UnixNano()), Created: now}
	signed := kindEngineAdvert.sign(key, &pb.EngineAdvert{
		Engine: a.Engine[:], Node: optionalBytes(node), Version: a.Version, Created: toNanos(now),
	})
	a.Sig = identity.Signature(signed.Sig)
	a.raw = pb.Marshal(&pb.Advert{Kind: &pb.Advert_Engine{Engine: signed}})
	return a
}

// Bytes implements Advert.
func (a *EngineAdvert) Bytes() []byte { return a.raw }

func parseEngineAdvert(signed *pb.Signed, verify bool) (Advert, error) {
	var body pb.EngineAdvert
	if err := kindEngineAdvert.open(signed, maxSmallRecordBytes, &body); err != nil {
		return nil, err
	}
	var f fields
	a := &EngineAdvert{
		Engine: f.key("engine", body.Engine), Node: f.optionalKey("node", body.Node),
		Version: body.Version, Created: fromNanos(body.Created),
		Sig: f.signature(signed.Sig), raw: pb.Marshal(&pb.Advert{Kind: &pb.Advert_Engine{Engine: signed}}),
	}
	if f.err == nil && verify {
		f.err = kindEngineAdvert.verify(identity.PublicKey(a.Engine), signed.Body, signed.Sig)
	}
	if f.err != nil {
		return nil, f.err
	}
	return a, nil
}
