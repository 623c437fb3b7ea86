package hearsay_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/storage/store"
)

func TestARetryReturnsTheFirstReceiptAndMakesNoEvent(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	n := open(t, dir)
	first := n.publish("sales", "4.20", hearsay.Dedupe("sale-1"), hearsay.Header("traceparent", "one"))
	check(t, n.Close())

	n = open(t, dir)
	again := n.publish("sales", "4.20", hearsay.Dedupe("sale-1"), hearsay.Header("traceparent", "two"), hearsay.TTL(time.Hour))
	first.Duplicate = true
	equal(t, "the second receipt", again, first)
	for _, other := range []hearsay.PublishOption{hearsay.Key("k"), hearsay.Header("a", "b"), hearsay.Protocol("p", 1)} {
		_, err := n.Publish(within(t), "sales", []byte("4.20"), hearsay.Dedupe("sale-1"), other)
		refused(t, err, hearsay.ErrDedupeMismatch, "new ID")
	}
	_, err := n.Publish(within(t), "sales", []byte("4.21"), hearsay.Dedupe("sale-1"))
	refused(t, err, hearsay.ErrDedupeMismatch)
	equal(t, "that ID on another topic is a duplicate", n.publish("refunds", "4.20", hearsay.Dedupe("sale-1")).Duplicate, false)
	equal(t, "events, retries and IDs", []uint64{n.topic("sales").Events, n.topic("sales").Deduplicated, n.Status().DedupeIDs}, []uint64{1, 1, 2})
}

func TestRetriesAtOnceMakeOneEvent(t *testing.T) {
	n := open(t, hearsay.Dir(t.TempDir()))
	var retries sync.WaitGroup
	for range 8 {
		retries.Go(func() {
			for i, id := range numbers(1, 41) {
				if receipt, err := n.Publish(within(t), "sales", []byte(id), hearsay.Dedupe(id)); err != nil || receipt.Seq != uint64(i+1) {
					t.Errorf("sale %s has seq %d and error %v", id, receipt.Seq, err)
				}
			}
		})
	}
	retries.Wait()
	equal(t, "the events", n.topic("sales").Events, 40)
}

// pausedStore makes no commit while hold is locked.
type pausedStore struct {
	engine.Store
	hold    sync.Mutex
	waiting atomic.Bool
}

func (s *pausedStore) Commit(writes []engine.Write) error {
	s.waiting.Store(true)
	s.hold.Lock()
	s.waiting.Store(false)
	defer s.hold.Unlock()
	return s.Store.Commit(writes)
}

func TestARetryIsAnsweredOnlyOnceTheStoreHasCaughtUp(t *testing.T) {
	inner, err := store.Open(t.TempDir(), store.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, inner.Close()) })
	held := &pausedStore{Store: inner}
	n := open(t, hearsay.Store(held), hearsay.Keys(identity.NewKey(), identity.NewKey()))
	n.publish("sales", "4.20", hearsay.Dedupe("sale-1"))

	var other sync.WaitGroup
	defer other.Wait()
	held.hold.Lock()
	defer held.hold.Unlock()
	other.Go(func() { _, _ = n.Publish(within(t), "other", nil) })
	eventually(t, "a commit is under way", func() bool { return held.waiting.Load() })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = n.Publish(ctx, "sales", []byte("4.20"), hearsay.Dedupe("sale-1"))
	refused(t, err, context.DeadlineExceeded)
}

func TestAPublisherSkipsWhatItHasPublishedAndStopsAtOtherContent(t *testing.T) {
	n := open(t)
	sub := n.subscribe("sales")
	send := func(payloads ...string) (*hearsay.Publisher, error) {
		publisher, err := n.NewPublisher("sales", hearsay.Dedupe("monday"))
		check(t, err)
		for _, data := range payloads {
			_ = publisher.Publish(within(t), []byte(data)) // Flush has the error too
		}
		return publisher, publisher.Flush(within(t))
	}
	_, err := send("a", "b")
	check(t, err)
	publisher, err := send("a", "b", "c")
	check(t, err)
	equal(t, "published", publisher.Published(), 3)
	_, err = send("a", "b", "x", "d")
	refused(t, err, hearsay.ErrDedupeMismatch, "2 events before that were published")
	equal(t, "the third by its ID is a duplicate", n.publish("sales", "c", hearsay.Dedupe("monday/3")).Duplicate, true)

	publisher, err = n.NewPublisher("sales")
	check(t, err)
	for _, event := range []hearsay.Outgoing{{Data: []byte("plain")}, {Data: []byte("e"), Dedupe: "e"}, {Data: []byte("e"), Dedupe: "e"}, {Data: []byte("plain")}} {
		check(t, publisher.Send(within(t), event))
	}
	check(t, publisher.Flush(within(t)))
	sub.expect("a", "b", "c", "plain", "e", "plain")
	sub.expectNothing()
}

func TestAFullRecordRefusesNewIDsUntilTheirWindowHasPassed(t *testing.T) {
	n := open(t, hearsay.Retain(hearsay.Retention{DedupeIDs: 2, DedupeWindow: time.Second}))
	start := time.Now()
	n.publish("t", "a", hearsay.Dedupe("a"))
	n.publish("t", "b", hearsay.Dedupe("b"))
	n.publish("t", "needs no ID")
	eventually(t, "there is room", func() bool {
		_, err := n.Publish(within(t), "t", nil, hearsay.Dedupe("c"))
		if err != nil {
			refused(t, err, hearsay.ErrLimit, "--dedupe-ids")
		}
		return err == nil
	})
	if waited := time.Since(start); waited < time.Second {
		t.Fatalf("an ID was forgotten after %v", waited)
	}
	equal(t, "the limit", n.Status().Limits[0].Name, "dedupe_ids")
	equal(t, "an ID past its window is a duplicate", n.publish("t", "other", hearsay.Dedupe("a")).Duplicate, false)
}

func TestARetryStillWaitsForItsReplicas(t *testing.T) {
	n := open(t)
	for range 2 {
		receipt, err := n.Publish(within(t), "t", nil, hearsay.Dedupe("a"), hearsay.Replicas(1, 20*time.Millisecond))
		refused(t, err, hearsay.ErrNotReplicated)
		equal(t, "its seq", receipt.Seq, 1)
	}
	peer := n.peer()
	equal(t, "the third try is a duplicate", n.publish("t", "", hearsay.Dedupe("a"), hearsay.Replicas(1, patience)).Duplicate, true)
	equal(t, "the peer's events", peer.topic("t").Events, 1)
}
