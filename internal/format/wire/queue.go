package wire

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
)

// QueueKey names a work queue in a NodeAdvert and a QueueMail.
type QueueKey uint64

// QueueMail goes from one member of a topic's work queue to another, at any distance.
type QueueMail struct {
	Topic identity.Topic
	Queue QueueKey
	// Note is a work.Note, not yet decoded or decrypted. It is empty if the sender is no member.
	Note []byte
}

func (m *QueueMail) proto() *pb.Fetch {
	return &pb.Fetch{Topic: m.Topic.Bytes(), Id: uint64(m.Queue), Queue: &pb.QueueMail{Note: m.Note}}
}
