package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/text/lines"
)

// objectReader reads events from a JSON object a line, such as a subscription gives.
type objectReader struct {
	in *lines.Reader
	// published returns how many of the events can no longer fail.
	published func() uint64

	line, events uint64
	// marks has each event that follows a blank line, back to the last that is published.
	marks []lineMark
}

// lineMark says that an event, counted from 1, is on a line.
type lineMark struct{ event, line uint64 }

func (o *objectReader) next() (event hearsay.Outgoing, err error) {
	for afterBlank := false; ; afterBlank = true {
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
		o.events++
		if afterBlank {
			o.mark()
		}
		event, err = parseEvent(text)
		if err != nil {
			return event, invalid("line %d: %v", o.line, err)
		}
		return event, nil
	}
}

func (o *objectReader) mark() {
	published := o.published()
	for len(o.marks) > 1 && o.marks[1].event <= published {
		o.marks = o.marks[1:]
	}
	o.marks = append(o.marks, lineMark{o.events, o.line})
}

// lineOf returns the line of an event, counted from 1, that is not published. An event can fail after later ones have been read.
func (o *objectReader) lineOf(event uint64) uint64 {
	var last lineMark
	for _, mark := range o.marks {
		if mark.event <= event {
			last = mark
		}
	}
	return last.line + event - last.event
}

// eventObject is a line of a batch.
type eventObject struct {
	Data    *string           `json:"data"`
	Base64  *[]byte           `json:"data_base64"`
	Key     string            `json:"key"`
	Headers map[string]string `json:"headers"`
	Dedupe  string            `json:"dedupe"`
	Put     bool              `json:"put"`
	Deleted bool              `json:"deleted"`

	// These are easily written in the belief that they count.
	Header json.RawMessage `json:"header"`
	Delete json.RawMessage `json:"delete"`
	Del    json.RawMessage `json:"del"`
	Dedup  json.RawMessage `json:"dedup"`
	TTL    json.RawMessage `json:"ttl"`
}

// nearMiss refuses a field that would be ignored against its writer's intent. It spares
// a line that has only a payload besides, since the first release promised to ignore all other fields.
func (o *eventObject) nearMiss() error {
	switch {
	case o.Key == "" && o.Headers == nil && o.Dedupe == "" && !o.Put && !o.Deleted:
	case o.Header != nil:
		return errors.New(`there is no field "header"; write "headers", with an object of names and values`)
	case o.Delete != nil || o.Del != nil:
		return errors.New(`there is no field "delete" or "del"; write "deleted"`)
	case o.Dedup != nil:
		return errors.New(`there is no field "dedup"; write "dedupe"`)
	case o.TTL != nil:
		return errors.New(`a line has no "ttl" of its own; give the parameter ttl, which is for the whole batch`)
	}
	return nil
}

func parseEvent(text []byte) (event hearsay.Outgoing, err error) {
	const form = `each line is an object with either "data" or "data_base64", and perhaps "key", "headers", "dedupe", "put" or "deleted"`
	var object eventObject
	switch err := json.Unmarshal(text, &object); {
	case !utf8.Valid(text): // the decoder would replace the bytes
		return event, errors.New("it is not UTF-8; " + form)
	case err != nil:
		return event, fmt.Errorf("it cannot be read (%w); %s", err, form)
	case object.nearMiss() != nil:
		return event, object.nearMiss()
	case object.Deleted && object.Data == nil && object.Base64 == nil:
	case (object.Data == nil) == (object.Base64 == nil):
		return event, errors.New("it has no payload, or two; " + form)
	case object.Data != nil:
		event.Data = []byte(*object.Data)
	default:
		event.Data = *object.Base64
	}
	event.Key, event.Headers, event.Dedupe, event.Put, event.Delete = object.Key, object.Headers, object.Dedupe, object.Put, object.Deleted
	return event, nil
}
