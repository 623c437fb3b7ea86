// Package lines cuts a stream into the payloads of events, a line each. LF and
// CRLF end a line and are removed. Empty lines count, as does a last one with no
// ending. No other byte is touched, and a line cut short by an error is never returned.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/hearsay/hearsay/internal/text/units"
	"github.com/hearsay/hearsay/messages"
)

// maxMeasured is how far a line that is too long is followed to learn its size.
const maxMeasured = 64 << 20

// TooLongError refuses a line that is over the limit. It matches messages.ErrTooLarge.
type TooLongError struct {
	Line        uint64
	Size, Limit int
}

func (e *TooLongError) Error() string {
	size := units.Size(e.Size)
	switch {
	case e.Size > maxMeasured:
		size = "over " + units.Size(maxMeasured)
	case size == units.Size(e.Limit):
		size = units.Count(e.Size-e.Limit, "byte") + " over " + size
	}
	return fmt.Sprintf("line %d is %s and an event holds at most %s", e.Line, size, units.Size(e.Limit))
}

// Unwrap returns messages.ErrTooLarge.
func (e *TooLongError) Unwrap() error { return messages.ErrTooLarge }

// Reader reads lines.
type Reader struct {
	in    *bufio.Reader
	limit int
	line  uint64
	ended bool // a terminal would wait for a second end of file
}

// NewReader returns a Reader of lines of at most limit bytes, their ending aside.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(r, 64<<10), limit: limit}
}

// Next returns a line, which is good until the next call, or io.EOF after the last.
func (r *Reader) Next() ([]byte, error) {
	if r.ended {
		return nil, io.EOF
	}
	r.line++
	line, err := r.in.ReadSlice('\n')
	skipped := 0
	if errors.Is(err, bufio.ErrBufferFull) {
		line, skipped, err = r.readLong(line)
	}
	r.ended = errors.Is(err, io.EOF)
	switch {
	case err == nil:
		line = bytes.TrimSuffix(line[:len(line)-1], []byte{'\r'})
	case r.ended && len(line) > 0, errors.Is(err, bufio.ErrBufferFull):
	default:
		return nil, err
	}
	if size := skipped + len(line); size > r.limit {
		return nil, &TooLongError{r.line, size, r.limit}
	}
	return line, nil
}

// readLong reads on past the buffer. Of a line over the limit it keeps only the end.
func (r *Reader) readLong(part []byte) (line []byte, skipped int, err error) {
	line, err = bytes.Clone(part), bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && skipped <= maxMeasured {
		if last := len(line) - 1; skipped+last > r.limit {
			skipped, line = skipped+last, append(line[:0], line[last])
		}
		part, err = r.in.ReadSlice('\n')
		line = append(line, part...)
	}
	return line, skipped, err
}

// Ready reports whether Next would return without waiting for input.
func (r *Reader) Ready() bool {
	buffered, _ := r.in.Peek(r.in.Buffered())
	return bytes.IndexByte(buffered, '\n') >= 0
}
