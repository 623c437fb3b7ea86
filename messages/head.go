package messages

import (
	"encoding/binary"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// Head is the signed part of a run: proof, without the events, that a
// publisher's events have reached Seq. No gap is believed without one.
type Head struct {
	// Ref names the run's last event.
	Ref
	// Root is the Merkle root of the run's header and event IDs.
	Root ID
	Sig  identity.Signature
}

// Verify checks that the head's publisher signed it for topic.
func (h *Head) Verify(topic identity.Topic) error {
	return record.Run.Verify(identity.PublicKey(h.Publisher), h.statement(topic), h.Sig[:])
}

func (h *Head) statement(topic identity.Topic) []byte {
	raw := append(topic.Bytes(), h.Publisher[:]...)
	raw = binary.BigEndian.AppendUint64(raw, h.Seq)
	raw = binary.BigEndian.AppendUint64(raw, uint64(h.Time))
	return append(append(raw, h.ID[:]...), h.Root[:]...)
}

func (h *Head) proto() *pb.Head {
	return &pb.Head{Last: record.EncodeRef(h.Ref), Root: h.Root[:], Sig: h.Sig[:]}
}
