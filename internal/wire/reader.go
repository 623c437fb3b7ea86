package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/pb"
	"github.com/hearsay/hearsay/messages"
)

// Reader reads and verifies the frames of one neighbour. Only one goroutine may use it.
type Reader struct {
	in         *bufio.Reader
	self, peer identity.Node
	engine     identity.Engine
	fresh      func(Advert) bool
}

// NewReader returns a reader of what peer says to self. Fresh says whether an
// advert, not yet verified, would be news; the others are not worth verifying.
func NewReader(stream io.Reader, self, peer identity.Node, fresh func(Advert) bool) *Reader {
	return &Reader{in: bufio.NewReaderSize(stream, bufferSize), self: self, peer: peer, fresh: fresh}
}

// Hello reads the stream's first frame, and returns the peer's PubSub engine.
func (r *Reader) Hello() (identity.Engine, error) {
	raw, err := r.next(4 << 10)
	if err != nil {
		return identity.Engine{}, err
	}
	var d Decoder
	var p pb.Frame
	d.unmarshal(raw, &p)
	d.require(p.GetHello().GetVersion() >= 1, "a stream must start with Hello")
	self, err := messages.ParseEngineAdvert(p.GetHello().GetEngine())
	d.check(err)
	d.require(err == nil && self.Node == r.peer, "Hello names an engine of another node")
	if d.Err != nil {
		return identity.Engine{}, misbehaved(d.Err)
	}
	r.engine = self.Engine
	return r.engine, nil
}

// Read returns the next frame. An error that is the peer's fault wraps engine.ErrMisbehaved.
func (r *Reader) Read() (Frame, error) {
	raw, err := r.next(MaxFrame)
	if err != nil {
		return nil, err
	}
	var d Decoder
	var frame Frame
	if run, rest, ok := splitEntry(raw); ok {
		var p pb.Entry
		d.unmarshal(rest, &p)
		d.require(p.Run == nil, "an entry holds two runs")
		p.Run = run
		frame = d.entry(&p)
	} else {
		var p pb.Frame
		d.unmarshal(raw, &p)
		frame = r.decode(&d, &p)
	}
	if errors.Is(d.Err, messages.ErrLaterVersion) {
		return &Refused{Err: d.Err, Bytes: len(raw)}, nil
	} else if d.Err != nil {
		return nil, misbehaved(d.Err)
	}
	return frame, nil
}

// Buffered reports whether a whole frame has already arrived, so that Read would not wait.
func (r *Reader) Buffered() bool {
	have, _ := r.in.Peek(r.in.Buffered())
	size, n := binary.Uvarint(have)
	return n > 0 && size <= uint64(len(have)-n)
}

func (r *Reader) next(limit uint64) ([]byte, error) {
	var size uint64
	for shift := 0; ; shift += 7 {
		b, err := r.in.ReadByte()
		if err != nil {
			return nil, err
		}
		if size |= uint64(b&0x7f) << shift; size > limit || shift > 28 {
			return nil, misbehaved(fmt.Errorf("%w: a frame of more than %d bytes", messages.ErrTooLarge, limit))
		}
		if b < 0x80 {
			break
		}
	}
	// Memory is committed as bytes arrive, not as they are promised.
	const step = 4 << 20
	var raw []byte
	for len(raw) < int(size) {
		more := min(int(size)-len(raw), step)
		raw = slices.Grow(raw, more)[:len(raw)+more]
		if _, err := io.ReadFull(r.in, raw[len(raw)-more:]); err != nil {
			return nil, err
		}
	}
	return raw, nil
}

// splitEntry finds the run in an Entry frame without copying it. The run then
// keeps the whole frame alive, so a frame with much else in it is decoded the slow way.
func splitEntry(raw []byte) (run, rest []byte, ok bool) {
	if len(raw) == 0 || raw[0] != firstField {
		return nil, nil, false
	}
	entry, n := protowire.ConsumeBytes(raw[1:])
	if n != len(raw)-1 || len(entry) == 0 || entry[0] != firstField {
		return nil, nil, false
	}
	if run, n = protowire.ConsumeBytes(entry[1:]); n < 0 {
		return nil, nil, false
	}
	return run, entry[1+n:], len(entry)-n <= 16
}

func misbehaved(err error) error {
	if errors.Is(err, engine.ErrMisbehaved) {
		return err
	}
	return fmt.Errorf("%w: %w", engine.ErrMisbehaved, err)
}
