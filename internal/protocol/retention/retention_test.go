package retention_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/parttest"
	"github.com/hearsay/hearsay/internal/protocol/readers"
	"github.com/hearsay/hearsay/internal/protocol/retention"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

const (
	ann, bob, cat = parttest.Ann, parttest.Bob, parttest.Cat
	// runBytes is a little more than a run of ten events is charged.
	runBytes = 11 * parttest.EventBytes
)

// topic is one with retention. It plays the children too: one is sent the entry at childAt next, unless that is 0.
type topic struct {
	retention.Retention
	rig        *parttest.Rig
	childAt    uint64
	trimmedOwn []seqs.Range
}

func (t *topic) Quickest() uint64    { return t.childAt }
func (t *topic) AtFloor() bool       { return t.childAt == t.Topic.Log.First }
func (*topic) Forgot(*journal.Chain) {}

// newRig keeps next to nothing in memory, so that trimming has to read the store.
func newRig(t *testing.T, limits engine.Retention) *parttest.Rig {
	return parttest.New(t, env.Config{Retention: limits, CacheBytes: 1})
}

func newTopic(rig *parttest.Rig, name string) *topic {
	t := &topic{rig: rig}
	t.Topic = rig.Topic(name, func() { t.Update(false) })
	t.Readers, t.Children = &readers.Set{Env: t.Topic.Env, Topic: t.Topic}, t
	t.OnTrimOwn = func(r seqs.Range) { t.trimmedOwn = append(t.trimmedOwn, r) }
	return t
}

// add appends a run of ten events by each publisher.
func (t *topic) add(publishers ...parttest.Peer) {
	for _, p := range publishers {
		t.rig.Add(t.Topic, p, 10)
	}
}

func (t *topic) open() *readers.Cursor {
	return t.rig.Open(t.Readers, engine.CursorOptions{Start: messages.Start{Beginning: true}})
}

// expectEvents reads nothing and opens no reader, so it causes no trim.
func (t *topic) expectEvents(want uint64) {
	t.rig.T.Helper()
	if got := t.Topic.Log.Events; got != want {
		t.rig.T.Fatalf("%d events are retained, want %d", got, want)
	}
}

func TestBytesTakeTheOldestRunsWhoeverPublishedThem(t *testing.T) {
	rig := newRig(t, engine.Retention{Bytes: 2 * runBytes})
	chat := newTopic(rig, "chat")
	early := chat.open()
	chat.add(bob, ann, ann, cat, bob)
	const want = "bob 1-10 retention, ann 1-20 retention, cat 1-10, bob 11-20"
	rig.Expect(early, want)
	rig.Expect(chat.open(), want)
}

func TestTheNewestRunStaysWhateverItsSize(t *testing.T) {
	rig := newRig(t, engine.Retention{Bytes: 1})
	chat := newTopic(rig, "chat")
	chat.add(ann, ann)
	rig.Expect(chat.open(), "ann 1-10 retention, ann 11-20")
}

func TestEventsAreCountedExactlyAlsoAfterARestart(t *testing.T) {
	rig := newRig(t, engine.Retention{Events: 13})
	chat := newTopic(rig, "chat")
	chat.add(parttest.Self, ann)
	if want := []seqs.Range{{First: 1, Last: 7}}; !slices.Equal(chat.trimmedOwn, want) {
		t.Errorf("told that the node's own %v go, want %v", chat.trimmedOwn, want)
	}
	rig.Restart()
	rig.Expect(newTopic(rig, "chat").open(), "self 1-7 retention, self 8-10, ann 1-10")
}

func TestAgeTrimsAQuietTopicOnTime(t *testing.T) {
	rig := newRig(t, engine.Retention{Age: time.Minute})
	chat := newTopic(rig, "chat")
	chat.add(ann)
	rig.Pass(30 * time.Second)
	chat.add(bob)
	rig.Pass(30*time.Second - 1)
	chat.expectEvents(20)
	rig.Pass(1)
	chat.expectEvents(10)
	rig.Pass(30 * time.Second)
	chat.expectEvents(0)

	chat.add(ann) // nothing follows this one, so only its timer can take it
	rig.Pass(time.Minute)
	chat.expectEvents(0)
}

func TestARelayedTopicHasTheSmallerLimit(t *testing.T) {
	rig := newRig(t, engine.Retention{RelayBytes: runBytes})
	own, relayed := newTopic(rig, "own"), newTopic(rig, "relayed")
	relayed.Topic.SetFlag(topiclog.Own, false)
	own.add(ann, ann, ann)
	relayed.add(ann, ann, ann)
	own.expectEvents(30)
	relayed.expectEvents(10)
	if !relayed.Topic.Has(topiclog.Shallow) {
		t.Error("the relay's floor is not shallow, so a reader would not ask others for what lies behind it")
	}
}

