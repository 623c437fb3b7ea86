package api

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/text/units"
)

// The limits on bodies. A batch and an import are streamed, so neither is held in memory.
const (
	maxBatchBytes  = 64 << 20
	maxImportBytes = 64 << 30
	// bodyIdleTimeout is how long a body may stay silent.
	bodyIdleTimeout = time.Minute
)

// body reads a request's body within limits of size and silence.
type body struct {
	in       io.Reader
	control  *http.ResponseController
	tooLarge *Error
	bearer   bearer
}

// body refuses a declared length over the limit before anything is read.
func (c *call) body(limit int64, holder string) (io.Reader, error) {
	tooLarge := func(size string) *Error {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is %s and %s holds at most %s (%d bytes); split it", size, holder, units.Size(limit), limit)
	}
	switch encoding := c.r.Header.Get("Content-Encoding"); {
	case c.err != nil:
		return nil, c.err
	case c.r.ContentLength > limit:
		return nil, tooLarge(units.Count(c.r.ContentLength, "byte"))
	case encoding != "" && encoding != "identity":
		return nil, invalid("the body has the Content-Encoding %.40q, which the node does not undo; send it plain", encoding)
	}
	return &body{http.MaxBytesReader(c.w, c.r.Body, limit), http.NewResponseController(c.w), tooLarge("too long"), c.bearer}, nil
}

func (b *body) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(bodyIdleTimeout))
	if err := b.bearer.tokenErr(); err != nil { // its end had set a deadline, which is now replaced
		return 0, err
	}
	n, err := b.in.Read(p)
	if ended := b.bearer.tokenErr(); ended != nil {
		return 0, ended
	}
	if err == nil || errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{})
		return n, err
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return n, b.tooLarge
	}
	return n, invalid("the body broke off: %v", err)
}

// payload returns a body that is one event's data. It keeps its room until the call ends.
func (c *call) payload() ([]byte, error) {
	in, err := c.body(hearsay.MaxPayload, "an event")
	if err != nil {
		return nil, err
	}
	size := int(c.r.ContentLength)
	if size < 0 {
		return io.ReadAll(&unsizedPayloads{in: in, room: &c.room, free: mediumBody})
	}
	if size > smallBody {
		if err := c.room.take(size); err != nil {
			return nil, err
		}
	}
	data := make([]byte, size)
	_, err = io.ReadFull(in, data)
	return data, err
}

func (c *call) wholeBody(limit int64, holder string) ([]byte, error) {
	in, err := c.body(limit, holder)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(in)
}
