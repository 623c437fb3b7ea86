package hearsay_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/storage/store"
	"github.com/hearsay/hearsay/messages"
)

const (
	mib         = 1 << 20
	leastBudget = 32 * mib
)

// flood publishes count events of that size through a Publisher.
func (n node) flood(t *testing.T, topic string, count, size int) {
	publisher, ctx, payload := must(n.NewPublisher(topic)), within(t), make([]byte, size)
	for range count {
		check(t, publisher.Publish(ctx, payload))
	}
	check(t, publisher.Flush(ctx))
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestABudgetThatCannotHoldIsRefused(t *testing.T) {
	_, err := hearsay.Open(within(t), hearsay.Memory(leastBudget-1))
	refused(t, err, hearsay.ErrInvalid, "at least 32 MiB")
	tooMuch := hearsay.Retain(hearsay.Retention{TotalBytes: 13 * mib})
	_, err = hearsay.Open(within(t), hearsay.Memory(leastBudget), tooMuch)
	refused(t, err, hearsay.ErrInvalid, "leaves 12 MiB for the logs", "raise the budget")
	equal(t, "the budget of a node on disk", open(t, hearsay.Memory(leastBudget), tooMuch, hearsay.Dir(t.TempDir())).Status().Memory.Budget, leastBudget)
	equal(t, "the default budget", open(t).Status().Memory.Budget, 256*mib)
}

func TestLogsUnderABudgetAreChargedWhatTheyTake(t *testing.T) {
	for _, size := range []int{8, 256, 40_000} {
		n := open(t, hearsay.Memory(leastBudget))
		n.publish("ticks", "")
		before := heapInUse()
		n.flood(t, "ticks", 16*mib/(size+40), size)
		charged, taken := n.Status().Memory.Logs, heapInUse()-before
		if charged < 11*mib || charged > 12*mib || taken < charged*3/4 || taken > charged*5/4 {
			t.Errorf("events of %d bytes are charged %d bytes, and take %d", size, charged, taken)
		}
		check(t, n.Close())
	}
}

func TestWithNoBudgetLogsInMemoryAreChargedAsOnDisk(t *testing.T) {
	const events = 70_000 // which take over 3 MiB
	n := open(t, hearsay.Retain(hearsay.Retention{TotalBytes: mib}))
	n.flood(t, "ticks", events, 8)
	equal(t, "the retained events", n.topic("ticks").Events, events)
}

func TestPublishesWaitForMemoryAndNoneIsLost(t *testing.T) {
	const publishes = 40
	held := &heldStore{}
	n := open(t, hearsay.Store(held), hearsay.Memory(leastBudget))
	held.gate.Lock()
	release := sync.OnceFunc(held.gate.Unlock)
	defer release()
	var publishers sync.WaitGroup
	payload, ctx := make([]byte, hearsay.MaxPayload), within(t)
	for range publishes {
		publishers.Go(func() {
			if _, err := n.Publish(ctx, "large", payload); err != nil {
				t.Error(err)
			}
		})
	}
	eventually(t, "the wait shows as a limit", func() bool {
		return slices.ContainsFunc(n.Status().Limits, func(l engine.Limit) bool { return l.Name == "memory" })
	})
	if held := n.Status().Memory.Publishes; held < mib || held > 2*mib {
		t.Errorf("the topic's waiting publishes hold %d bytes", held)
	}
	n.publish("large", "is not held up", hearsay.Local())
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err := n.Publish(ended, "large", payload)
	refused(t, err, context.Canceled)

	release()
	publishers.Wait()
	equal(t, "published", n.topic("large").Counters.Published, publishes)
	equal(t, "the memory still held", n.Status().Memory.Publishes, 0)
}

func TestTopicsThatAreHeldUpStarveNoOther(t *testing.T) {
	n, payload := open(t, hearsay.Memory(leastBudget)), make([]byte, hearsay.MaxPayload-256)
	var publishers []*hearsay.Publisher
	for i := range 4 { // they wait for a replica
		publishers = append(publishers, must(n.NewPublisher(fmt.Sprint("held", i), hearsay.Replicas(1, 2*patience))))
		check(t, publishers[i].Publish(within(t), payload))
	}
	equal(t, "the memory that they hold", n.Status().Memory.Publishes, 4*mib)
	must(n.Publish(within(t), "other", payload))
	n.flood(t, "other", 1000, 100)
	n.peer()
	for _, publisher := range publishers {
		check(t, publisher.Flush(within(t)))
	}
	equal(t, "the memory still held", n.Status().Memory.Publishes, 0)
}

func TestPublishersShareTheirMemoryAndGiveItBack(t *testing.T) {
	const publishers, each = 12, 300
	n := open(t, hearsay.Memory(leastBudget), hearsay.Dir(t.TempDir()))
	var running sync.WaitGroup
	for i := range publishers {
		running.Go(func() { n.flood(t, fmt.Sprint("t", i%3), each, 1<<(4+i)) })
	}
	running.Wait()
	for topic := range 3 {
		equal(t, "published", n.topic(fmt.Sprint("t", topic)).Counters.Published, publishers/3*each)
	}
	refusing := must(n.NewPublisher("t0"))
	refused(t, refusing.Publish(within(t), make([]byte, 3*mib)), hearsay.ErrTooLarge)
	equal(t, "the memory still held", n.Status().Memory.Publishes, 0)
}

func TestReadersThatStopTakeLittleAheadAndLoseNothing(t *testing.T) {
	const readers, events = 200, 5000
	n := open(t, hearsay.Memory(leastBudget))
	n.publishRuns("ticks", 1)
	var stopped []reader
	for range readers {
		stopped = append(stopped, n.subscribe("ticks"))
	}
	publisher := must(n.NewPublisher("ticks"))
	for _, payload := range numbers(0, events) {
		check(t, publisher.Publish(within(t), []byte(payload)))
	}
	check(t, publisher.Flush(within(t)))
	for _, r := range stopped {
		r.expect("0")
	}
	if ahead := n.Status().Memory.ReadAhead; ahead < mib/2 || ahead > 3*mib/2 {
		t.Errorf("they have taken %d bytes ahead", ahead)
	}
	stopped[readers-1].expect(numbers(1, events)...)
	for _, r := range stopped {
		r.Close()
	}
	equal(t, "the bytes still charged", n.Status().Memory.ReadAhead, 0)
}

// countingStore counts the reads of a real store.
type countingStore struct {
	engine.Store
	scans atomic.Int64
}

func (s *countingStore) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	s.scans.Add(1)
	return s.Store.Scan(start, end, visit)
}

