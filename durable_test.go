package hearsay_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/messages"
)

func ack(t *testing.T, events ...hearsay.Event) {
	t.Helper()
	for _, event := range events {
		check(t, event.Ack())
	}
}

func TestDurableReaderResumesAtTheFirstUnacknowledged(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	n := open(t, dir)
	sub := n.subscribe("jobs", hearsay.Durable("worker"))
	_, err := n.Subscribe(within(t), "jobs", hearsay.Durable("worker"))
	refused(t, err, hearsay.ErrDurableInUse)
	refused(t, n.RemoveDurable(within(t), "worker"), hearsay.ErrDurableInUse)
	publisher, err := n.NewPublisher("jobs")
	check(t, err)
	for _, data := range numbers(0, 6) {
		check(t, publisher.Publish(within(t), []byte(data)))
	}
	events := sub.expect(numbers(0, 5)...)
	ack(t, events[1], events[0], events[0], events[4], events[3])
	check(t, n.Close())
	refused(t, events[2].Ack(), hearsay.ErrClosed)

	n = open(t, dir)
	listed := n.Durables()[0]
	equal(t, "the reader", []any{listed.Name, listed.Topics[0].Topic, listed.Lag, listed.Active}, []any{"worker", "jobs", uint64(2), false})
	sub = n.subscribe("jobs", hearsay.Durable("worker"), hearsay.FromStart())
	events = sub.expect("2", "5")
	slices.Reverse(events)
	ack(t, events...)
	eventually(t, "the lag is 0", func() bool { return n.Durables()[0].Lag == 0 })
	sub.Close()
	check(t, n.RemoveDurable(within(t), "worker"))
	refused(t, n.RemoveDurable(within(t), "worker"), hearsay.ErrUnknownDurable)
	equal(t, "readers", len(n.Durables()), 0)
}

func TestDurablePatternFollowsNewTopicsWhileAway(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	n := open(t, dir)
	n.subscribe("jobs.*", hearsay.Durable("worker")).Close()
	check(t, n.Close())

	n = open(t, dir)
	from := n.peer()
	from.publishRange("jobs.new", 0, 3)
	eventually(t, "the node has fetched them", func() bool { return n.Durables()[0].Lag == 3 })
	check(t, from.Close())
	n.subscribe("jobs.*", hearsay.Durable("worker")).expect(numbers(0, 3)...)
}

func TestUnacknowledgedWindowHoldsAReaderBack(t *testing.T) {
	n := open(t)
	sub := n.subscribe("jobs", hearsay.Durable("worker"), hearsay.MaxUnacked(2))
	n.publishRange("jobs", 0, 3)
	events := sub.expect("0", "1")
	sub.expectNothing()
	equal(t, "unacked", sub.Stats().Unacked, 2)
	var acking sync.WaitGroup
	acking.Go(func() { _ = events[1].Ack() })
	sub.expect("2")
	acking.Wait()
}

func TestGroupGetsWhatADeadReaderHeld(t *testing.T) {
	for name, durable := range map[string]string{"plain": "", "durable": "workers"} {
		t.Run(name, func(t *testing.T) {
			n := open(t)
			join := func() reader { return n.subscribe("jobs", hearsay.Group("workers"), hearsay.Durable(durable)) }
			a, b := join(), join()
			_, err := n.Subscribe(within(t), "other", hearsay.Group("workers"), hearsay.Durable(durable))
			refused(t, err, hearsay.ErrInvalid, `"jobs"`)
			equal(t, "who took it", n.publish("jobs", "0").Accepted, []string{"workers"})
			n.publishRange("jobs", 1, 5)
			held := a.expect("0", "1", "2")
			ack(t, held[1], b.expect("3")[0])
			a.Close()
			refused(t, held[0].Ack(), hearsay.ErrClosed)
			events := b.expect("0", "2", "4")
			equal(t, "redelivered", []bool{events[0].Redelivered, events[1].Redelivered, events[2].Redelivered}, []bool{true, true, false})
			ack(t, events[:2]...)
			b.expectNothing()
			b.Close()
			if again := join(); durable != "" {
				again.expect("4")
			} else {
				again.expectNothing()
			}
		})
	}
}

