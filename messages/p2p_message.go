package messages

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// P2PMessage carries an EngineMessage to another node. The source node signs it.
type P2PMessage struct {
	Src, Dst identity.Node
	Message  EngineMessage
	// Seq rises with each message from Src, and Epoch is that of Dst's
	// NodeAdvert. Between them they expose a replay.
	Seq, Epoch uint64
	Sig        identity.Signature

	raw []byte
}

// Sign checks the message and signs it as the node that holds key.
func (m *P2PMessage) Sign(key identity.Key) error {
	if err := m.Message.checkTravelling(); err != nil {
		return err
	}
	m.Src = key.Node()
	signed := record.P2P.Sign(key, &pb.P2PMessage{Src: m.Src[:], Dst: m.Dst[:], Message: m.Message.proto(), Seq: m.Seq, Epoch: m.Epoch})
	m.Sig, m.raw = identity.Signature(signed.Sig), pb.Marshal(signed)
	return nil
}

// Bytes returns the message as it was signed, or nil if it has not been.
func (m *P2PMessage) Bytes() []byte { return m.raw }

// ParseP2PMessage decodes and verifies a P2PMessage and the message inside it.
func ParseP2PMessage(raw []byte) (*P2PMessage, error) {
	var signed pb.Signed
	var body pb.P2PMessage
	if err := record.P2P.Decode(raw, MaxPayload+4<<10, &signed, &body); err != nil {
		return nil, err
	}
	var f record.Fields
	m := &P2PMessage{
		Src: f.Key("src", body.Src), Dst: f.Key("dst", body.Dst), Seq: body.Seq, Epoch: body.Epoch,
		Sig: f.Signature(signed.Sig), raw: raw,
	}
	f.Require(body.Message != nil, "a P2PMessage holds no message")
	if f.Err != nil {
		return nil, f.Err
	}
	if err := record.P2P.Verify(identity.PublicKey(m.Src), signed.Body, signed.Sig); err != nil {
		return nil, err
	}
	if err := m.Message.overlay(body.Message); err != nil {
		return nil, err
	}
	if err := m.Message.checkTravelling(); err != nil {
		return nil, err
	}
	return m, nil
}
