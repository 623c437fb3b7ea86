package hearsay_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
	"github.com/hearsay/hearsay/messages"
)

// eachKind runs a scenario for a durable group and for a queue.
func eachKind(t *testing.T, scenario func(t *testing.T, kind ...hearsay.SubscribeOption)) {
	t.Run("durable", func(t *testing.T) { scenario(t, hearsay.Durable("w"), hearsay.Group("w"), hearsay.FromStart()) })
	t.Run("queue", func(t *testing.T) { scenario(t, hearsay.Queue("w")) })
}

func (r reader) expectAttempt(payload string, attempt int) hearsay.Event {
	r.t.Helper()
	event := r.expect(payload)[0]
	equal(r.t, "the attempt at "+payload, event.Attempt(), attempt)
	return event
}

func TestWhatWasAcknowledgedBehindAHungJobDoesNotComeAgain(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		dir := hearsay.Dir(t.TempDir())
		n := open(t, dir)
		other := n.peer()
		sub := n.subscribe("jobs", kind...)
		for i, data := range numbers(0, 60) {
			[]node{n, other}[i/7%2].publish("jobs", data)
			if event := sub.expect(data)[0]; i != 3 && i != 40 {
				ack(t, event)
			}
		}
		equal(t, "the lag", n.Durables()[0].Lag, 2)
		check(t, errors.Join(other.Close(), n.Close()))

		n = open(t, dir)
		sub = n.subscribe("jobs", kind...)
		ack(t, sub.expectAttempt("3", 2))
		sub.expectAttempt("40", 1)
		sub.Close()
		sub = n.subscribe("jobs", kind...)
		ack(t, sub.expectAttempt("40", 2))
		n.publish("jobs", "last")
		sub.expect("last")
		equal(t, "the lag", n.Durables()[0].Lag, 1)
	})
}

func TestRetentionLosesOnlyWhatWasNotAcknowledged(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		n := open(t, hearsay.Retain(hearsay.Retention{Events: 5}))
		sub := n.subscribe("jobs", kind...)
		n.publishRange("jobs", 0, 5)
		events := sub.expect(numbers(0, 5)...)
		ack(t, events[1], events[2], events[4])
		sub.Close()
		n.publishRange("jobs", 5, 10)
		eventually(t, "the loss is counted", func() bool { return n.topic("jobs").Counters.TrimmedUnacknowledged == 2 })
		equal(t, "the lag and the loss", [2]uint64{n.Durables()[0].Lag, n.Durables()[0].Lost}, [2]uint64{7, 2})
		sub = n.subscribe("jobs", kind...)
		equal(t, "the last gap", sub.expectGap(messages.GapRetention, 2).First, 4)
		sub.expect(numbers(5, 10)...)
	})
}

func TestARefusedJobWaitsAndEndsInTheDeadLetterTopic(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		dir, options := hearsay.Dir(t.TempDir()), append(slices.Clip(kind), hearsay.DeadLetter("dead", 3))
		n := open(t, dir)
		sub := n.subscribe("jobs", options...)
		first := n.publish("jobs", "\x00bad", hearsay.Key("k"), hearsay.Header("trace", "1"), hearsay.Header("long", strings.Repeat("x", 2900)))
		n.publish("jobs", "good")
		refusedAt := time.Now()
		check(t, sub.expectAttempt("\x00bad", 1).Refuse(300*time.Millisecond, ""))
		ack(t, sub.expect("good")...)
		again := sub.expectAttempt("\x00bad", 2)
		equal(t, "it waited, and is marked", time.Since(refusedAt) >= 300*time.Millisecond && again.Redelivered, true)
		check(t, errors.Join(again.Refuse(0, ""), again.Refuse(0, ""), n.Close()))

		n = open(t, dir)
		sub = n.subscribe("jobs", options...)
		check(t, sub.expectAttempt("\x00bad", 3).Refuse(time.Hour, "no such account"))
		letter := n.subscribe("dead", hearsay.FromStart()).expect("\x00bad")[0]
		equal(t, "the key", letter.Key(), "k")
		equal(t, "the headers", letter.Headers(), map[string]string{
			"trace": "1", "dead-letter-headers-left-out": "1", "dead-letter-topic": "jobs", "dead-letter-publisher": first.Publisher.String(), "dead-letter-seq": "1",
			"dead-letter-id": first.ID.String(), "dead-letter-reader": "w", "dead-letter-attempts": "3", "dead-letter-reason": "no such account",
		})
		eventually(t, "it counts as done", func() bool { return n.Durables()[0].Lag == 0 && n.topic("jobs").DeadLettered == 1 })
	})
}

