package api

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/messages"
)

// noResume is the SSE id of a stream that cannot be resumed exactly. With no id at
// all, an EventSource would reconnect and miss events without knowing.
const noResume = "no-resume"

// progress is how far a stream has come, as an SSE id.
type progress struct {
	// id is empty for a stream that needs none to go on.
	id string
	// single says that a position is the whole id. Otherwise, unless bookmarks is nil, they are.
	single    bool
	bookmarks *bookmarks
}

// move reports whether a position has changed the id.
func (p *progress) move(topic identity.Topic, position messages.Position) bool {
	switch {
	case position.IsZero():
		return false
	case p.single:
		p.id = position.String()
	case p.bookmarks != nil && !p.bookmarks.overflowed:
		p.bookmarks.move(topic, position)
		p.id = p.bookmarks.String()
	default:
		return false
	}
	return true
}

// resume makes o start right after an SSE id, if there is one, and returns the stream's progress at its start.
func resume(id string, topics []string, o *delivery.Options, now time.Time) (p progress, err error) {
	single := len(topics) == 1 && !strings.ContainsAny(topics[0], "*>") && len(o.Tags) == 0
	switch {
	case o.Durable != "" || o.Queue != "": // it has its own position
		return progress{}, nil
	case id == "" && o.Latest: // it starts again with every value
		return progress{}, nil
	case id == "" && o.Group != "":
		return progress{id: noResume}, nil
	case id == "" && !single:
		p.bookmarks = &bookmarks{start: startID(o.Start, now)}
	case id == "":
	case id == noResume || o.Latest || o.Group != "" || single == strings.HasPrefix(id, bookmarksPrefix):
		return p, refuse(http.StatusConflict, "cannot_resume", "that Last-Event-ID cannot resume this stream without loss: it is of another kind of stream, of a group, or of more than %d topics; "+
			"subscribe with durable=NAME, open several streams, or leave out the header to start afresh", maxBookmarks)
	case !single:
		p.bookmarks, o.Start, o.PositionOf, err = parseBookmarks(id)
	default:
		var ok bool
		o.Start, ok = parseStartID(id)
		if !ok {
			o.Start.After, err = messages.ParsePosition(id)
		}
	}
	switch {
	case err != nil:
	case single:
		p.id, p.single = startID(o.Start, now), true
	default:
		p.id = p.bookmarks.String()
	}
	return p, err
}

// startID returns the id that resumes a topic which has delivered nothing.
func startID(start messages.Start, now time.Time) string {
	switch {
	case start.Beginning:
		return "start"
	case !start.After.IsZero():
		return start.After.String()
	case !start.Time.IsZero():
		return fmt.Sprint("time.", start.Time.UnixNano())
	case !start.NowAsOf.IsZero():
		now = start.NowAsOf
	}
	return fmt.Sprint("since.", now.UnixNano())
}

// parseStartID undoes startID, unless that gave a position.
func parseStartID(id string) (start messages.Start, ok bool) {
	kind, number, _ := strings.Cut(id, ".")
	nanos, err := strconv.ParseInt(number, 10, 64)
	switch {
	case id == "start":
		return messages.Start{Beginning: true}, true
	case kind == "time" && err == nil:
		return startAt(time.Unix(0, nanos)), true
	case kind == "since" && err == nil:
		return messages.Start{NowAsOf: time.Unix(0, nanos)}, true
	}
	return messages.Start{}, false
}