func TestGroupSharesEachEventOnce(t *testing.T) {
	const events = 5000
	from := open(t)
	to := from.peer()
	seqs := make(chan uint64, 2*events)
	var workers sync.WaitGroup
	for range 4 {
		sub := to.subscribe("jobs", hearsay.Group("workers"), hearsay.MaxUnacked(1))
		workers.Go(func() {
			for event, err := range sub.Events(t.Context()) {
				if err == nil && event.Ack() == nil {
					seqs <- event.Seq
				}
			}
		})
	}
	publisher, err := from.NewPublisher("jobs")
	check(t, err)
	for range events {
		check(t, publisher.Publish(t.Context(), nil))
	}
	eventually(t, "all are done", func() bool { return len(seqs) >= events })
	check(t, to.Close())
	workers.Wait()
	close(seqs)
	distinct := map[uint64]bool{}
	equal(t, "events done", len(seqs), events)
	for seq := range seqs {
		distinct[seq] = true
	}
	equal(t, "distinct events", len(distinct), events)
}

func TestADurableReadersGapComesAgainUntilALaterEventIsAcknowledged(t *testing.T) {
	n := open(t, hearsay.Retain(hearsay.Retention{Events: 2}))
	n.subscribe("jobs", hearsay.Durable("worker")).Close()
	n.publishRange("jobs", 0, 5)
	for _, acknowledge := range []bool{false, true} {
		sub := n.subscribe("jobs", hearsay.Durable("worker"))
		_, err := sub.Next(within(t))
		if gap, ok := errors.AsType[*hearsay.GapError](err); !ok || gap.Count != 3 {
			t.Fatalf("got %v, want a gap of 3", err)
		}
		if events := sub.expect("3"); acknowledge {
			ack(t, events...)
		}
		sub.Close()
	}
	n.subscribe("jobs", hearsay.Durable("worker")).expect("4")
}

func TestAGroupGetsBackTheGapOfAReaderThatLeftAndKeepsItsAcknowledgements(t *testing.T) {
	n := open(t, hearsay.Retain(hearsay.Retention{Events: 2}))
	join := func() reader { return n.subscribe("jobs", hearsay.Group("workers"), hearsay.Durable("workers")) }
	a, b := join(), join()
	n.publishRange("jobs", 0, 5)
	expectGap := func(r reader) {
		_, err := r.Next(within(t))
		if gap, ok := errors.AsType[*hearsay.GapError](err); !ok || gap.Count != 3 {
			t.Fatalf("got %v, want a gap of 3", err)
		}
	}
	expectGap(a)
	ack(t, b.expect("3", "4")...)
	a.Close()
	expectGap(b)
	n.publishRange("jobs", 5, 6)
	b.expect("5")
	equal(t, "lag", n.Durables()[0].Lag, uint64(1))
}

func TestAGroupGetsBackAGapThatItsReaderReadPast(t *testing.T) {
	n := open(t, hearsay.Retain(hearsay.Retention{Events: 2}))
	join := func() reader { return n.subscribe("jobs", hearsay.Group("workers")) }
	a, b, c := join(), join(), join()
	n.publishRange("jobs", 0, 5)
	a.expectGap(messages.GapRetention, 3)
	a.expect("3") // as the HTTP API does, before its client has seen either
	a.Close()
	b.expectGap(messages.GapRetention, 3)
	ack(t, b.expect("3")...)
	b.Close()
	c.expect("4")
}

func TestEventsFromBeforeAReadersStartAreNotItsLag(t *testing.T) {
	n := open(t)
	n.publishRange("logs.a", 0, 5)
	equal(t, "queued", int(n.subscribe("logs.*").Stats().Queued), 0)
	n.subscribe("logs.*", hearsay.Durable("worker"))
	equal(t, "lag", n.Durables()[0].Lag, uint64(0))
}
