package api

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/text/lines"
)

// maxJSONLine fits a payload whose every byte is escaped.
const maxJSONLine = 7 * hearsay.MaxPayload

type batchResult struct {
	Published uint64 `json:"published"`
}

// handleBatch publishes events up to the first that it cannot, and says how many that was.
func handleBatch(c *call) (any, error) {
	topic, options, format := c.required("topic"), c.publishOptions(), c.choice("format", "lines", "ndjson", "frames")
	if format == "" {
		format = formatOf(c.r.Header.Get("Content-Type"), "ndjson", "frames")
	}
	in, err := c.body(maxBatchBytes, "a batch")
	if err != nil {
		return nil, err
	}
	publisher, err := c.node.NewPublisher(topic, options...)
	if err != nil {
		return nil, err
	}
	ctx, release := outlasting(c.ctx())
	defer release()
	accepted := uint64(0)
	metered := &unsizedPayloads{in: in, room: &c.room, free: streamBuffer}
	for next := payloads(metered, format); err == nil; metered.next() {
		var data []byte
		data, err = next()
		if err == nil {
			err = publisher.Publish(ctx, data)
		}
		if err == nil {
			accepted++
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	err = cmp.Or(publisher.Flush(ctx), err)
	if err == nil {
		return batchResult{publisher.Published()}, nil
	}
	failure, ok := errors.AsType[*hearsay.PublishError](err)
	if !ok {
		published := publisher.Published()
		failure = &hearsay.PublishError{Err: err, Published: published, InDoubt: accepted - published}
	}
	refusal := describe(failure.Err)
	refusal.Published, refusal.InDoubt = failure.Published, failure.InDoubt
	return nil, refusal
}

// payloads returns a function that reads a batch's next payload, or io.EOF.
func payloads(in io.Reader, format string) func() ([]byte, error) {
	switch format {
	case "frames":
		frames := frameReader{in: bufio.NewReaderSize(in, streamBuffer), limit: hearsay.MaxPayload}
		return func() ([]byte, error) {
			kind, data, err := frames.next()
			if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && kind != frameData {
				err = invalid("a frame is cut short or of an unknown kind; each is the letter d, a length in 4 bytes, and the payload")
			}
			return data, err
		}
	case "ndjson":
		return (&objectReader{in: lines.NewReader(in, maxJSONLine)}).next
	default:
		return lines.NewReader(in, hearsay.MaxPayload).Next
	}
}

// objectReader reads payloads from a JSON object a line, such as a subscription gives.
type objectReader struct {
	in   *lines.Reader
	line int
}

func (o *objectReader) next() ([]byte, error) {
	for {
		o.line++
		text, err := o.in.Next()
		if errors.Is(err, hearsay.ErrTooLarge) {
			return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "line %d is too long for an event, which holds at most 1 MiB; split it", o.line)
		} else if err != nil {
			return nil, err
		}
		text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		data, err := parsePayload(text)
		if err != nil {
			return nil, invalid(`line %d: %v; each line is an object with either "data" or "data_base64"`, o.line, err)
		}
		return data, nil
	}
}

func parsePayload(text []byte) ([]byte, error) {
	var object struct {
		Data   *string `json:"data"`
		Base64 *[]byte `json:"data_base64"`
	}
	switch err := json.Unmarshal(text, &object); {
	case !utf8.Valid(text): // the decoder would replace the bytes
		return nil, errors.New("it is not UTF-8")
	case err != nil:
		return nil, fmt.Errorf("it cannot be read (%w)", err)
	case (object.Data == nil) == (object.Base64 == nil):
		return nil, errors.New("it has no payload, or two")
	case object.Data != nil:
		return []byte(*object.Data), nil
	}
	return *object.Base64, nil
}
