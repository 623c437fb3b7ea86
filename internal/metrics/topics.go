package metrics

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

const (
	// maxLabelled topics have series of their own. The rest add up under otherLabel, which is no topic's name.
	maxLabelled = 100
	otherLabel  = "*"
)

type topicMetric struct {
	name, help string
	counter    bool
	value      uint64
}

func topicMetrics(t *hearsay.TopicStatus, unacked uint64) []topicMetric {
	c := t.Counters
	var awaited uint64
	for _, a := range t.Awaited {
		awaited += a.Count()
	}
	return []topicMetric{
		{"published_events_total", "Events that this node published.", true, t.Published},
		{"received_events_total", "Events from peers that entered the log.", true, c.Received},
		{"duplicate_events_total", "Events from peers that the log held already.", true, c.Duplicates},
		{"sent_events_total", "Events sent to peers.", true, c.Sent},
		{"trimmed_events_total", "Events that retention removed.", true, c.Trimmed},
		{"gap_events_total", "Events that the node gave up fetching.", true, c.Missed},
		{"repairs_total", "Times that a neighbour took over from a parent that fell behind.", true, c.Repairs},
		{"read_events_total", "Events handed to subscriptions.", true, t.Read},
		{"reader_gap_events_total", "Events that subscriptions were told they missed.", true, t.Missed},
		{"dropped_events_total", "Events that fell to an overflow policy, or were unread when their subscription closed.", true, t.Dropped},
		{"expired_events_total", "Events that expired before a subscription read them.", true, t.Expired},
		{"lag_events", "Events that neighbours have announced and this node lacks.", false, t.Lag},
		{"awaited_events", "Events that the node's parents no longer have, and that it is fetching or waiting for.", false, awaited},
		{"reader_lag_events", "Events that wait for open subscriptions.", false, t.Queued},
		{"durable_lag_events", "Events that the durable reader furthest behind has not acknowledged.", false, unacked},
		{"retained_events", "Events in the log.", false, t.Events},
		{"retained_bytes", "Bytes in the log.", false, uint64(t.Bytes)},
		{"forks", "Publishers that were caught signing two events under one seq.", false, uint64(len(t.Forks))},
	}
}

// topicTable gives each topic a label that it keeps while the node has it.
type topicTable struct {
	last map[identity.Topic]topicRow
	// other holds the counters under otherLabel, which must not fall when a topic goes.
	other map[string]uint64
}

type topicRow struct {
	labelled bool
	metrics  []topicMetric
}

func (table *topicTable) collect(out sink, s *hearsay.Status) {
	unacked := map[identity.Topic]uint64{}
	for _, reader := range s.Durables {
		for _, t := range reader.Topics {
			unacked[t.TopicID] = max(unacked[t.TopicID], t.Lag)
		}
	}
	room := maxLabelled
	for i := range s.Topics {
		room -= int(one(table.last[s.Topics[i].TopicID].labelled))
	}
	// The node's own topics get a label before those that it relays.
	slices.SortStableFunc(s.Topics, func(a, b hearsay.TopicStatus) int { return cmp.Compare(one(a.Role == "relay"), one(b.Role == "relay")) })

	rows, series := map[identity.Topic]topicRow{}, map[string]map[string]uint64{}
	kinds := topicMetrics(&hearsay.TopicStatus{}, 0)
	if table.other == nil {
		table.other = map[string]uint64{}
	}
	for _, m := range kinds {
		series[m.name] = map[string]uint64{otherLabel: table.other[m.name]}
	}
	for i := range s.Topics {
		t := &s.Topics[i]
		last, known := table.last[t.TopicID]
		row := topicRow{last.labelled, topicMetrics(t, unacked[t.TopicID])}
		if !known && room > 0 {
			row.labelled, room = true, room-1
		}
		rows[t.TopicID] = row
		for j, m := range row.metrics {
			if row.labelled {
				series[m.name][cmp.Or(t.Name, t.TopicID.String())] = m.value
				continue
			}
			if m.counter && known && last.metrics[j].value <= m.value {
				m.value -= last.metrics[j].value
			}
			series[m.name][otherLabel] += m.value
		}
	}
	table.last = rows
	for _, m := range kinds {
		describe := out.gauge
		if m.counter {
			describe, table.other[m.name] = out.counter, series[m.name][otherLabel]
		}
		describe("topic_"+m.name, m.help, "topic").each(series[m.name])
	}
}
