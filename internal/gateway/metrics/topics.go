package metrics

import (
	"cmp"
	"encoding/binary"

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

// appendMetrics appends the same ones, in the same order, for every topic.
func appendMetrics(to []topicMetric, t *hearsay.TopicStatus, durable durableProgress) []topicMetric {
	c, values := t.Counters, cmp.Or(t.Values, &engine.Values{})
	var awaited uint64
	for _, a := range t.Awaited {
		awaited += a.Count()
	}
	return append(to, []topicMetric{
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
	}...)
}

// topicTable gives each topic a label that it keeps while the node has it.
type topicTable struct {
	last map[identity.Topic]topicRow
	// other holds the counters under otherLabel, which must not fall when a topic goes.
	other []uint64
}

type topicRow struct {
	labelled bool
	// counters are those of a topic that is not labelled, as varints, since a node may have very many.
	counters []byte
}

func (table *topicTable) collect(out sink, s *hearsay.Status) {
	durables := worstDurables(s.Durables)
	metrics := appendMetrics(nil, &hearsay.TopicStatus{}, durableProgress{})
	families, other := make([]family, len(metrics)), make([]uint64, len(metrics))
	copy(other, table.other)
	for i, m := range metrics {
		if m.kind == counter {
			families[i] = out.counter("topic_"+m.name, m.help, "topic")
		} else {
			families[i], other[i] = out.gauge("topic_"+m.name, m.help, "topic"), 0
		}
	}
	rows := table.label(s.Topics)
	for i := range s.Topics {
		t := &s.Topics[i]
		metrics = appendMetrics(metrics[:0], t, durables[t.TopicID])
		if !rows[t.TopicID].labelled {
			rows[t.TopicID] = topicRow{counters: addUp(other, metrics, table.last[t.TopicID].counters)}
			continue
		}
		label := cmp.Or(t.Name, t.TopicID.String())
		for j, m := range metrics {
			families[j].set(m.value, label)
		}
	}
	table.last, table.other = rows, other
	for i, f := range families {
		f.set(other[i], otherLabel)
	}
}

func worstDurables(readers []hearsay.DurableReader) map[identity.Topic]durableProgress {
	durables := map[identity.Topic]durableProgress{}
	for _, reader := range readers {
		for _, t := range reader.Topics {
			if worst := durables[t.TopicID]; t.Lag+t.Lost > 0 {
				durables[t.TopicID] = durableProgress{max(worst.lag, t.Lag), max(worst.lost, t.Lost)}
			}
		}
	}
	return durables
}

// label returns the rows of the topics that have a label. The node's own get one before those that it relays.
func (table *topicTable) label(topics []hearsay.TopicStatus) map[identity.Topic]topicRow {
	rows := make(map[identity.Topic]topicRow, len(topics))
	for i := range topics {
		if row := table.last[topics[i].TopicID]; row.labelled {
			rows[topics[i].TopicID] = row
		}
	}
	for _, relayed := range []bool{false, true} {
		for i := 0; i < len(topics) && len(rows) < maxLabelled; i++ {
			if _, known := table.last[topics[i].TopicID]; !known && (topics[i].Role == engine.RoleRelay) == relayed {
				rows[topics[i].TopicID] = topicRow{labelled: true}
			}
		}
	}
	return rows
}

// addUp adds a topic to the sums under otherLabel. Last is what it returned for that topic at the scrape before.
func addUp(sums []uint64, metrics []topicMetric, last []byte) (counters []byte) {
	for i, m := range metrics {
		switch m.kind {
		case age:
			sums[i] = max(sums[i], m.value)
		case gauge:
			sums[i] += m.value
		case counter:
			before, size := binary.Uvarint(last)
			if before > m.value { // the topic was dropped, and has returned
				before = 0
			}
			sums[i] += m.value - before
			last, counters = last[size:], binary.AppendUvarint(counters, m.value)
		}
	}
	return counters
}
