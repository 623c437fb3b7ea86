package wire

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/messages"
)

const (
	// MaxCoveredRanges is the most ranges in a Covered.
	MaxCoveredRanges = 32
	// MaxVersionsBytes is the most that the pieces of a ValuesPage add up to. It fits all the versions of one key.
	MaxVersionsBytes = 40 << 20
	// maxLastBytes is the longest Last, which fits a hashed key.
	maxLastBytes = 512
)

// Covered is the events of one publisher that a table of values has taken account of.
type Covered struct {
	Publisher identity.Engine
	Seqs      seqs.Set
}

// ValuesRequest asks a node, at any distance, for the next part of its table of a topic's values.
type ValuesRequest struct {
	Topic    identity.Topic
	ID       uint64
	MaxBytes int
	// Have are the events among which no version is wanted.
	Have []Covered
	// After is the Last of the page before, and Offset how much the asker has of data that comes in pieces.
	After  []byte
	Offset int
	// Whole asks the holder to look through its table even if Have includes all that it covers.
	Whole bool
	// Revoked is the asker's fingerprint of the keys that have a revoked version. A holder whose own differs sends all the versions of those.
	Revoked uint64
}

// ValuesPage answers the ValuesRequest with the same ID. Nothing in Data has been verified.
type ValuesPage struct {
	Topic identity.Topic
	ID    uint64
	// Data starts at Offset in an encoded pb.Versions of Size bytes. Unless it is all of that, Sum is SumOf the whole.
	Data         []byte
	Offset, Size int
	Sum          PartKey
	// Last says where the table goes on, and sorts above the request's After. It is empty at the end.
	Last []byte
	// Covered is what the table covered at its first page. Current says that the holder then followed the topic, and knew of nothing more.
	Covered []Covered
	Current bool
}

func (r *ValuesRequest) proto() *pb.Fetch {
	return &pb.Fetch{Topic: r.Topic.Bytes(), Id: r.ID, MaxBytes: uint32(r.MaxBytes), Values: &pb.ValuesRequest{
		Have: encodeCovered(r.Have), After: r.After, Offset: uint32(r.Offset), Whole: r.Whole, Revoked: r.Revoked,
	}}
}

func (p *ValuesPage) proto() *pb.Page {
	return &pb.Page{Topic: p.Topic.Bytes(), Id: p.ID, Values: &pb.ValuesPage{
		Data: p.Data, Offset: uint32(p.Offset), Size: uint32(p.Size), Sum: encodePartKey(p.Sum), Last: p.Last, Covered: encodeCovered(p.Covered), Current: p.Current,
	}}
}

func encodeCovered(list []Covered) (encoded []*pb.Covered) {
	for _, c := range list {
		encoded = append(encoded, &pb.Covered{Publisher: c.Publisher[:], Seqs: SeqsProto(c.Seqs)})
	}
	return encoded
}

func (d *Decoder) valuesRequest(fetch *pb.Fetch) *ValuesRequest {
	p := fetch.Values
	d.require(len(p.After) <= maxLastBytes && p.Offset <= MaxVersionsBytes, "a request for values starts at no place that a page can give")
	return &ValuesRequest{
		Topic: d.Topic(fetch.Topic), ID: fetch.Id, MaxBytes: int(min(fetch.MaxBytes, MaxFrame)),
		Have: d.covered(p.Have), After: p.After, Offset: int(min(p.Offset, MaxVersionsBytes)), Whole: p.Whole, Revoked: p.Revoked,
	}
}

func (d *Decoder) valuesPage(page *pb.Page) *ValuesPage {
	p := page.Values
	d.require(len(p.Last) <= maxLastBytes && p.Size <= MaxVersionsBytes, "a page of values is too large")
	d.require(uint64(p.Offset)+uint64(len(p.Data)) <= uint64(p.Size), "a page of values has data beyond its size")
	if d.Err != nil {
		return nil
	}
	return &ValuesPage{
		Topic: d.Topic(page.Topic), ID: page.Id, Data: p.Data, Offset: int(p.Offset), Size: int(p.Size), Sum: decodePartKey(p.Sum),
		Last: p.Last, Covered: d.covered(p.Covered), Current: p.Current,
	}
}

func (d *Decoder) covered(encoded []*pb.Covered) (list []Covered) {
	d.require(len(encoded) <= messages.MaxPublishers, "a table covers more publishers than there can be")
	for _, p := range encoded {
		d.require(len(p.Seqs) <= MaxCoveredRanges, "a table covers too many ranges of one publisher")
		list = append(list, Covered{d.Key(p.Publisher), d.Seqs(p.Seqs)})
	}
	return list
}
