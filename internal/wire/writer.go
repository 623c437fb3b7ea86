package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/pb"
	"github.com/hearsay/hearsay/messages"
)

const bufferSize = 32 << 10

// firstField is the tag of Frame.entry, and also of Entry.run.
const firstField = 1<<3 | byte(protowire.BytesType)

// Writer writes frames to a stream. Only one goroutine may use it.
type Writer struct {
	out *bufio.Writer
	key identity.Key
}

// NewWriter returns a writer for the PubSub engine with key.
func NewWriter(stream io.Writer, key identity.Key) *Writer {
	return &Writer{bufio.NewWriterSize(stream, bufferSize), key}
}

// Hello sends the stream's first frame.
func (w *Writer) Hello(self *messages.EngineAdvert) error {
	w.write(&pb.Frame{Kind: &pb.Frame_Hello{Hello: &pb.Hello{Version: Version, Engine: self.Bytes()}}})
	return w.out.Flush()
}

// Write sends frames, in as few writes as it can.
func (w *Writer) Write(frames ...Frame) error {
	for _, frame := range frames {
		if entry, ok := frame.(*Entry); ok {
			w.writeEntry(entry)
		} else {
			w.write(w.encode(frame))
		}
	}
	return w.out.Flush() // which also reports an error from an earlier write
}

func (w *Writer) write(frame *pb.Frame) {
	raw := pb.Marshal(frame)
	_, _ = w.out.Write(binary.AppendUvarint(w.out.AvailableBuffer(), uint64(len(raw))))
	_, _ = w.out.Write(raw)
}

// writeEntry frames the run by hand, so that its bytes are not copied for each child.
func (w *Writer) writeEntry(entry *Entry) {
	run := entry.Run.Bytes()
	rest := pb.Marshal(&pb.Entry{Age: uint64(entry.Age), Advert: advertBytes(entry.Advert)})
	size := 1 + protowire.SizeBytes(len(run)) + len(rest)
	prefix := binary.AppendUvarint(w.out.AvailableBuffer(), uint64(1+protowire.SizeBytes(size)))
	prefix = binary.AppendUvarint(append(prefix, firstField), uint64(size))
	prefix = binary.AppendUvarint(append(prefix, firstField), uint64(len(run)))
	_, _ = w.out.Write(prefix)
	_, _ = w.out.Write(run)
	_, _ = w.out.Write(rest)
}

func (w *Writer) encode(frame Frame) *pb.Frame {
	var p pb.Frame
	switch f := frame.(type) {
	case *Ping:
		p.Kind = &pb.Frame_Ping{Ping: &pb.Ping{Synced: f.Synced}}
	case *Subscribe:
		p.Kind = &pb.Frame_Subscribe{Subscribe: f.Sign(w.key)}
	case *SubscribeAck:
		p.Kind = &pb.Frame_SubscribeAck{SubscribeAck: &pb.Ack{Topic: f.Topic.Bytes(), Id: f.ID, Refusal: f.Refusal}}
	case *Unsubscribe:
		p.Kind = &pb.Frame_Unsubscribe{Unsubscribe: f.Sign(w.key)}
	case *UnsubscribeAck:
		p.Kind = &pb.Frame_UnsubscribeAck{UnsubscribeAck: &pb.Ack{Topic: f.Topic.Bytes(), Id: f.ID}}
	case *Heads:
		heads := &pb.Heads{Topic: f.Topic.Bytes()}
		for _, ref := range f.Heads {
			heads.Heads = append(heads.Heads, RefProto(ref))
		}
		p.Kind = &pb.Frame_Heads{Heads: heads}
	case *Cut:
		p.Kind = &pb.Frame_Cut{Cut: encodeCut(f)}
	case *messages.Fork:
		p.Kind = &pb.Frame_Fork{Fork: f.Bytes()}
	case *Keep:
		p.Kind = &pb.Frame_Keep{Keep: &pb.Keep{Topic: f.Topic.Bytes()}}
	case *Kept:
		p.Kind = &pb.Frame_Kept{Kept: &pb.Kept{Topic: f.Topic.Bytes(), First: f.First, Last: f.Last}}
	case *Offer:
		var listings []byte
		for _, listing := range f.Listings {
			listings = binary.BigEndian.AppendUint64(append(listings, listing.Key[:]...), listing.Rank)
		}
		p.Kind = &pb.Frame_Offer{Offer: &pb.Offer{Listings: listings, Last: f.Last}}
	case *Want:
		var keys []byte
		for _, key := range f.Keys {
			keys = append(keys, key[:]...)
		}
		p.Kind = &pb.Frame_Want{Want: &pb.Want{Keys: keys, Sync: f.Sync}}
	case *Digest:
		p.Kind = &pb.Frame_Digest{Digest: &pb.Digest{Sum: f.Sum}}
	case *Routed:
		p.Kind = &pb.Frame_Routed{Routed: encodeRouted(f)}
	case *messages.TopicAdvert, *NodeAdvert, *messages.EngineAdvert:
		p.Kind = &pb.Frame_Advert{Advert: f.(Advert).Bytes()}
	default:
		panic(fmt.Sprintf("wire: %T is no frame", frame))
	}
	return &p
}

func advertBytes(advert *messages.TopicAdvert) []byte {
	if advert == nil {
		return nil
	}
	return advert.Bytes()
}

func encodeCut(cut *Cut) *pb.Cut {
	if cut == nil {
		return nil
	}
	p := &pb.Cut{Topic: cut.Topic.Bytes(), Id: cut.ID, Cause: cut.Cause, Age: uint64(cut.Age), Horizon: cut.Horizon, Forgotten: cut.Forgotten}
	for _, m := range cut.Marks {
		mark := MarkProto(m)
		if cut.Topic.Owned {
			mark.Advert = advertBytes(m.Advert)
		}
		p.Marks = append(p.Marks, mark)
	}
	return p
}

func encodeRouted(routed *Routed) *pb.Routed {
	var p pb.Routed
	for i := range routed.Path {
		p.Path = append(p.Path, routed.Path[i][:])
	}
	switch body := routed.Body.(type) {
	case *messages.P2PMessage:
		p.Kind = &pb.Routed_P2P{P2P: body.Bytes()}
	case *Fetch:
		fetch := &pb.Fetch{
			Topic: body.Topic.Bytes(), Id: body.ID, Probe: body.Probe,
			MaxBytes: uint32(body.MaxBytes), Open: body.Open, Horizon: body.Horizon, Forgotten: body.Forgotten,
		}
		for _, r := range body.Ranges {
			fetch.Ranges = append(fetch.Ranges, &pb.Fetch_Range{Publisher: r.Publisher[:], After: r.After, Until: r.Until, Time: r.Time})
		}
		p.Kind = &pb.Routed_Fetch{Fetch: pb.Marshal(fetch)}
	case *Page:
		page := &pb.Page{Topic: body.Topic.Bytes(), Id: body.ID, Cut: encodeCut(body.Cut)}
		for _, e := range body.Entries {
			page.Entries = append(page.Entries, &pb.Entry{Run: e.Run.Bytes(), Age: uint64(e.Age), Advert: advertBytes(e.Advert)})
		}
		p.Kind = &pb.Routed_Page{Page: pb.Marshal(page)}
	case Sealed:
		if p.Kind = (&pb.Routed_Fetch{Fetch: body.Bytes}); body.Page {
			p.Kind = &pb.Routed_Page{Page: body.Bytes}
		}
	}
	return &p
}
