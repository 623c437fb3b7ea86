package mux

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Parser decodes and verifies frames, as a *wire.Parser does.
type Parser interface {
	Hello(raw []byte) (*wire.Hello, error)
	Parse(raw []byte) (wire.Frame, error)
}

// Reader reads the frames of one link. Only one goroutine may use it.
// An error that is the peer's fault wraps engine.ErrMisbehaved.
type Reader struct {
	source io.Reader
	in     *bufio.Reader
	parser Parser
	clock  func() int64
	flow   *flow
	paced  bool

	assembler assembler
	// bundle is the frames of the last bundle that have yet to be read.
	bundle []byte
	keep   func([]*part)
}

// Parts returns what the node's own Hello should name.
func (r *Reader) Parts() (parts []wire.Part) {
	for _, p := range r.assembler.kept {
		parts = append(parts, wire.Part{Key: p.key, Length: len(p.data), Sum: wire.SumOf(p.data)})
	}
	return parts
}

// Hello reads the stream's first frame.
func (r *Reader) Hello() (*wire.Hello, error) {
	raw, _, err := readFrame(r.in, wire.MaxHello)
	if err != nil {
		return nil, err
	}
	hello, err := r.parser.Hello(raw)
	r.paced = err == nil && hello.Version >= 2
	if err == nil && !hello.Leaf {
		r.widen()
	}
	return hello, err
}

// widen moves to a buffer of the full size, with what the small one holds.
func (r *Reader) widen() {
	held, _ := r.in.Peek(r.in.Buffered())
	r.in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(held), r.source), bufferSize)
	_, _ = r.in.Peek(len(held))
}

// Read returns the next frame. An acknowledgement comes out as a Ping, and a
// slice that completes no bundle as an Arriving.
func (r *Reader) Read() (wire.Frame, error) {
	if len(r.bundle) > 0 {
		return r.unbundle()
	}
	raw, size, err := readFrame(r.in, wire.MaxFrame)
	if err != nil {
		return nil, err
	}
	now := r.clock() // before the signatures, which are no part of the path
	frame, err := r.parser.Parse(raw)
	if err != nil || !r.paced {
		return frame, err
	}
	if ack, ok := frame.(*wire.Received); ok {
		r.flow.acked(ack, now)
		return &wire.Ping{}, nil
	}
	r.flow.count(size, now)
	slice, ok := frame.(*wire.Slice)
	if !ok {
		return frame, nil
	}
	bundle, sofar, err := r.assembler.add(slice)
	if err != nil {
		return nil, err
	}
	if r.bundle = bundle; bundle == nil {
		return sofar, nil
	}
	return r.unbundle()
}

func (r *Reader) unbundle() (wire.Frame, error) {
	raw, n := protowire.ConsumeBytes(r.bundle)
	if n < 0 || n-len(raw) > maxLengthBytes || len(raw) > wire.MaxFrame {
		return nil, breach("a bundle is not a series of frames")
	}
	if len(raw) < cap(r.bundle)/2 || n < len(r.bundle) { // or a run would keep the whole bundle alive
		raw = bytes.Clone(raw)
	}
	if r.bundle = r.bundle[n:]; len(r.bundle) == 0 {
		r.bundle = nil
	}
	frame, err := r.parser.Parse(raw)
	switch frame.(type) {
	case *wire.Slice, *wire.Received:
		return nil, breach("a bundle holds a slice or an acknowledgement")
	}
	return frame, err
}

// Inflated returns how many bytes have come of decompression, which is work that the peer did not pay for with bytes.
func (r *Reader) Inflated() uint64 { return r.assembler.inflated }

// Buffered reports whether a whole frame has already arrived, so that Read would not wait.
func (r *Reader) Buffered() bool {
	have, _ := r.in.Peek(r.in.Buffered())
	size, n := binary.Uvarint(have)
	return len(r.bundle) > 0 || n > 0 && size <= uint64(len(have)-n)
}

// SendWithin says whether what has been read calls for a Send of the link's Writer, and how soon.
func (r *Reader) SendWithin() (delay time.Duration, must bool) {
	nanoseconds, must := r.flow.sendWithin(r.clock())
	return time.Duration(nanoseconds), must
}

// Close keeps what has come of unfinished bodies, for the next stream from the same neighbour.
func (r *Reader) Close() { r.keep(r.assembler.leftovers()) }

const (
	maxLengthBytes = 5
	// maxCommitted is the memory set aside for bytes that a peer has only promised: for a frame, and for all open bundles.
	maxCommitted = 4 << 20
)

// readFrame returns a frame's bytes, and its size with the length in front.
func readFrame(in *bufio.Reader, limit uint64) (raw []byte, total int, err error) {
	var size uint64
	for more := true; more; total++ {
		b, err := in.ReadByte()
		if err != nil {
			return nil, 0, err
		}
		if size |= uint64(b&0x7f) << (7 * total); size > limit || total == maxLengthBytes {
			return nil, 0, wire.Misbehaved(fmt.Errorf("%w: a frame of more than %d bytes", messages.ErrTooLarge, limit))
		}
		more = b >= 0x80
	}
	for len(raw) < int(size) {
		more := min(int(size)-len(raw), maxCommitted)
		raw = slices.Grow(raw, more)[:len(raw)+more]
		if _, err := io.ReadFull(in, raw[len(raw)-more:]); errors.Is(err, io.EOF) {
			return nil, 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, 0, err
		}
	}
	return raw, total + len(raw), nil
}
