package wire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/messages"
)

// Parser decodes and verifies the frames that Peer sends to Self on one stream. It takes each frame
// without its length prefix, and may keep the bytes. Its errors wrap engine.ErrMisbehaved.
type Parser struct {
	Self, Peer identity.Node
	// Fresh reports whether an advert, not yet verified, is newer than what this node has.
	// Others are dropped without the cost of verifying them.
	Fresh func(Advert) bool

	engine  identity.Engine
	version uint32
}

// Hello parses the stream's first frame. The result's Version is the one that the link
// will use: the lower of the peer's and this node's.
func (r *Parser) Hello(raw []byte) (*Hello, error) {
	var d Decoder
	var p pb.Frame
	d.unmarshal(raw, &p)
	d.require(p.GetHello().GetVersion() >= 1, "a stream must start with Hello")
	advert, err := messages.ParseEngineAdvert(p.GetHello().GetEngine())
	d.keepError(err)
	d.require(err == nil && advert.Node == r.Peer, "Hello names an engine of another node")
	if d.Err != nil {
		return nil, Misbehaved(d.Err)
	}
	r.engine, r.version = advert.Engine, min(p.GetHello().GetVersion(), Version)
	hello := &Hello{Version: r.version, Engine: advert}
	for _, part := range p.GetHello().GetParts() {
		hello.Parts = append(hello.Parts, decodePart(part))
	}
	return hello, nil
}

// Parse parses any frame after Hello.
func (r *Parser) Parse(raw []byte) (Frame, error) {
	var d Decoder
	var frame Frame
	if entry, ok := decodeEntryInPlace(raw); ok {
		frame = d.entry(entry)
	} else {
		var p pb.Frame
		d.unmarshal(raw, &p)
		frame = r.decode(&d, &p)
	}
	if errors.Is(d.Err, messages.ErrLaterVersion) {
		return &Refused{Err: d.Err, Bytes: len(raw)}, nil
	} else if d.Err != nil {
		return nil, Misbehaved(d.Err)
	}
	return frame, nil
}

// decodeEntryInPlace decodes an Entry frame that has only a run and an age, without copying the run.
// It reports false for any other frame, since the run would keep that frame's extra bytes in memory.
func decodeEntryInPlace(raw []byte) (*pb.Entry, bool) {
	const ageTag = 2<<3 | byte(protowire.VarintType)
	if len(raw) == 0 || raw[0] != fieldOneTag {
		return nil, false
	}
	fields, n := protowire.ConsumeBytes(raw[1:])
	if n != len(raw)-1 {
		return nil, false
	}
	entry := &pb.Entry{}
	for count := 0; len(fields) > 0; count, fields = count+1, fields[1+n:] {
		switch {
		case fields[0] == fieldOneTag && entry.Run == nil:
			entry.Run, n = protowire.ConsumeBytes(fields[1:])
		case fields[0] == ageTag && count < 2:
			entry.Age, n = protowire.ConsumeVarint(fields[1:])
		default:
			return nil, false
		}
		if n < 0 {
			return nil, false
		}
	}
	return entry, true
}

// Misbehaved marks err as the peer's fault, which gets the peer disconnected.
func Misbehaved(err error) error {
	if errors.Is(err, engine.ErrMisbehaved) {
		return err
	}
	return fmt.Errorf("%w: %w", engine.ErrMisbehaved, err)
}
