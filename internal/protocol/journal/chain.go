package journal

import (
	"bytes"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Chain is what a log knows of one publisher. Only the log changes it.
type Chain struct {
	Publisher identity.Engine
	// Advert may be nil on a named topic while the log has none of the publisher's events.
	Advert *messages.TopicAdvert
	// The log covers the events after Floor and up to Top. Those up to Synced are durable.
	Floor, Top, Synced wire.Mark
	// Born is that of the latest entry, and FloorBorn that of the latest behind the floor.
	Born, FloorBorn int64
	// HeldFrom starts the stretch, up to Top, that has come with no gap.
	HeldFrom uint64
	// TopAt is when the latest run came, or 0 if that is not known.
	TopAt int64
	// Fork is where the publisher was last caught forking.
	Fork messages.Ref
	// Moved is the log's Synced position just after this chain's Synced last changed.
	Moved uint64

	// heldEarlier are the latest such stretches before HeldFrom's.
	heldEarlier seqs.Set

	recent []slot // the chain's entries in the log's tail
	dirty  bool
}

// slot says which seqs the entry at pos covers.
type slot struct{ first, last, pos uint64 }

// Empty reports whether the log holds no entry of the publisher.
func (c *Chain) Empty() bool { return c.Floor.Seq == c.Top.Seq }

// maxHeldEarlier is how many stretches between gaps a chain remembers.
const maxHeldEarlier = 16

// Stored returns the events that have been durable in the log, whether or not retention has taken them since.
func (c *Chain) Stored() seqs.Set {
	return c.heldEarlier.With(seqs.Range{First: c.HeldFrom, Last: c.Top.Seq}).Within(seqs.Range{First: 1, Last: c.Synced.Seq})
}

// skipTo notes that the events after Top and up to last do not come.
func (c *Chain) skipTo(last uint64) {
	c.heldEarlier = c.heldEarlier.With(seqs.Range{First: c.HeldFrom, Last: c.Top.Seq}).Latest(maxHeldEarlier)
	c.HeldFrom = last + 1
}

func (c *Chain) marshal() []byte {
	p := &pb.StoredChain{
		Floor: wire.MarkProto(c.Floor), Top: wire.MarkProto(c.Top), Born: c.Born, FloorBorn: c.FloorBorn,
		HeldFrom: c.HeldFrom, HeldEarlier: wire.SeqsProto(c.heldEarlier), TopAt: c.TopAt,
	}
	if c.Advert != nil {
		p.Advert = c.Advert.Bytes()
	}
	if c.Fork.Seq > 0 {
		p.Fork = wire.RefProto(c.Fork)
	}
	return pb.Marshal(p)
}

func unmarshalChain(publisher, raw []byte) (*Chain, error) {
	var p pb.StoredChain
	d := wire.Decoder{Err: proto.Unmarshal(raw, &p)}
	c := &Chain{Publisher: d.Key(publisher), Floor: d.Mark(p.Floor), Top: d.Mark(p.Top), Born: p.Born, FloorBorn: p.FloorBorn, HeldFrom: p.HeldFrom}
	c.Synced, c.TopAt, c.heldEarlier = c.Top, p.TopAt, d.Seqs(p.HeldEarlier)
	if p.Fork != nil {
		c.Fork = d.Ref(p.Fork)
	}
	if p.Advert != nil {
		advert, _ := wire.LoadAdvert(bytes.Clone(p.Advert))
		c.Advert, _ = advert.(*messages.TopicAdvert)
	}
	if d.Err != nil || p.Advert != nil && c.Advert == nil {
		return nil, Damaged("the state of publisher %s", c.Publisher)
	}
	return c, nil
}
