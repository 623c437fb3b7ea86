package api

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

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
	key, series, first := c.key(), c.dedupeID(), max(c.number("first", 1, math.MaxInt64), 1)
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
	next, lineOf := events(metered, format, publisher)
	for ; err == nil; metered.next() {
		var event hearsay.Outgoing
		event, err = next()
		if err == nil {
			event.Dedupe = cmp.Or(event.Dedupe, retry.Nth(series, first+accepted))
			err = c.confineEvent(&event, key)
			if err != nil && lineOf != nil {
				err = fmt.Errorf("line %d: %w", lineOf(accepted+1), err)
			}
		}
		if err == nil {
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
	refusal := describe(c.explain(failure.Err))
	refusal.Published, refusal.InDoubt = failure.Published, failure.InDoubt
	if ok && lineOf != nil && isFaultOfEvent(failure.Err) {
		refusal.Message = fmt.Sprintf("line %d: %s", lineOf(failure.Published+failure.InDoubt+1), refusal.Message)
	}
	return nil, refusal
}

// isFaultOfEvent reports whether a Publisher failed for what is in one event, and not for the state of the node.
func isFaultOfEvent(err error) bool {
	return errors.Is(err, hearsay.ErrInvalid) || errors.Is(err, hearsay.ErrTooLarge) || errors.Is(err, hearsay.ErrDedupeMismatch)
}

// events returns a function that reads a batch's next event, or io.EOF. Unless the format is NDJSON, lineOf is nil.
func events(in io.Reader, format string, to *hearsay.Publisher) (next func() (hearsay.Outgoing, error), lineOf func(event uint64) uint64) {
	if format == "ndjson" {
		objects := &objectReader{in: lines.NewReader(in, maxJSONLine), published: to.Published}
		return objects.next, objects.lineOf
	}
	nextPayload := payloads(in, format)
	return func() (hearsay.Outgoing, error) {
		data, err := nextPayload()
		return hearsay.Outgoing{Data: data}, err
	}, nil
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
