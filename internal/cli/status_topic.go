package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/text/units"
)

// topicStatus adds the rows of one topic.
func (t *table) topicStatus(s *hearsay.TopicStatus, names nodeNames) {
	role := string(s.Role)
	if s.Unloaded {
		role += ", idle and only on disk"
	}
	t.row("topic", fmt.Sprintf("%s (%s)", cmp.Or(s.Name, s.TopicID.String()), role))
	if s.Refused != "" {
		t.row("  refused", s.Refused)
	}
	if s.Rule != nil {
		t.row("  rule", s.Rule.String())
	}
	t.row("  retains", fmt.Sprintf("%s in %s", units.Count(s.Events, "event"), units.Size(s.Bytes)))
	if v := s.Values; v != nil {
		t.row("  values", fmt.Sprintf("%s in %s, %d with conflicts, and %s", units.Count(v.Keys, "key"), units.Size(v.Bytes), v.Conflicts, units.Count(v.Deletions, "deletion")))
		if v.Doubt != "" {
			t.row("  doubt", v.Doubt)
		}
	}
	if s.Failed+s.DeadLettered > 0 {
		t.row("  attempts", fmt.Sprintf("%d failed, and %s went to a dead-letter topic", s.Failed, units.Count(s.DeadLettered, "event")))
	}
	if s.Counters.TrimmedUnacknowledged > 0 {
		t.row("  lost", "retention took "+units.Count(s.Counters.TrimmedUnacknowledged, "event")+" before a durable reader or a queue had acknowledged them")
	}
	if s.Deduplicated > 0 {
		t.row("  retries", units.Count(s.Deduplicated, "event")+" had been published before, under a dedupe ID")
	}
	if s.Unconfirmed > 0 {
		holders := "no other node is"
		if s.Rule != nil && s.Rule.Copies > 1 {
			holders = fmt.Sprintf("fewer than %d other nodes are", s.Rule.Copies)
		}
		t.row("  unconfirmed", fmt.Sprintf("%s that %s known to hold, the oldest from %s", units.Count(s.Unconfirmed, "event"), holders, timeAndAge(s.UnconfirmedSince)))
	}
	if lost := s.Counters.TrimmedUnconfirmed; lost > 0 {
		t.row("  lost", "retention took "+units.Count(lost, "event")+" that no other node was known to hold")
	}
	if s.Spacing > 0 {
		t.row("  spacing", fmt.Sprintf("%.0f ms between runs, since a reader could not take them as they came", 1000*s.Spacing))
	}
	t.row("  parents", names.list(s.Parents))
	t.row("  children", names.list(s.Children))
	furthestBehindFirst := func(a, b engine.PublisherProgress) int {
		return cmp.Or(cmp.Compare(b.Heard-b.Held, a.Heard-a.Held), cmp.Compare(a.Name, b.Name))
	}
	firstRows(t, "  head", slices.SortedFunc(slices.Values(s.Publishers), furthestBehindFirst), describeProgress)
	firstRows(t, "  awaits", s.Awaited, func(a engine.Awaited) string { return describeAwaited(a, time.Now()) })
	for _, fork := range s.Forks {
		name := fork.Publisher.String()
		if i := slices.IndexFunc(s.Publishers, func(p engine.PublisherProgress) bool { return p.Publisher == fork.Publisher }); i >= 0 {
			name = s.Publishers[i].Name
		}
		t.row("  fork", fmt.Sprintf("%s seq %d", name, fork.Seq))
	}
	c := s.Counters
	t.row("  counters", counters("published", s.Published, "received", c.Received, "sent", c.Sent, "duplicates", c.Duplicates,
		"trimmed", c.Trimmed, "missed", c.Missed, "repairs", c.Repairs, "lag", s.Lag))
}

func describeProgress(p engine.PublisherProgress) string {
	text := fmt.Sprintf("%s seq %d, heard %s", p.Name, p.Heard, timeAndAge(p.HeardAt))
	if p.Held < p.Heard {
		text += fmt.Sprintf("; this node is at seq %d", p.Held)
	}
	return text
}
