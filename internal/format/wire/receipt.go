package wire

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/seqs"
)

// The limits of a Receipt.
const (
	// MaxReceiptTopics is the most topics in a Receipt or a ReceiptRequest.
	MaxReceiptTopics = 256
	// MaxReceiptRanges is the most ranges in one topic's Stored.
	MaxReceiptRanges = 32

	maxReceiptBytes = 256 << 10
)

// ReceiptRequest asks a follower, at any distance, which of a publisher's events it has stored.
type ReceiptRequest struct {
	Publisher identity.Engine
	Topics    []identity.Topic
}

// Receipt is a follower's signed statement of which of a publisher's events it has stored.
type Receipt struct {
	Node      identity.Node
	Publisher identity.Engine
	Topics    []TopicReceipt

	raw []byte
}

// TopicReceipt is one topic's part of a Receipt.
type TopicReceipt struct {
	Topic identity.Topic
	// Top is the highest seq that the follower has either received or given up as a gap.
	Top    uint64
	Stored seqs.Set
}

// Sign signs the receipt as the node that holds key.
func (r *Receipt) Sign(key identity.Key) {
	r.Node = key.Node()
	body := &pb.Receipt{Node: r.Node[:], Publisher: r.Publisher[:]}
	for _, t := range r.Topics {
		body.Topics = append(body.Topics, &pb.Receipt_Topic{Topic: t.Topic.Bytes(), Top: t.Top, Stored: SeqsProto(t.Stored)})
	}
	r.raw = pb.Marshal(record.Receipt.Sign(key, body))
}

// Bytes returns the receipt as it was signed.
func (r *Receipt) Bytes() []byte { return r.raw }

// ParseReceipt decodes and verifies a receipt.
func ParseReceipt(raw []byte) (*Receipt, error) {
	var signed pb.Signed
	var body pb.Receipt
	d := Decoder{Err: record.Receipt.Decode(raw, maxReceiptBytes, &signed, &body)}
	r := &Receipt{Node: d.Key(body.Node), Publisher: d.Key(body.Publisher), raw: raw}
	d.require(len(body.Topics) <= MaxReceiptTopics, "a receipt has too many topics")
	for _, p := range body.Topics {
		t := TopicReceipt{d.Topic(p.Topic), p.Top, d.Seqs(p.Stored)}
		d.require(len(t.Stored) <= MaxReceiptRanges, "a receipt has too many ranges")
		d.require(len(t.Stored) == 0 || t.Stored[len(t.Stored)-1].Last <= t.Top, "a receipt's range lies beyond its top")
		r.Topics = append(r.Topics, t)
	}
	if d.Err != nil {
		return nil, d.Err
	}
	return r, record.Receipt.Verify(identity.PublicKey(r.Node), signed.Body, signed.Sig)
}

func (r *ReceiptRequest) proto() *pb.ReceiptRequest {
	p := &pb.ReceiptRequest{Publisher: r.Publisher[:]}
	for _, topic := range r.Topics {
		p.Topics = append(p.Topics, topic.Bytes())
	}
	return p
}

func (d *Decoder) receiptRequest(p *pb.ReceiptRequest) *ReceiptRequest {
	r := &ReceiptRequest{Publisher: d.Key(p.Publisher)}
	d.require(len(p.Topics) <= MaxReceiptTopics, "a request for a receipt has too many topics")
	for _, topic := range p.Topics {
		r.Topics = append(r.Topics, d.Topic(topic))
	}
	return r
}

// SeqsProto encodes a set of seqs.
func SeqsProto(set seqs.Set) (list []*pb.Seqs) {
	for _, r := range set {
		list = append(list, &pb.Seqs{First: r.First, Last: r.Last})
	}
	return list
}

// Seqs decodes what SeqsProto encoded. The ranges must ascend, and no two may overlap or be adjacent.
func (d *Decoder) Seqs(list []*pb.Seqs) (set seqs.Set) {
	minFirst := uint64(1)
	for _, p := range list {
		d.require(minFirst <= p.First && p.First <= p.Last && p.Last < 1<<63, "ranges of seq are out of order, or touch")
		set, minFirst = append(set, seqs.Range{First: p.First, Last: p.Last}), p.Last+2
	}
	return set
}