func TestARunThatAChildIsAboutToGetStaysForASecond(t *testing.T) {
	rig := newRig(t, engine.Retention{Events: 10})
	chat := newTopic(rig, "chat")
	chat.childAt = 1
	chat.add(ann, ann)
	rig.Pass(time.Second - 1)
	chat.expectEvents(20)
	rig.Pass(1)
	chat.expectEvents(10)
}

func TestAPublisherWaitsUpToFiveSecondsForAChildThatTakesNothing(t *testing.T) {
	rig := newRig(t, engine.Retention{Events: 25})
	chat := newTopic(rig, "chat")
	chat.add(parttest.Self, parttest.Self)
	expectWait := func(events int, want bool) {
		t.Helper()
		if got := chat.MustWaitForChild(events, 0); got != want {
			t.Fatalf("a run of %d with the child at %d waits: %t, want %t", events, chat.childAt, got, want)
		}
	}
	expectWait(10, false)
	chat.childAt = 2
	expectWait(15, false)
	expectWait(16, true)
	rig.Pass(5*time.Second - 1)
	expectWait(16, true)
	rig.Pass(1)
	expectWait(16, false)
}

func TestAPublisherAlsoWaitsAtItsShareOfTheTotal(t *testing.T) {
	rig := newRig(t, engine.Retention{TotalBytes: 8 * runBytes})
	large, small := newTopic(rig, "large"), newTopic(rig, "small")
	total := &retention.Total{Env: rig.Env, All: slices.Values([]*retention.Retention{&large.Retention, &small.Retention})}
	large.Total, small.Total = total, total
	large.add(slices.Repeat([]parttest.Peer{parttest.Self}, 6)...)
	small.add(parttest.Self, parttest.Self)
	waits := func(t *topic, childAt uint64) bool {
		t.childAt = childAt
		t.MustWaitForChild(10, runBytes) // which may read the store
		rig.Settle()
		return t.MustWaitForChild(10, runBytes)
	}
	if got := []bool{waits(large, 1), waits(large, 4), waits(small, 1)}; !slices.Equal(got, []bool{true, false, false}) {
		t.Errorf("the large topic with its child behind, with it further on, and the small topic wait: %v", got)
	}
}

func TestTheTotalTakesFromTheRightTopic(t *testing.T) {
	for name, c := range map[string]struct {
		own, relayed         int
		wantOwn, wantRelayed uint64
	}{
		"the largest, while relayed topics have at most a quarter": {own: 8, relayed: 2, wantOwn: 60, wantRelayed: 20},
		"relayed topics first, once they have more":                {own: 6, relayed: 4, wantOwn: 60, wantRelayed: 20},
		"relayed topics only down to a quarter":                    {own: 8, relayed: 4, wantOwn: 60, wantRelayed: 20},
		"none, while all fit":                                      {own: 4, relayed: 4, wantOwn: 40, wantRelayed: 40},
	} {
		t.Run(name, func(t *testing.T) {
			rig := newRig(t, engine.Retention{TotalBytes: 8 * runBytes})
			relayed, own := newTopic(rig, "relayed"), newTopic(rig, "own")
			relayed.Topic.SetFlag(topiclog.Own, false)
			relayed.add(slices.Repeat([]parttest.Peer{ann}, c.relayed)...)
			own.add(slices.Repeat([]parttest.Peer{ann}, c.own)...)

			total := retention.Total{Env: rig.Env, All: slices.Values([]*retention.Retention{&relayed.Retention, &own.Retention})}
			for range 4 { // it stops at each read of the store
				total.Enforce()
				rig.Settle()
			}
			own.expectEvents(c.wantOwn)
			relayed.expectEvents(c.wantRelayed)
		})
	}
}

func TestOnlyOldPublishersAreForgottenAndTheirEventsStillCounted(t *testing.T) {
	rig := parttest.New(t, env.Config{Retention: engine.Retention{Events: 10}, IdlePublishers: 1, ForgetAfter: time.Minute})
	chat := newTopic(rig, "chat")
	chat.add(ann, bob, cat)
	rig.Expect(chat.open(), "ann 1-10 retention, bob 1-10 retention, cat 1-10")
	rig.Pass(2 * time.Minute)
	chat.add(cat)
	rig.Expect(chat.open(), "10 unnamed retention, bob 1-10 retention, cat 1-10 retention, cat 11-20")
}
