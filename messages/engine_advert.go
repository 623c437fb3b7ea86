package messages

import (
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// EngineAdvert says where an engine lives, so that other nodes can address it.
type EngineAdvert struct {
	Engine identity.Engine
	// Node is zero once the engine has left.
	Node    identity.Node
	Version uint64
	Created time.Time
	Sig     identity.Signature

	hiddenBytes
}

// NewEngineAdvert returns the signed statement that the engine with key lives on node as of now.
func NewEngineAdvert(key identity.Key, node identity.Node, now time.Time) *EngineAdvert {
	a := &EngineAdvert{Engine: key.Engine(), Node: node, Version: uint64(now.UnixNano()), Created: now}
	signed := record.EngineAdvert.Sign(key, &pb.EngineAdvert{
		Engine: a.Engine[:], Node: record.OptionalBytes(node), Version: a.Version, Created: record.ToNanos(now),
	})
	a.Sig = identity.Signature(signed.Sig)
	*record.Part(&a.hiddenBytes) = pb.Marshal(&pb.Advert{Kind: &pb.Advert_Engine{Engine: signed}})
	return a
}

// Bytes returns the advert in the form that ParseEngineAdvert verifies.
func (a *EngineAdvert) Bytes() []byte { return *record.Part(&a.hiddenBytes) }

// ParseEngineAdvert decodes an advert and verifies that the engine signed it.
func ParseEngineAdvert(raw []byte) (*EngineAdvert, error) {
	outer, err := record.OpenAdvert(raw)
	if err != nil {
		return nil, err
	}
	signed := outer.GetEngine()
	if signed == nil {
		return nil, record.Malformed("an advert of another kind stands for an engine's")
	}
	var body pb.EngineAdvert
	if err := record.EngineAdvert.Open(signed, record.MaxSmallBytes, &body); err != nil {
		return nil, err
	}
	var f record.Fields
	a := &EngineAdvert{
		Engine: f.Key("engine", body.Engine), Node: f.OptionalKey("node", body.Node),
		Version: body.Version, Created: record.FromNanos(body.Created), Sig: f.Signature(signed.GetSig()),
	}
	record.SetPart(a, pb.Marshal(&pb.Advert{Kind: &pb.Advert_Engine{Engine: record.Bare(signed)}}))
	if f.Err != nil {
		return nil, f.Err
	}
	if err := record.EngineAdvert.Verify(identity.PublicKey(a.Engine), signed.Body, signed.Sig); err != nil {
		return nil, err
	}
	return a, nil
}
