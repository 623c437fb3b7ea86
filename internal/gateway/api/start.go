package api

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hearsay/hearsay/internal/text/units"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

// noResume is the SSE id of a stream that cannot be resumed exactly. With no id at
// all, an EventSource would reconnect and miss events without knowing.
const noResume = "no-resume"

// IsLatest reports whether a subscription is to start with the latest values.
func IsLatest(from string) bool { return strings.EqualFold(strings.TrimSpace(from), "latest") }

// ParseFrom reads where any other subscription starts: start, now, a duration before now,
// or a time. One with no zone is in the local zone.
func ParseFrom(text string, now time.Time) (messages.Start, error) {
	clean := strings.ToUpper(strings.TrimSpace(text))
	if clean == "START" || clean == "NOW" {
		return messages.Start{Beginning: clean == "START"}, nil
	}
	if ago, err := units.ParseDuration(text); err == nil {
		return startAt(now.Add(-ago)), nil
	}
	clean = strings.Replace(clean, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, clean, now.Location()); err == nil && at.Year() < 2100 {
			return startAt(at), nil
		}
	}
	return messages.Start{}, fmt.Errorf("%.60q is no place to start; write start, now, latest, a duration such as 10m or 7d, or a time before 2100 such as 2026-03-01T09:00:00Z", text)
}

func startAt(at time.Time) messages.Start {
	if at.Unix() <= 0 {
		return messages.Start{Beginning: true}
	}
	return messages.Start{Time: at}
}

// resumable reports whether one position says all there is to say about a subscription's progress.
func resumable(topics []string, o *router.SubscribeOptions) bool {
	return len(topics) == 1 && !strings.ContainsAny(topics[0], "*>") && len(o.Tags) == 0 && o.Group == "" && o.Durable == "" && o.Queue == "" && !o.Latest
}

// firstID returns the SSE id that resumes a stream which broke before its first event.
func firstID(topics []string, o *router.SubscribeOptions, now time.Time) string {
	switch start := o.Start; {
	case o.Durable != "" || o.Queue != "" || o.Latest: // the second starts again with every value
		return ""
	case !resumable(topics, o):
		return noResume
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

// resume moves o.Start to right after an SSE id. A durable reader has its own position, and ignores it.
func resume(id string, topics []string, o *router.SubscribeOptions) (err error) {
	kind, number, _ := strings.Cut(id, ".")
	nanos, numberErr := strconv.ParseInt(number, 10, 64)
	switch {
	case id == "" || o.Durable != "" || o.Queue != "":
	case id == noResume || !resumable(topics, o):
		return refuse(http.StatusConflict, "cannot_resume", "one Last-Event-ID cannot resume a pattern, a tag, a group or several topics without loss; "+
			"subscribe with durable=NAME, open a stream for each topic, or leave out the header to start afresh")
	case id == "start":
		o.Start = messages.Start{Beginning: true}
	case kind == "time" && numberErr == nil:
		o.Start = startAt(time.Unix(0, nanos))
	case kind == "since" && numberErr == nil:
		o.Start = messages.Start{NowAsOf: time.Unix(0, nanos)}
	default:
		o.Start = messages.Start{}
		o.Start.After, err = messages.ParsePosition(id)
	}
	return err
}
