package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/text/units"
)

func (t *table) mqtt(m *hearsay.MQTTStatus) {
	t.row("mqtt", fmt.Sprintf("%s: %s connected, %s; received %d, sent %d, refused %d, missed %d", m.Addr,
		units.Count(m.Connected, "client"), units.Count(m.Sessions, "session"), m.Received, m.Sent, m.Refused, m.Missed))
	var dropped []string
	for _, cause := range slices.Sorted(maps.Keys(m.Dropped)) {
		if count := m.Dropped[cause]; count > 0 {
			dropped = append(dropped, fmt.Sprint(strings.ReplaceAll(cause, "_", " "), " ", count))
		}
	}
	if len(dropped) > 0 {
		t.row("", "connections dropped: "+strings.Join(dropped, ", "))
	}
	for _, p := range m.Problems[:min(len(m.Problems), 3)] {
		t.row("", fmt.Sprintf("%s, %q: %s", timeAndAge(p.Time), p.Client, p.Message))
	}
}
