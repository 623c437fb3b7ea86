package hearsay_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/messages"
)

func (n node) put(topic, key, data string, options ...hearsay.PublishOption) hearsay.Receipt {
	n.t.Helper()
	receipt, err := n.Put(within(n.t), topic, key, []byte(data), options...)
	check(n.t, err)
	return receipt
}

func (n node) get(topic, key string) hearsay.Value {
	n.t.Helper()
	value, err := n.Get(within(n.t), topic, key)
	check(n.t, err)
	return value
}

// values lists them as key=data.
func (n node) values(topic, pattern string) (list []string) {
	n.t.Helper()
	for value, err := range n.Values(within(n.t), topic, pattern) {
		if errors.Is(err, hearsay.ErrNoValue) {
			return nil
		}
		check(n.t, err)
		list = append(list, value.Key()+"="+string(value.Data))
	}
	return list
}

// putMany gives count keys the same data.
func (n node) putMany(topic string, count int, data string) {
	n.t.Helper()
	publisher, err := n.NewPublisher(topic)
	check(n.t, err)
	for i := range count {
		check(n.t, publisher.Send(within(n.t), hearsay.Outgoing{Key: fmt.Sprintf("item.%05d", i), Data: []byte(data), Put: true}))
	}
	check(n.t, publisher.Flush(within(n.t)))
}

// expectChanges reads key=data, key:reason for a deletion, or "caught up".
func (r reader) expectChanges(want ...string) {
	r.t.Helper()
	for _, want := range want {
		event, err := r.Next(within(r.t))
		got := event.Key() + "=" + string(event.Data)
		if _, ok := errors.AsType[*hearsay.CaughtUp](err); ok {
			got, err = "caught up", nil
		} else if event.Deleted() != "" {
			got = event.Key() + ":" + event.Deleted() + string(event.Data)
		}
		check(r.t, err)
		equal(r.t, "the change", got, want)
	}
}

var keepOneEvent = hearsay.Retain(hearsay.Retention{Events: 1})

func TestValuesArePutListedAndDeleted(t *testing.T) {
	for name, where := range map[string]hearsay.Option{"in memory": {}, "on disk": hearsay.Dir(t.TempDir())} {
		t.Run(name, func(t *testing.T) {
			n := open(t, where)
			sub := n.subscribe("prices")
			n.put("prices", "fruit.pear", "1")
			n.put("prices", "fruit.apple", "2")
			receipt := n.put("prices", "fruit.apple", "3", hearsay.Header("by", "ann"), hearsay.Protocol("price", 2))
			n.put("prices", "fruit", "")
			n.publish("prices", "no put", hearsay.Key("fruit.fig"))
			_, err := n.Delete(within(t), "prices", "fruit.pear")
			check(t, err)

			equal(t, "all", n.values("prices", ">"), []string{"fruit=", "fruit.apple=3"})
			equal(t, "a pattern's", n.values("prices", "*.apple"), []string{"fruit.apple=3"})
			value, events := n.get("prices", "fruit.apple"), sub.expect("1", "2", "3", "", "no put", "")
			facts := func(e hearsay.Event) []any {
				return []any{e.Topic, e.Publisher, e.Seq, e.ID(), e.Time, e.Headers(), e.Deps(), e.Message(), e.Signed().Bytes(), e.IsPut()}
			}
			equal(t, "the value", facts(value.Event), facts(events[2]))
			equal(t, "its ID and doubt", []any{value.ID(), value.Doubt}, []any{receipt.ID, ""})
			equal(t, "the last two events", []any{events[4].IsPut(), events[5].IsPut(), events[5].Deleted(), events[5].Message().Protocol.Name}, []any{false, false, "deleted", messages.DeletionProtocol})

			_, err = n.Get(within(t), "prices", "fruit.pear")
			refused(t, err, hearsay.ErrNoValue, "it was deleted")
			_, err = n.Get(within(t), "prices", "fruit.*")
			refused(t, err, hearsay.ErrInvalid, "Values")
			_, err = n.Put(within(t), "prices", "", nil)
			refused(t, err, hearsay.ErrInvalid, "needs a key")
			missing, err := n.Get(within(t), "other", "k")
			refused(t, err, hearsay.ErrNoValue, "may not be current", missing.Doubt)
		})
	}
}