func TestAJobThatKillsItsWorkerTakesNoOtherWithIt(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		n := open(t)
		n.publishRange("jobs", 0, 50)
		done, deaths := map[string]bool{}, 0
		for len(done) < 49 || n.topic("jobs").DeadLettered == 0 {
			// It fetches all that it can, and dies before it acknowledges any if one is the poison.
			sub := n.subscribe("jobs", append(kind, hearsay.DeadLetter("dead", 2))...)
			for dies := false; !dies && (len(done) < 49 || n.topic("jobs").DeadLettered == 0); {
				var batch []hearsay.Event
				for sub.More() {
					event, err := sub.Next(within(t))
					check(t, err)
					batch, dies = append(batch, event), dies || string(event.Data) == "7"
				}
				for i := 0; i < len(batch) && !dies; i++ {
					done[string(batch[i].Data)] = true
					ack(t, batch[i])
				}
				runtime.Gosched()
			}
			sub.Close()
			if deaths++; deaths > 5 {
				t.Fatalf("after %d workers, %d jobs are done", deaths, len(done))
			}
		}
		dead := n.subscribe("dead", hearsay.FromStart())
		equal(t, "the reason", dead.expect("7")[0].Headers()["dead-letter-reason"], "its worker ended")
		dead.expectNothing()
	})
}

func TestAJobThatKillsItsNodeEndsInTheDeadLetterTopic(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		disk := storetest.NewDisk()
		dir, options := syncedDir(t, disk), append(slices.Clip(kind), hearsay.DeadLetter("dead", 2))
		n := open(t, dir, onDisk(disk))
		n.publish("jobs", "poison")
		for attempt := 1; attempt <= 2; attempt++ {
			n.subscribe("jobs", options...).expectAttempt("poison", attempt)
			disk = disk.PowerLoss(0, 0)
			check(t, n.Close())
			n = open(t, dir, onDisk(disk))
		}
		n.publish("jobs", "next")
		n.subscribe("jobs", options...).expectAttempt("next", 1)
		equal(t, "the reason", n.subscribe("dead", hearsay.FromStart()).expect("poison")[0].Headers()["dead-letter-reason"], "its node stopped")
	})
}

func TestASilentWorkerLosesItsJobAndOneThatIsWorkingKeepsIt(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		const wait = 400 * time.Millisecond
		n := open(t)
		silent, other := n.subscribe("jobs", append(kind, hearsay.AckWait(wait))...), n.subscribe("jobs", kind...)
		n.publishRange("jobs", 0, 2)
		held := silent.expect("0", "1")
		for since := time.Now(); time.Since(since) < 2*wait; time.Sleep(wait / 20) {
			check(t, held[0].Working())
		}
		equal(t, "either has been taken back", other.More(), false)
		ack(t, other.expectAttempt("0", 2))
		again := other.expectAttempt("1", 1) // it was only waiting its turn
		refused(t, held[0].Working(), hearsay.ErrTakenBack)
		ack(t, held[1]) // late, and it counts
		check(t, again.Refuse(0, ""))
		eventually(t, "both are done", func() bool { return n.Durables()[0].Lag == 0 })
	})
}

