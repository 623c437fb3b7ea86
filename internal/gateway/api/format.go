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

// sseEncoder gives events no type, so that they reach an EventSource's onmessage.
type sseEncoder struct {
	eventJSON
	// firstID stands for where the stream started. Positions follow it if the stream is resumable.
	firstID   string
	resumable bool
}

func (e *sseEncoder) beginEvent(to []byte, event *hearsay.Event, delivery uint64) []byte {
	return e.begin(append(e.id(to, event.Position()), "data: "...), event, delivery)
}

func (*sseEncoder) endEvent(to []byte) []byte { return append(to, eventEnd+"\n\n"...) }

func (e *sseEncoder) notice(to []byte, notice *Notice) []byte {
	if notice.Subscribed != nil && e.firstID != "" {
		to = append(to, "id: "+e.firstID+"\n"...)
	}
	to = append(e.id(to, notice.Position), "event: "+notice.kind()+"\ndata: "...)
	return append(append(to, notice.json()...), "\n\n"...)
}

func (e *sseEncoder) id(to []byte, position hearsay.Position) []byte {
	if !e.resumable || position.IsZero() {
		return to
	}
	return append(to, "id: "+position.String()+"\n"...)
}

func (n *Notice) json() []byte {
	text, _ := json.Marshal(n) // it holds nothing that can fail
	return text
}
