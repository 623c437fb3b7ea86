package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/messages"
)

var prices = named("prices")

// write is one put or deletion, as the model sees it. It knows nothing of generations or seqs.
type write struct {
	key, payload string
	deletes      bool
	publisher    identity.Engine
	// had are the writes of its key that its node had, and all that those had.
	had map[*write]bool
	// acknowledged says that it got a receipt. One that did not may still have been published.
	acknowledged bool
}

// valueModel is the plain rule: a key ends with the writes that no other write had.
type valueModel struct {
	writes []*write
	byName map[string]*write
}

// view returns the node's table once it is ready, or nil. It makes the node follow the topic.
func (n *node) view(t topic, caughtUp bool) (view value.View) {
	n.do(func() {
		must(n.w.t, n.try(func() error {
			keeper, end, err := n.core.Values.Want(t.id)
			if err == nil {
				view, _ = keeper.View(end, caughtUp)
			}
			return err
		}))
	})
	return view
}

// sendPut publishes a put as the Router does, in the place of what view has. Its header names it.
func (n *node) sendPut(t topic, view value.View, key, name, payload string, ttl time.Duration, done func(engine.Receipt)) value.Row {
	row, err := view.Row(key)
	must(n.w.t, err)
	attributes, err := messages.NewAttributes(key, map[string]string{"name": name})
	must(n.w.t, err)
	m := messages.EngineMessage{Body: []byte(payload), Attributes: record.WithPut(attributes, row.NextPut(n.cfg.Key.Engine()))}
	if payload == "" {
		m.Protocol.Name = messages.DeletionProtocol
	}
	if ttl > 0 {
		m.Expiry = time.Unix(0, n.now()).Add(ttl)
	}
	n.sendMessages(t, 0, []messages.EngineMessage{m}, done)
	return row
}

func nameOf(v *value.Version) string { return v.Body.Attributes.Headers()["name"] }

func allRows(t testing.TB, view value.View) []value.Row {
	rows, err := view.Rows("", "", math.MaxInt)
	must(t, err)
	return rows
}

// planValues has some nodes write a few keys throughout the faults, and others only follow them.
func (tr *trial) planValues() {
	tr.values = &valueModel{byName: map[string]*write{}}
	writers, keys := []*node{pick(tr.world, tr.nodes), pick(tr.world, tr.nodes), pick(tr.world, tr.nodes)}, 1+tr.random.IntN(6)
	var next func()
	next = func() {
		if !tr.faulty || len(tr.values.writes) == 80 {
			return
		}
		if m := tr.anyOf(writers); m.core != nil {
			tr.write(m, fmt.Sprint("key.", tr.random.IntN(keys)))
		}
		if m := tr.anyOf(tr.nodes); m.core != nil && tr.chance(0.05) {
			m.view(prices, false)
		}
		tr.after(pick(tr.world, []time.Duration{0, ms, 30 * ms, 300 * ms, 2 * second}), next)
	}
	tr.after(0, next)
}

func (tr *trial) write(m *member, key string) {
	view, model := m.view(prices, false), tr.values
	if view == nil {
		return
	}
	name := fmt.Sprint("w", len(model.writes))
	w := &write{key: key, deletes: tr.chance(0.25), publisher: m.cfg.Key.Engine(), had: map[*write]bool{}}
	if !w.deletes {
		w.payload = name + strings.Repeat(".", pick(tr.world, []int{0, 0, 0, 100, 3000}))
	}
	tr.published += 1024 + len(w.payload)
	row := m.sendPut(prices, view, key, name, w.payload, 0, func(r engine.Receipt) { w.acknowledged = r.Err == nil })
	for _, v := range row.Versions {
		w.had[model.byName[nameOf(v)]] = true
		maps.Copy(w.had, model.byName[nameOf(v)].had)
	}
	for _, earlier := range model.writes {
		if earlier.key == key && earlier.publisher == w.publisher {
			w.had[earlier] = true
		}
	}
	tr.tell("%s writes %s to %s in the place of %s; it deletes: %v", m.name, name, key, describeRow(row), w.deletes)
	model.writes, model.byName[name] = append(model.writes, w), w
}

func describeRow(row value.Row) string {
	var names []string
	for _, v := range row.Versions {
		names = append(names, strings.TrimSuffix(nameOf(v)+":"+string(v.Gone), ":"))
	}
	return row.Key + "=" + strings.Join(names, ",")
}

func describeRows(rows []value.Row) string {
	var list []string
	for _, row := range rows {
		list = append(list, describeRow(row))
	}
	return strings.Join(list, " ")
}

// valuesAgree has every node get the values, and waits until all have the model's table, with the same winners.
func (tr *trial) valuesAgree() error {
	if tr.values == nil {
		return nil
	}
	limit := 30*time.Minute + tr.timeToComplete()
	for start := tr.now; ; tr.run(max(second, time.Duration(tr.now-start)/8)) {
		err := tr.valuesDiffer()
		if err == nil || tr.now-start > int64(limit) {
			return err
		}
	}
}

func (tr *trial) valuesDiffer() (err error) {
	var first []value.Row
	for i, n := range tr.nodes {
		view := n.view(prices, true)
		if view == nil {
			err = errors.Join(err, fmt.Errorf("%s is still catching up", n.name))
			continue
		}
		rows := allRows(tr.t, view)
		if i == 0 {
			first = rows
		} else if describeRows(rows) != describeRows(first) {
			err = errors.Join(err, fmt.Errorf("%s has %s, and n0 has %s", n.name, describeRows(rows), describeRows(first)))
		}
		if status := n.entry(prices.id).Values; status.Incomplete {
			err = errors.Join(err, fmt.Errorf("%s says: %s", n.name, status.Doubt))
		} else if int(status.Keys+status.Deletions) != len(rows) {
			err = errors.Join(err, fmt.Errorf("%s counts %+v, and has %s", n.name, status, describeRows(rows)))
		}
	}
	return cmp.Or(err, tr.values.check(first))
}

func (m *valueModel) check(rows []value.Row) error {
	held, replaced := map[*write]bool{}, map[*write]bool{}
	for _, row := range rows {
		for _, v := range row.Versions {
			w := m.byName[nameOf(v)]
			if w.key != row.Key || w.payload != string(v.Body.Body) || w.deletes != (v.Gone == value.Deleted) || !w.deletes && !row.HasValue() {
				return fmt.Errorf("%s is not what was written, or a deletion has won over a value", describeRow(row))
			}
			held[w] = true
		}
	}
	for _, w := range m.writes {
		if w.acknowledged || held[w] {
			maps.Copy(replaced, w.had)
		}
	}
	for i, w := range m.writes {
		if held[w] != ((w.acknowledged || held[w]) && !replaced[w]) {
			return fmt.Errorf("w%d of %s is replaced: %v, and the nodes have %s", i, w.key, replaced[w], describeRows(rows))
		}
	}
	return nil
}
