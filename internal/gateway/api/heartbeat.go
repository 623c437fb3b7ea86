package api

import (
	"net"
	"net/http"
	"time"
)

// heartbeatEvery keeps proxies from closing an idle stream. Only tests change it.
var heartbeatEvery = 15 * time.Second

// maxPadding is the most spaces before a line of NDJSON, since many clients bound a line. It is about three days' worth.
const maxPadding = 16 << 10

const heartbeatNotice = `{"heartbeat":{}}`

// wantsHeartbeat is false for the commands' formats on the control socket. No proxy stands
// there, and the first release's commands tell an event from a notice by a line's first bytes.
func wantsHeartbeat(r *http.Request, format string) bool {
	_, overTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return overTCP || format == "sse"
}

func (frameEncoder) heartbeat(to []byte) []byte {
	return appendFrame(to, frameNotice, []byte(heartbeatNotice))
}

// heartbeat indents the next line, which JSON allows. An empty line would fail a client
// that parses each line, and a notice would reach one that expects none.
func (e *ndjsonEncoder) heartbeat(to []byte) []byte {
	e.padding++
	if e.padding < maxPadding {
		return append(to, ' ')
	}
	return e.endPadding(to)
}

// endPadding makes JSON of a line that so far has only spaces.
func (e *ndjsonEncoder) endPadding(to []byte) []byte {
	if e.padding == 0 {
		return to
	}
	return e.endLine(append(to, heartbeatNotice...))
}
