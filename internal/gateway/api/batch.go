package api

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"unicode/utf8"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/local/publish"
	"github.com/hearsay/hearsay/internal/text/lines"
)

// maxJSONLine fits a payload whose every byte is escaped.
const maxJSONLine = 7 * hearsay.MaxPayload

type batchResult struct {
	Published uint64 `json:"published"`
	// Duplicates of those had been published before, under their dedupe IDs.
	Duplicates uint64 `json:"duplicates,omitempty"`
}

// handleBatch publishes events up to the first that it cannot, and says how many that was.
func handleBatch(c *call) (any, error) {
	topic, options, format := c.required("topic"), c.publishOptions(), c.choice("format", "lines", "ndjson", "frames")
	series, first := c.dedupeID(), max(c.number("first", 1, math.MaxInt64), 1)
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
	for next := events(metered, format); err == nil; metered.next() {
		var event hearsay.Outgoing
		event, err = next()
		if err == nil {
			event.Dedupe = cmp.Or(event.Dedupe, retry.Nth(series, first+accepted))
			err = publisher.Send(ctx, event)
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
		return batchResult{publisher.Published(), (*publish.Batcher)(publisher).Duplicates()}, nil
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

// events returns a function that reads a batch's next event, or io.EOF.
func events(in io.Reader, format string) func() (hearsay.Outgoing, error) {
	if format == "ndjson" {
		return (&objectReader{in: lines.NewReader(in, maxJSONLine)}).next
	}
	next := payloads(in, format)
	return func() (hearsay.Outgoing, error) {
		data, err := next()
		return hearsay.Outgoing{Data: data}, err
	}
}

// payloads is events for the formats that have nothing but payloads.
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
	default:
		return lines.NewReader(in, hearsay.MaxPayload).Next
	}
}

// objectReader reads events from a JSON object a line, such as a subscription gives.
type objectReader struct {
	in   *lines.Reader
	line int
}

func (o *objectReader) next() (event hearsay.Outgoing, err error) {
	for {
		o.line++
		text, err := o.in.Next()
		if errors.Is(err, hearsay.ErrTooLarge) {
			return event, refuse(http.StatusRequestEntityTooLarge, "too_large", "line %d is too long for an event, which holds at most 1 MiB; split it", o.line)
		} else if err != nil {
			return event, err
		}
		text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		event, err = parseEvent(text)
		if err != nil {
			return event, invalid(`line %d: %v; each line is an object with either "data" or "data_base64", and perhaps "key", "headers", "dedupe", "put" or "deleted"`, o.line, err)
		}
		return event, nil
	}
}

func parseEvent(text []byte) (event hearsay.Outgoing, err error) {
	var object struct {
		Data    *string           `json:"data"`
		Base64  *[]byte           `json:"data_base64"`
		Key     string            `json:"key"`
		Headers map[string]string `json:"headers"`
		Dedupe  string            `json:"dedupe"`
		Put     bool              `json:"put"`
		Deleted bool              `json:"deleted"`
	}
	switch err := json.Unmarshal(text, &object); {
	case !utf8.Valid(text): // the decoder would replace the bytes
		return event, errors.New("it is not UTF-8")
	case err != nil:
		return event, fmt.Errorf("it cannot be read (%w)", err)
	case object.Deleted && object.Data == nil && object.Base64 == nil:
	case (object.Data == nil) == (object.Base64 == nil):
		return event, errors.New("it has no payload, or two")
	case object.Data != nil:
		event.Data = []byte(*object.Data)
	default:
		event.Data = *object.Base64
	}
	event.Key, event.Headers, event.Dedupe, event.Put, event.Delete = object.Key, object.Headers, object.Dedupe, object.Put, object.Deleted
	return event, nil
}