func TestANewcomerGetsValuesThatRetentionTookFromAReaderOfThem(t *testing.T) {
	for _, kind := range []string{"named", "private"} {
		t.Run(kind, func(t *testing.T) {
			dir := hearsay.Dir(t.TempDir())
			writer, topic, invitation := open(t, keepOneEvent), "prices", ""
			reader := writer.peer(dir, keepOneEvent)
			if kind == "private" {
				topic, invitation = writer.createPrivate()
				reader.join(invitation)
			}
			writer.putMany(topic, 300, "old")
			reader.subscribe(topic, hearsay.Durable("plain")).Close()
			writer.put(topic, "item.00007", "new")
			eventually(t, "the reader has them", func() bool {
				status := reader.topic(topic)
				return status.Values != nil && status.Values.Keys == 300 && status.Values.Doubt == "" && len(status.Heads) == 1 && status.Heads[0].Seq == 301
			})
			check(t, errors.Join(writer.Close(), reader.Close()))

			newcomer := open(t, dir, keepOneEvent).peer().peer()
			if kind == "private" {
				eventually(t, "the advert has come", func() bool { return len(newcomer.Topics()) > 0 })
				_, err := newcomer.Get(within(t), topic, "item.00007")
				refused(t, err, hearsay.ErrNoInvitation)
				newcomer.join(invitation)
			}
			eventually(t, "the newcomer sees the reader", func() bool { return newcomer.Status().Nodes == 3 })
			equal(t, "a value", string(newcomer.get(topic, "item.00007").Data), "new")
			equal(t, "the values", len(newcomer.values(topic, "item.*")), 300)
		})
	}
}

func TestAPutFromANewcomerReplacesTheValueThatOthersHave(t *testing.T) {
	first := open(t, keepOneEvent)
	for _, data := range numbers(0, 5) {
		first.put("prices", "apple", data)
	}
	first.put("prices", "pear", "1")
	first.peer().put("prices", "apple", "new", hearsay.Replicas(1, patience))
	value := first.get("prices", "apple")
	equal(t, "the value and its conflicts", []any{string(value.Data), len(value.Conflicts())}, []any{"new", 0})
}

func TestConcurrentPutsAreAConflict(t *testing.T) {
	a, b := open(t), open(t)
	a.put("prices", "apple", "a")
	b.put("prices", "apple", "b")
	sub := b.subscribe("prices", hearsay.FromLatest())
	sub.expectChanges("apple=b", "caught up")
	check(t, a.AddPeer(b.Addrs()[0]))
	for _, n := range []node{a, b} {
		eventually(t, "it has both", func() bool { return len(n.get("prices", "apple").Conflicts()) == 1 })
		value := n.get("prices", "apple")
		equal(t, "the winner and the other", []any{string(value.Data), string(value.Conflicts()[0].Data), value.Conflicts()[0].Publisher}, []any{"b", "a", a.PublisherID()})
	}
	sub.expectChanges("apple=b") // a reader that keeps the last event of each key has the winner
	a.put("prices", "apple", "settled")
	equal(t, "conflicts after a put", len(sub.expect("settled")[0].Conflicts()), 0)
}

func TestFromLatestGivesValuesThenAMarkThenEachChange(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		from.put("prices", "b", "old")
		from.put("prices", "b", "1")
		from.put("prices", "a", "2")
		from.put("prices", "gone", "3")
		_, err := from.Delete(within(t), "prices", "gone")
		check(t, err)
		eventually(t, "the topic is known", func() bool { return len(to.Topics()) > 0 })
		sub, some := to.subscribe("prices", hearsay.FromLatest()), to.subscribe("prices", hearsay.FromLatest(), hearsay.Keyed("b"))
		sub.expectChanges("a=2", "b=1", "caught up")
		some.expectChanges("b=1", "caught up")

		from.publish("prices", "no put", hearsay.Key("a"))
		from.put("prices", "a", "4")
		from.put("prices", "a", "5")
		_, err = from.Delete(within(t), "prices", "a")
		check(t, err)
		sub.expectChanges("a=4", "a=5", "a:deleted")
		from.put("prices", "b", "brief", hearsay.TTL(time.Second))
		sub.expectChanges("b=brief", "b:expired")
		some.expectChanges("b=brief", "b:expired")
		_, err = to.Subscribe(within(t), "prices", hearsay.FromLatest(), hearsay.Durable("d"))
		refused(t, err, hearsay.ErrInvalid, "not durable")
	})
}

func TestFromLatestMissesNothingWhileValuesChange(t *testing.T) {
	const keys, rounds = 1500, 4
	n := open(t, hearsay.Dir(t.TempDir()))
	n.putMany("prices", keys, "0")
	sub, seen, caughtUp := n.subscribe("prices", hearsay.FromLatest()), map[string]int{}, false
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for _, round := range numbers(1, rounds+1) {
			n.putMany("prices", keys, round)
		}
	})
	for last := 0; last < keys || !caughtUp; {
		event, err := sub.Next(within(t))
		if _, ok := errors.AsType[*hearsay.CaughtUp](err); ok {
			equal(t, "the keys at the mark", len(seen), keys)
			caughtUp = true
			continue
		}
		check(t, err)
		round, _ := strconv.Atoi(string(event.Data))
		if before, had := seen[event.Key()]; had && round != before+1 {
			t.Fatalf("%s went from %d to %d", event.Key(), before, round)
		}
		seen[event.Key()], last = round, last+round/rounds
	}
}

