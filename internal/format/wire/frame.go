// Package wire turns frames into bytes and back.
// Every signature in a frame has been verified by the time Parser returns it,
// so the protocol decides on frames and never on bytes.
package wire

import (
	"crypto/sha256"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/messages"
)

// The stream's limits.
const (
	// Version is the newest version of the stream protocol that this node speaks.
	Version = 2
	// MaxHello is the size of the largest Hello.
	MaxHello = 4 << 10
	// MaxFrame fits a Cut with a mark and an advert for every publisher.
	MaxFrame = 20 << 20
	// MaxHops is the longest path of a Routed frame, in nodes.
	MaxHops = 1024
	// MaxListings is the most adverts that one Offer or Want names.
	MaxListings = 4096
	// MaxPageEntries is the most runs in a Page.
	MaxPageEntries = 1024
	// MaxParts is the most parts that a Hello names.
	MaxParts = 64
	// MaxRefusal is the longest text of a refusal.
	MaxRefusal = 512
)

// Frame is a pointer to one of this package's frame types, a *messages.Fork, or an Advert.
type Frame any

// Hello is the first frame in each direction.
type Hello struct {
	// Version is the newest that the sender speaks.
	Version uint32
	Engine  *messages.EngineAdvert
	// Parts are what the sender kept of the bodies that the last stream cut short.
	Parts []Part
}

// Part says how many bytes its holder has of a body or a run.
type Part struct {
	Key    PartKey
	Length int
	// Sum, in a Hello, is SumOf those bytes.
	Sum PartKey
}

// PartKey names a body or a run. Its sender chooses it.
type PartKey [16]byte

// SumOf returns the start of the SHA-256 of data.
func SumOf(data []byte) PartKey {
	sum := sha256.Sum256(data)
	return PartKey(sum[:])
}

// Slice is a piece of a bundle of frames. The bundle is Head, and then the body.
type Slice struct {
	Bundle uint64
	Data   []byte
	// Size is that of the body. It and the rest are zero but on the slice that opens the bundle.
	Size     int
	Head     []byte
	Deflated bool
	// Key, unless zero, lets the receiver keep a Part. Offset is the length of the one that Data follows.
	Key    PartKey
	Offset int
	// Topic is that of the runs in the bundle, if it has any.
	Topic identity.Topic
}

// Received acknowledges what a link or a transfer has carried.
type Received struct {
	Bytes uint64
	// Clock is when the last of them came, in nanoseconds from any fixed moment.
	Clock int64
}

// Arriving stands for the slices of a bundle that is not yet whole. It is no frame of the stream.
// Nothing in it has been verified. A relay passes it on, so that its children need only the end once it has been.
type Arriving struct {
	// Topic is zero unless the bundle holds runs, and Key unless it is a single one.
	Topic    identity.Topic
	Key      PartKey
	Size     int
	Deflated bool
	// Start is the body so far. It does not change.
	Start []byte
}

// Ping keeps a quiet link from counting as stalled.
type Ping struct {
	// Synced follows the adverts that a Want with Sync asked for.
	Synced bool
}

// Entry is one run from the sender's log.
type Entry struct {
	Run *messages.Run
	// Age is the least time, in nanoseconds, since the run was published.
	Age int64
	// Advert comes with a publisher's first run.
	Advert *messages.TopicAdvert
}

// Heads names the sender's last durable event of each publisher that has moved.
// They are not signed: the most a false one can do is make the receiver ask.
type Heads struct {
	Topic identity.Topic
	Heads []messages.Ref
	// Ahead are later events that the sender has heard of, and lacks.
	Ahead []messages.Ref
	// Refusal says why a node beyond the sender does not relay the topic, while that lasts.
	// Parser replaces its control characters with '?'.
	Refusal string
}

// Mark is a place in a publisher's events, with proof that they go at least that far.
type Mark struct {
	Seq uint64
	// Time is that of the event at Seq.
	Time int64
	// Head is of the run that holds Seq, or of a later one.
	Head   messages.Head
	Advert *messages.TopicAdvert
}

// Ref names the event at the mark.
func (m *Mark) Ref() messages.Ref {
	if m.Seq == m.Head.Seq {
		return m.Head.Ref
	}
	return messages.Ref{Publisher: m.Head.Publisher, Seq: m.Seq, Time: m.Time}
}

// Cause says why the sender of a Cut does not send what lies behind it.
type Cause = pb.Cut_Cause

// The causes, as spec/proto/stream.proto describes them.
const (
	Retention   = pb.Cut_RETENTION
	Unavailable = pb.Cut_UNAVAILABLE
	Skipped     = pb.Cut_SKIPPED
	Optional    = pb.Cut_OPTIONAL
)

