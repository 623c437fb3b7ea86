package engine

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/hearsay/hearsay/internal/text/units"
)

// Rule says how a node keeps some topics. The first rule that matches a topic
// applies, and its zero fields take the node's own settings.
type Rule struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Match is a topic's name or identity, or a pattern. The pattern ">" also matches owned topics.
	Match string `json:"match"`
	// Archive has the node follow each such topic from its start and keep it, with no reader.
	Archive bool `json:"archive,omitempty"`
	// RetainAge, RetainBytes and RetainEvents replace the Age, Bytes and Events of
	// [Retention]. With any of them, TotalBytes takes nothing from the topic.
	// An archive counts an event's age from its arrival.
	RetainAge    time.Duration `json:"retain_age,omitempty"`
	RetainBytes  int64         `json:"retain_bytes,omitempty"`
	RetainEvents uint64        `json:"retain_events,omitempty"`
	// GapAfter replaces the node's wait for events that no node within reach holds.
	GapAfter time.Duration `json:"gap_after,omitempty"`
	// Copies is how many other nodes must have stored an event of this node before retention
	// may take it. When such events fill the topic, publishes fail with messages.ErrLimit.
	Copies int `json:"copies,omitempty"`
}

// ruleFields is a Rule without its methods.
type ruleFields Rule

// ruleJSON has the durations as the config file does, since one may be "forever".
type ruleJSON struct {
	ruleFields
	RetainAge string `json:"retain_age,omitempty"`
	GapAfter  string `json:"gap_after,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (r Rule) MarshalJSON() ([]byte, error) {
	text := func(d time.Duration) string {
		if d == 0 {
			return ""
		}
		return units.Wait(d)
	}
	return json.Marshal(ruleJSON{ruleFields(r), text(r.RetainAge), text(r.GapAfter)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Rule) UnmarshalJSON(data []byte) error {
	j := ruleJSON{RetainAge: "0", GapAfter: "0"}
	err := json.Unmarshal(data, &j)
	*r = Rule(j.ruleFields)
	if err == nil {
		r.RetainAge, err = units.ParseWait(j.RetainAge)
	}
	if err == nil {
		r.GapAfter, err = units.ParseWait(j.GapAfter)
	}
	return err
}

// String returns the match and what the rule sets, such as "sales.> (archive, copies 1)".
func (r Rule) String() string {
	var sets []string
	add := func(isSet bool, words ...any) {
		if isSet {
			sets = append(sets, fmt.Sprint(words...))
		}
	}
	add(r.Archive, "archive")
	add(r.RetainAge != 0, "retain-age ", units.Wait(r.RetainAge))
	add(r.RetainBytes != 0, "retain-bytes ", units.Size(r.RetainBytes))
	add(r.RetainEvents != 0, "retain-events ", r.RetainEvents)
	add(r.GapAfter != 0, "gap-after ", units.Wait(r.GapAfter))
	add(r.Copies != 0, "copies ", r.Copies)
	if len(sets) == 0 {
		return r.Match
	}
	return r.Match + " (" + strings.Join(sets, ", ") + ")"
}
