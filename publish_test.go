package hearsay_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
)

func TestPayloadLimit(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		topic, most := strings.Repeat("n", 255), strings.Repeat("x", hearsay.MaxPayload)
		sub := to.subscribe(topic)
		_, err := from.Publish(within(t), topic, []byte(most+"x"))
		refused(t, err, hearsay.ErrTooLarge, "1 MiB")
		from.publish(topic, "small")
		from.publish(topic, most)
		sub.expect("small", most)
	})
}

func TestPublisherKeepsOrderFlatOut(t *testing.T) {
	hereAndAcross(t, func(t *testing.T, from, to node) {
		sub, payloads := to.subscribe("flood"), numbers(0, 100_000)
		publisher, err := from.NewPublisher("flood")
		check(t, err)
		var buffer []byte
		for _, data := range payloads {
			buffer = append(buffer[:0], data...)
			if err := publisher.Publish(t.Context(), buffer); err != nil {
				t.Fatal(err)
			}
		}
		check(t, publisher.Flush(within(t)))
		equal(t, "published", publisher.Published(), 100_000)
		sub.expect(payloads...)
	})
}

func failure(t *testing.T, err, want error) *hearsay.PublishError {
	t.Helper()
	refused(t, err, want)
	failed, ok := errors.AsType[*hearsay.PublishError](err)
	if !ok {
		t.Fatalf("got %v, want a PublishError", err)
	}
	return failed
}

func TestPublisherStopsAtAnEventThatIsTooLarge(t *testing.T) {
	n := open(t)
	sub := n.subscribe("lines")
	publisher, err := n.NewPublisher("lines")
	check(t, err)
	for _, data := range numbers(0, 40) {
		check(t, publisher.Publish(within(t), []byte(data)))
	}
	for _, err := range []error{
		publisher.Publish(within(t), make([]byte, hearsay.MaxPayload+1)),
		publisher.Publish(within(t), []byte("after")),
		publisher.Flush(within(t)),
	} {
		equal(t, "published", failure(t, err, hearsay.ErrTooLarge).Published, 40)
	}
	sub.expect(numbers(0, 40)...)
	sub.expectNothing()
}

func TestPublisherStopsAtAFullDisk(t *testing.T) {
	disk := storetest.NewDisk()
	n := open(t, hearsay.Dir(t.TempDir()), option.Make[hearsay.Option](func(c *wiring.Config) { c.Store.FS = disk }))
	publisher, err := n.NewPublisher("lines")
	check(t, err)
	check(t, publisher.Publish(within(t), []byte("first")))
	check(t, publisher.Flush(within(t)))
	disk.SetFree(storetest.NearlyFull)
	for ctx := within(t); err == nil && ctx.Err() == nil; {
		if err = publisher.Publish(ctx, []byte("more")); err == nil {
			err = publisher.Flush(ctx)
		}
	}
	failed := failure(t, err, hearsay.ErrDiskFull)
	refused(t, n.Health(), hearsay.ErrDiskFull)
	disk.SetFull(false)
	eventually(t, "the node is healthy", func() bool { return n.Health() == nil })
	refused(t, publisher.Publish(within(t), []byte("after")), hearsay.ErrDiskFull)
	equal(t, "the next seq", n.publish("lines", "next").Seq, failed.Published+1)
}

func TestPublisherPushesBack(t *testing.T) {
	n := open(t)
	publisher, err := n.NewPublisher("lines", hearsay.Replicas(1, patience))
	check(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	accepted := uint64(0)
	for ; publisher.Publish(ended, make([]byte, hearsay.MaxPayload)) == nil; accepted++ {
		if accepted > 8 {
			t.Fatal("more than 8 MiB were accepted while none could be confirmed")
		}
	}
	n.peer()
	check(t, publisher.Flush(within(t)))
	equal(t, "published", publisher.Published(), accepted)
}

func TestReplicas(t *testing.T) {
	a := open(t)
	receipt, err := a.Publish(within(t), "vault", []byte("alone"), hearsay.Replicas(1, 20*time.Millisecond))
	refused(t, err, hearsay.ErrNotReplicated)
	equal(t, "seq", receipt.Seq, 1)
	publisher, err := a.NewPublisher("vault", hearsay.Replicas(1, 20*time.Millisecond))
	check(t, err)
	check(t, publisher.Publish(within(t), []byte("in doubt")))
	failed := failure(t, publisher.Flush(within(t)), hearsay.ErrNotReplicated)
	equal(t, "published and in doubt", []uint64{failed.Published, failed.InDoubt}, []uint64{0, 1})

	b := a.peer()
	a.publish("vault", "safe", hearsay.Replicas(1, patience))
	check(t, a.Close())
	b.subscribe("vault", hearsay.FromStart()).expect("alone", "in doubt", "safe")
}

func TestRequestIsAnsweredAtTheFirstTry(t *testing.T) {
	for range 5 {
		hereAndAcross(t, func(t *testing.T, from, to node) {
			sub, replied := to.subscribe("echo"), make(chan error)
			ctx := within(t)
			go func() {
				event, err := sub.Next(ctx)
				if err == nil {
					err = errors.Join(event.Reply(ctx, append([]byte("re: "), event.Data...)), event.Reply(ctx, []byte("too late")))
				}
				replied <- err
			}()
			reply, err := from.Request(ctx, "echo", []byte("ping"))
			check(t, errors.Join(err, <-replied))
			equal(t, "the reply", reply, hearsay.Reply{Data: []byte("re: ping"), From: to.ID()})
		})
	}
}

func TestRequestTimesOut(t *testing.T) {
	n := open(t)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err := n.Request(ctx, "nobody", nil)
	refused(t, err, hearsay.ErrNoReply, "nobody")
	refused(t, err, context.DeadlineExceeded)
}