// Cut says that the sender sends nothing more until the receiver is past Marks.
// With what the receiver already has, the marks are closed under causality.
type Cut struct {
	Topic identity.Topic
	// ID is that of the Subscribe.
	ID    uint64
	Cause Cause
	Marks []Mark
	// Age is that of the youngest event behind the marks.
	Age int64
	// Forgotten events, none later than Horizon, are behind the cut too, and their publishers cannot be named.
	Horizon   int64
	Forgotten uint64
	// PublisherOffline says that the sender knows a publisher of Marks to be on a node that may return.
	PublisherOffline bool
}

// Keep asks the receiver to store the sender's own events and say when it has.
type Keep struct{ Topic identity.Topic }

// Kept answers Keep, as often as it changes.
type Kept struct {
	Topic       identity.Topic
	First, Last uint64
}

// AdvertKey is the same for all versions of one advert.
type AdvertKey [16]byte

// Listing names one version of an advert. A higher Rank replaces a lower.
type Listing struct {
	Key  AdvertKey
	Rank uint64
}

// Offer lists adverts that the sender holds.
type Offer struct {
	Listings []Listing
	// Last ends the first full list on a stream.
	Last bool
}

// Want asks for offered adverts.
type Want struct {
	Keys []AdvertKey
	Sync bool
}

// Digest sums the sender's live adverts.
type Digest struct{ Sum uint64 }

// Routed travels from the first node of Path to the last.
type Routed struct {
	Path []identity.Node
	// Body is a *messages.P2PMessage, a *Fetch, a *Page, a *ReceiptRequest or a *Receipt;
	// or, for all but the first on a node between the ends, Sealed.
	Body any
}

// Sealed is a Fetch or Page that is only passing through. Its destination verifies it.
type Sealed struct {
	Page  bool
	Bytes []byte
}

// Range is a publisher's events after one seq and up to another.
type Range struct {
	Publisher    identity.Engine
	After, Until uint64
	// Time is that of the event at After.
	Time int64
}

// Fetch asks a node, at any distance, for events.
type Fetch struct {
	Topic  identity.Topic
	ID     uint64
	Ranges []Range
	// Probe asks only whether it has any. If so, the Page's Cut is the end of its log.
	Probe bool
	// MaxBytes is about the largest Page that is wanted.
	MaxBytes int
	// Open makes a Probe ask about publishers that Ranges do not name, too. Horizon and Forgotten are as in a Subscribe.
	Open      bool
	Horizon   int64
	Forgotten uint64
	// Transfer asks for page after page, and Received acknowledges them. With no Ranges, that is all it does.
	Transfer bool
	Received Received
	// Part is the start of a run, from the fragments of an earlier transfer.
	Part Part
}

// Page answers a Fetch with entries in the holder's order, or the Cut that
// stands in their way, or neither if it has none of them.
type Page struct {
	Topic   identity.Topic
	ID      uint64
	Entries []*Entry
	Cut     *Cut
	// Offset totals the Len of the transfer's earlier pages, and More says that it goes on.
	Offset   uint64
	More     bool
	Fragment *Fragment
}

// Len returns the bytes of runs in the page.
func (p *Page) Len() (bytes int) {
	for _, entry := range p.Entries {
		bytes += len(entry.Run.Bytes())
	}
	if p.Fragment != nil {
		bytes += len(p.Fragment.Data)
	}
	return bytes
}

// Fragment is a piece of a run. Nothing in it has been verified: ParseEntry does that for the whole.
type Fragment struct {
	Key          PartKey
	Size, Offset int
	Data         []byte
	// Age and Advert come with the last one.
	Age    int64
	Advert []byte
}

// Weight is roughly the memory that a frame holds on to, for bounding queues.
func Weight(frame Frame) int {
	const base, perRef, perMark = 128, 80, 200
	switch f := frame.(type) {
	case *Entry:
		return base + len(f.Run.Bytes())
	case *Subscribe:
		return base + perRef*len(f.Have)
	case *Heads:
		return base + perRef*(len(f.Heads)+len(f.Ahead)) + len(f.Refusal)
	case *ReceiptRequest:
		return base + 33*len(f.Topics)
	case *Cut:
		return base + perMark*len(f.Marks)
	case *Offer:
		return base + 24*len(f.Listings)
	case *Want:
		return base + 16*len(f.Keys)
	case *Routed:
		return base + 32*len(f.Path) + Weight(f.Body)
	case *Fetch:
		return base + perRef*len(f.Ranges)
	case *Page:
		weight := base + base*len(f.Entries) + f.Len()
		if f.Cut != nil {
			weight += Weight(f.Cut)
		}
		return weight
	case Sealed:
		return base + len(f.Bytes)
	case *messages.Fork:
		return base + len(f.Run.Bytes())
	case interface{ Bytes() []byte }:
		return base + len(f.Bytes())
	}
	return base
}