func TestASuspectDoesNotStallABusyWorker(t *testing.T) {
	for _, attempts := range []int{1, 3} { // with one, the suspect needs an empty worker
		eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
			n := open(t)
			kind = append(kind, hearsay.DeadLetter("dead", attempts))
			busy, dying := n.subscribe("jobs", kind...), n.subscribe("jobs", kind...)
			n.publish("jobs", "long")
			long := busy.expect("long")[0]
			n.publishRange("jobs", 0, 2)
			dying.expect("0", "1")
			dying.Close()
			n.publish("jobs", "fresh")
			left := 3
			take := func() string {
				event, err := busy.Next(within(t))
				check(t, err)
				ack(t, event)
				left--
				return string(event.Data)
			}
			for take() != "fresh" {
				continue
			}
			ack(t, long)
			for left > 0 {
				take()
			}
			eventually(t, "all are done", func() bool { return n.Durables()[0].Lag == 0 })
		})
	}
}

func TestAHeartbeatShieldsNoOtherJobOfAWorkerThatRunsSeveral(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		n := open(t)
		w, other := n.subscribe("jobs", append(kind, hearsay.AckWait(400*time.Millisecond))...), n.subscribe("jobs", kind...)
		n.publishRange("jobs", 0, 4)
		held := w.expect(numbers(0, 4)...)
		ack(t, held[2])
		for _, want := range []struct {
			job     string
			attempt int
		}{{"1", 2}, {"3", 1}} {
			eventually(t, "a job is taken back", func() bool {
				check(t, held[0].Working())
				return other.More()
			})
			ack(t, other.expectAttempt(want.job, want.attempt))
		}
	})
}

func TestAJobThatHangsEachWorkerEndsInTheDeadLetterTopic(t *testing.T) {
	eachKind(t, func(t *testing.T, kind ...hearsay.SubscribeOption) {
		n := open(t)
		kind = append(kind, hearsay.AckWait(50*time.Millisecond), hearsay.DeadLetter("dead", 2))
		n.publish("jobs", "hangs")
		n.subscribe("jobs", kind...).expectAttempt("hangs", 1)
		n.subscribe("jobs", kind...).expectAttempt("hangs", 2)
		n.subscribe("dead", hearsay.FromStart()).expect("hangs")
	})
}

func TestALateAcknowledgementCountsAndKeepsAKeyInOrder(t *testing.T) {
	n := open(t)
	options := []hearsay.SubscribeOption{hearsay.Queue("q"), hearsay.DeadLetter("dead", 2)}
	slow, other := n.subscribe("jobs", append(options, hearsay.AckWait(50*time.Millisecond))...), n.subscribe("jobs", options...)
	n.publish("jobs", "1", hearsay.Key("k"))
	n.publish("jobs", "2", hearsay.Key("k"))
	first, second := slow.expect("1")[0], other.expectAttempt("1", 2)
	ack(t, first)
	slow.expectNothing()
	check(t, second.Refuse(0, "already applied"))
	ack(t, other.expect("2")...)
	eventually(t, "both are done", func() bool { return n.Durables()[0].Lag == 0 })
	equal(t, "the dead letters", n.topic("jobs").DeadLettered, 0)
}

func TestOptionsForAttemptsAreChecked(t *testing.T) {
	n := open(t)
	private, _ := n.createPrivate()
	n.subscribe("jobs", hearsay.Durable("plain")).Close()
	n.subscribe("jobs", hearsay.Queue("shared"), hearsay.Keyed("a")).Close()
	for phrase, options := range map[string][]hearsay.SubscribeOption{
		"name one":              {hearsay.AckWait(time.Second)},
		"give both":             {hearsay.Queue("q"), hearsay.DeadLetter("", 3)},
		"go round":              {hearsay.Queue("q"), hearsay.Also("dead.*"), hearsay.DeadLetter("dead.jobs", 3)},
		"only to a private":     {hearsay.Queue("q"), hearsay.Also(private), hearsay.DeadLetter("dead", 3)},
		"shared by itself":      {hearsay.Queue("q"), hearsay.Group("g")},
		"first event":           {hearsay.Queue("q"), hearsay.FromTime(time.Now())},
		"no queue":              {hearsay.Queue("plain")},
		"is a queue":            {hearsay.Durable("shared")},
		"other keys":            {hearsay.Queue("shared")},
		"no control characters": {hearsay.Queue("")},
	} {
		_, err := n.Subscribe(within(t), "jobs", options...)
		refused(t, err, hearsay.ErrInvalid, phrase)
	}
}
