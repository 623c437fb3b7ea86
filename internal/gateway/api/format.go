package api

import (
	"encoding/json"
	"strings"

	"github.com/hearsay/hearsay"
)

var mediaTypes = map[string]string{
	"ndjson": "application/x-ndjson",
	"sse":    "text/event-stream",
	"frames": "application/vnd.hearsay.frames",
}

// formatOf returns the first of formats whose media type a header names, or "".
func formatOf(header string, formats ...string) string {
	for _, format := range formats {
		if strings.Contains(strings.ToLower(header), mediaTypes[format]) {
			return format
		}
	}
	return ""
}

// An encoder appends a subscription's events and notices to a buffer, in one format.
type encoder interface {
	// An event is beginEvent, its payload in pieces, and endEvent. Its delivery is 0 if it needs no acknowledging.
	beginEvent(to []byte, event *hearsay.Event, delivery uint64) []byte
	appendData(to, data []byte) []byte
	endEvent(to []byte) []byte
	notice(to []byte, notice *Notice) []byte
	// heartbeat appends something that a client ignores.
	heartbeat(to []byte) []byte
}

type ndjsonEncoder struct {
	eventJSON
	padding int // the heartbeats since the last line
}

func (e *ndjsonEncoder) endLine(to []byte) []byte {
	e.padding = 0
	return append(to, '\n')
}

func (e *ndjsonEncoder) beginEvent(to []byte, event *hearsay.Event, delivery uint64) []byte {
	return e.begin(to, event, delivery)
}

func (e *ndjsonEncoder) endEvent(to []byte) []byte { return e.endLine(append(to, eventEnd...)) }

func (e *ndjsonEncoder) notice(to []byte, notice *Notice) []byte {
	return e.endLine(append(to, notice.json()...))
}

type frameEncoder struct{}

func (frameEncoder) beginEvent(to []byte, event *hearsay.Event, _ uint64) []byte {
	return appendFrameHeader(to, frameData, len(event.Data))
}

func (frameEncoder) appendData(to, data []byte) []byte { return append(to, data...) }

func (frameEncoder) endEvent(to []byte) []byte { return to }

func (frameEncoder) notice(to []byte, notice *Notice) []byte {
	return appendFrame(to, frameNotice, notice.json())
}

func (n *Notice) json() []byte {
	text, _ := json.Marshal(n) // it holds nothing that can fail
	return text
}