func TestAReaderFromLatestThatFallsFarBehindIsToldAndCatchesUp(t *testing.T) {
	const keys = 600
	n := open(t, hearsay.Dir(t.TempDir()), hearsay.Memory(32<<20))
	n.put("prices", "gone", "1")
	n.put("prices", "still", "1")
	sub := n.subscribe("prices", hearsay.FromLatest())
	sub.expectChanges("gone=1", "still=1", "caught up")
	_, err := n.Delete(within(t), "prices", "gone")
	check(t, err)
	for _, round := range numbers(0, 3) {
		n.putMany("prices", keys, round)
	}
	n.get("prices", "still")
	sub.expectGap(messages.GapOverflow, 3*keys+1)
	sub.expectChanges("gone:deleted")
	for i := range keys {
		sub.expectChanges(fmt.Sprintf("item.%05d=2", i))
	}
	sub.expectChanges("caught up")
}

func TestAFullTableRefusesPutsUntilRoomIsMade(t *testing.T) {
	n := open(t, hearsay.Retain(hearsay.Retention{ValueBytes: 10_000}))
	data := make([]byte, 3000)
	n.put("t", "a", string(data))
	n.put("t", "b", string(data))
	n.get("t", "b") // a put counts against other topics once its table has it
	_, err := n.Put(within(t), "other", "c", data)
	refused(t, err, hearsay.ErrLimit, "delete some")
	n.put("t", "b", string(data))
	_, err = n.Delete(within(t), "t", "a")
	check(t, err)
	n.values("t", ">")
	n.put("other", "c", string(data))
}

func TestARevokedPutIsReportedAsADeletion(t *testing.T) {
	owner := open(t)
	writer := owner.peer()
	id, err := owner.CreateTopic(within(t))
	check(t, err)
	topic := id.String()
	check(t, owner.Grant(within(t), topic, writer.PublisherID()))
	sub := owner.subscribe(topic, hearsay.FromLatest())
	sub.expectChanges("caught up")
	writer.put(topic, "good", "1")
	writer.put(topic, "bad", "2")
	sub.expectChanges("good=1", "bad=2")
	_, err = owner.peer().Put(within(t), topic, "k", nil)
	refused(t, err, hearsay.ErrNotGranted)

	check(t, owner.Revoke(within(t), topic, writer.PublisherID(), 1))
	sub.expectChanges("bad:revoked")
	newcomer := owner.peer()
	equal(t, "a newcomer's values", newcomer.values(topic, ">"), []string{"good=1"})
	_, err = newcomer.Get(within(t), topic, "bad")
	refused(t, err, hearsay.ErrNoValue, "it was revoked")
}

func TestValuesAreExportedVerifiedAndImported(t *testing.T) {
	for _, kind := range []string{"named", "private"} {
		t.Run(kind, func(t *testing.T) {
			from, to, topic, invitation := open(t, keepOneEvent), open(t), "prices", ""
			if kind == "private" {
				topic, invitation = from.createPrivate()
			}
			from.putMany(topic, 1200, "1")
			_, err := from.Delete(within(t), topic, "item.00000")
			check(t, err)
			var file bytes.Buffer
			exported, err := from.Export(within(t), topic, &file)
			check(t, err)
			verified, err := hearsay.Verify(within(t), bytes.NewReader(file.Bytes()))
			check(t, err)
			equal(t, "events and values", []uint64{exported.Events, exported.Values, verified.Values}, []uint64{1, 1200, 1200})

			lines := strings.SplitAfter(file.String(), "\n")
			_, err = hearsay.Verify(within(t), strings.NewReader(strings.Join(slices.Delete(lines, 10, 11), "")))
			refused(t, err, hearsay.ErrInvalidHistory, "1200 values")
			_, err = hearsay.Verify(within(t), strings.NewReader(strings.Replace(file.String(), `"version":2`, `"version":1`, 1)))
			refused(t, err, hearsay.ErrInvalidHistory, "format version 1")
			if kind == "private" {
				_, err = to.Import(within(t), bytes.NewReader(file.Bytes()))
				refused(t, err, hearsay.ErrNoInvitation, "the events were imported", "import the file again")
				to.join(invitation)
			}
			_, err = to.Import(within(t), &file)
			check(t, err)
			equal(t, "the values", to.values(topic, ">"), from.values(topic, ">"))
			equal(t, "the table is incomplete", to.topic(topic).Values.Incomplete, false)
		})
	}
}

func TestForgettingATopicDropsItsValues(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	n := open(t, dir)
	n.put("prices", "apple", "1")
	sub := n.subscribe("prices", hearsay.FromLatest())
	_, err := n.ForgetTopic(within(t), "prices")
	refused(t, err, hearsay.ErrInUse)
	sub.Close()
	_, err = n.ForgetTopic(within(t), "prices")
	check(t, err)
	check(t, n.Close())
	equal(t, "the values", open(t, dir).values("prices", ">"), nil)
}
