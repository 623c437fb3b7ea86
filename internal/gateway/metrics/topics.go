package metrics

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

const (
	// maxLabelled topics have series of their own. The rest add up under otherLabel, which is no topic's name.
	maxLabelled = 100
	otherLabel  = "*"
)

// kind says how the topics under otherLabel make one series.
type kind int

const (
	counter kind = iota // the sum, of those that have gone too
	gauge               // the sum
	age                 // the highest
)

// durableProgress is that of a topic's worst durable reader.
type durableProgress struct{ lag, lost uint64 }

type topicMetric struct {
	name, help string
	kind       kind
	value      uint64
}

func topicMetrics(t *hearsay.TopicStatus, durable durableProgress) []topicMetric {
	c, values := t.Counters, cmp.Or(t.Values, &engine.Values{})
	var awaited uint64
	for _, a := range t.Awaited {
		awaited += a.Count()
	}
	return []topicMetric{
		{"published_events_total", "Events that this node published.", counter, t.Published},
		{"received_events_total", "Events from peers that entered the log.", counter, c.Received},
		{"duplicate_events_total", "Events from peers that the log held already.", counter, c.Duplicates},
		{"sent_events_total", "Events sent to peers.", counter, c.Sent},
		{"trimmed_events_total", "Events that retention removed.", counter, c.Trimmed},
		{"trimmed_unconfirmed_events_total", "This node's own events that retention removed while no other node was known to hold them.", counter, c.TrimmedUnconfirmed},
		{"gap_events_total", "Events that the node gave up fetching.", counter, c.Missed},
		{"repairs_total", "Times that a neighbour took over from a parent that fell behind.", counter, c.Repairs},
		{"read_events_total", "Events handed to subscriptions.", counter, t.Read},
		{"reader_gap_events_total", "Events that subscriptions were told they missed.", counter, t.Missed},
		{"dropped_events_total", "Events that fell to an overflow policy, or were unread when their subscription closed.", counter, t.Dropped},
		{"expired_events_total", "Events that expired before a subscription read them.", counter, t.Expired},
		{"lag_events", "Events that this node has heard of and lacks.", gauge, t.Lag},
		{"unconfirmed_events", "This node's own events that no other node is known to have on disk, or fewer than its rule's copies.", gauge, t.Unconfirmed},
		{"unconfirmed_age_seconds", "The age of the oldest unconfirmed event.", age, secondsSince(t.UnconfirmedSince)},
		{"refused", "1 while a node on the way has no room to relay the topic.", gauge, one(t.Refused != "")},
		{"awaited_events", "Events that the node's parents no longer have, and that it is fetching or waiting for.", gauge, awaited},
		{"reader_lag_events", "Events that wait for open subscriptions.", gauge, t.Queued},
		{"failed_deliveries_total", "Deliveries that were refused, taken back, or held by a reader that ended.", counter, t.Failed},
		{"dead_lettered_events_total", "Events that had their attempts, and went to a dead-letter topic.", counter, t.DeadLettered},
		{"trimmed_unacknowledged_events_total", "Events that retention took before a durable reader or a queue had acknowledged them.", counter, c.TrimmedUnacknowledged},
		{"durable_lag_events", "Events that the durable reader furthest behind has not acknowledged.", gauge, durable.lag},
		{"durable_lost_events", "Events that retention took before that reader acknowledged them.", gauge, durable.lost},
		{"retained_events", "Events in the log.", gauge, t.Events},
		{"retained_bytes", "Bytes in the log.", gauge, uint64(t.Bytes)},
		{"deduplicated_events_total", "Publishes that made no event, since their dedupe ID had one.", counter, t.Deduplicated},
		{"values", "Keys that have a value.", gauge, values.Keys},
		{"value_conflicts", "Keys whose value has concurrent versions.", gauge, values.Conflicts},
		{"value_bytes", "Bytes in the table of values, deletions included.", gauge, uint64(values.Bytes)},
		{"values_incomplete", "1 while the node knows of events whose values it lacks.", gauge, one(values.Incomplete)},
		{"forks", "Publishers that were caught signing two events under one seq.", gauge, uint64(len(t.Forks))},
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
	durables := map[identity.Topic]durableProgress{}
	for _, reader := range s.Durables {
		for _, t := range reader.Topics {
			worst := durables[t.TopicID]
			durables[t.TopicID] = durableProgress{max(worst.lag, t.Lag), max(worst.lost, t.Lost)}
		}
	}
	room := maxLabelled
	for i := range s.Topics {
		room -= int(one(table.last[s.Topics[i].TopicID].labelled))
	}
	// The node's own topics get a label before those that it relays.
	slices.SortStableFunc(s.Topics, func(a, b hearsay.TopicStatus) int { return cmp.Compare(one(a.Role == "relay"), one(b.Role == "relay")) })

	rows, series := map[identity.Topic]topicRow{}, map[string]map[string]uint64{}
	kinds := topicMetrics(&hearsay.TopicStatus{}, durableProgress{})
	if table.other == nil {
		table.other = map[string]uint64{}
	}
	for _, m := range kinds {
		series[m.name] = map[string]uint64{otherLabel: table.other[m.name]}
	}
	for i := range s.Topics {
		t := &s.Topics[i]
		last, known := table.last[t.TopicID]
		row := topicRow{last.labelled, topicMetrics(t, durables[t.TopicID])}
		if !known && room > 0 {
			row.labelled, room = true, room-1
		}
		rows[t.TopicID] = row
		for j, m := range row.metrics {
			if row.labelled {
				series[m.name][cmp.Or(t.Name, t.TopicID.String())] = m.value
				continue
			}
			switch others := series[m.name]; {
			case m.kind == age:
				others[otherLabel] = max(others[otherLabel], m.value)
			case m.kind == counter && known && last.metrics[j].value <= m.value:
				others[otherLabel] += m.value - last.metrics[j].value
			default:
				others[otherLabel] += m.value
			}
		}
	}
	table.last = rows
	for _, m := range kinds {
		describe := out.gauge
		if m.kind == counter {
			describe, table.other[m.name] = out.counter, series[m.name][otherLabel]
		}
		describe("topic_"+m.name, m.help, "topic").each(series[m.name])
	}
}