func TestReadersThatTakeTurnsDoNotReadARunAgainForEachPart(t *testing.T) {
	const topics, events = 16, 20_000 // whose runs do not fit in the cache together
	disk := must(store.Open(t.TempDir(), store.Options{}))
	t.Cleanup(func() { check(t, disk.Close()) })
	counted := &countingStore{Store: disk}
	n := open(t, hearsay.Store(counted), hearsay.Memory(leastBudget))
	var readers []reader
	for i := range topics {
		n.flood(t, fmt.Sprint("t", i), events, 8)
	}
	for i := range topics {
		readers = append(readers, n.subscribe(fmt.Sprint("t", i), hearsay.FromStart()))
	}
	before, ctx := counted.scans.Load(), within(t)
	for range events {
		for _, r := range readers {
			must(r.Next(ctx))
		}
	}
	if scans := counted.scans.Load() - before; scans > topics*events/200 {
		t.Errorf("%d reads of the store", scans)
	}
}

func TestRetentionOvertakesAReaderInTheMiddleOfARun(t *testing.T) {
	const events = 4000 // in one run, of which a reader takes about 500 at a time
	n := open(t, hearsay.Memory(leastBudget), hearsay.Retain(hearsay.Retention{Events: 2 * events}))
	sub := n.subscribe("ticks")
	batch := engine.Batch{}
	for _, payload := range numbers(0, events) {
		batch.Messages = append(batch.Messages, messages.EngineMessage{Dst: messages.ToTopic(n.topic("ticks").TopicID), Body: []byte(payload)})
	}
	n.publish("ticks", "first")
	must(n.Router().Engine().Ask(within(t), n.Router().Engine(), batch))
	sub.expect("first", "0")
	n.flood(t, "ticks", 2*events, 0)
	read := 1
	for ; ; read++ {
		event, err := sub.Next(within(t))
		if err != nil {
			gap, ok := errors.AsType[*hearsay.GapError](err)
			if !ok || gap.First != uint64(read+2) || gap.Last != events+1 {
				t.Errorf("after %d events, got %v", read, err)
			}
			break
		}
		equal(t, "the payload", string(event.Data), fmt.Sprint(read))
	}
	if read == events {
		t.Error("the reader had taken the whole run")
	}
}
