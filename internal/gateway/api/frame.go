package api

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net/http"

	"github.com/hearsay/hearsay/internal/text/units"
)

// A frame is a letter for its kind, a big-endian length in 4 bytes, and that many
// bytes. It carries any payload without looking at it.
const (
	frameData   = 'd'
	frameNotice = 'n' // JSON, as in a line of NDJSON
	frameHeader = 5

	streamBuffer = 64 << 10
)

func appendFrame(to []byte, kind byte, data []byte) []byte {
	return append(appendFrameHeader(to, kind, len(data)), data...)
}

func appendFrameHeader(to []byte, kind byte, length int) []byte {
	return binary.BigEndian.AppendUint32(append(to, kind), uint32(length))
}

type frameReader struct {
	in    *bufio.Reader
	limit int
}

// next returns a frame that is good until the next call. It returns io.EOF only between frames.
func (f *frameReader) next() (kind byte, data []byte, err error) {
	header, err := f.in.Peek(frameHeader)
	if err != nil {
		return 0, nil, cutShort(err, len(header) > 0)
	}
	kind, length := header[0], binary.BigEndian.Uint32(header[1:])
	if int64(length) > int64(f.limit) {
		return 0, nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "a frame is %d bytes and holds at most %s; split it", length, units.Size(f.limit))
	}
	size := frameHeader + int(length)
	if size > f.in.Size() {
		data = make([]byte, size)
		_, err = io.ReadFull(f.in, data)
	} else {
		data, err = f.in.Peek(size)
		if err == nil {
			_, err = f.in.Discard(size)
		}
	}
	if err != nil {
		return 0, nil, cutShort(err, true)
	}
	return kind, data[frameHeader:], nil
}

// ready reports whether next would return without waiting for input.
func (f *frameReader) ready() bool {
	buffered, _ := f.in.Peek(f.in.Buffered())
	return len(buffered) >= frameHeader && int64(len(buffered)-frameHeader) >= int64(binary.BigEndian.Uint32(buffered[1:]))
}

func cutShort(err error, begun bool) error {
	if begun && errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
