package readers_test

import (
	"errors"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/parttest"
	"github.com/hearsay/hearsay/internal/protocol/readers"
	"github.com/hearsay/hearsay/messages"
)

const ann, bob = parttest.Ann, parttest.Bob

var beginning = messages.Start{Beginning: true}

type fixture struct {
	*parttest.Rig
	set readers.Set
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Rig: parttest.New(t, env.Config{CacheBytes: 1})}
	f.set = readers.Set{Env: f.Env, Topic: f.Topic(parttest.TopicName, f.set.Update)}
	return f
}

func (f *fixture) restart() {
	f.Restart()
	f.set = readers.Set{Env: f.Env, Topic: f.Topic(parttest.TopicName, f.set.Update)}
	f.Starting(func() {
		f.Check(f.Env.Disk.Scan(journal.TopicKey(journal.KeyReader, f.set.Topic.ID, nil), func(name, value []byte) error {
			if !f.set.LoadDurable(name, value) {
				return journal.Damaged("reader %s", name)
			}
			return nil
		}))
	})
}

// add appends a run, and lets a second pass.
func (f *fixture) add(p parttest.Peer, events int) {
	f.Add(f.set.Topic, p, events)
	f.Pass(time.Second)
}

func (f *fixture) open(start messages.Start) *readers.Cursor {
	return f.Open(&f.set, engine.CursorOptions{Start: start})
}

func (f *fixture) openDurable() *readers.Cursor {
	return f.Open(&f.set, engine.CursorOptions{Start: beginning, Durable: "worker"})
}

// trim takes the oldest runs, as retention does.
func (f *fixture) trim(runs int) {
	log := f.set.Topic.Log
	for range runs {
		f.Check(f.Await(func() error {
			e, err := log.Entry(log.First)
			if err == nil {
				f.set.Lose(log, e, e.Len())
				log.Trim(e)
			}
			return err
		}))
	}
	f.Settle()
}

func TestStartPoints(t *testing.T) {
	f := newFixture(t)
	f.add(ann, 2)
	second := time.Unix(0, f.Env.Now)
	f.add(bob, 1)
	f.add(ann, 2)
	items := f.Expect(f.open(beginning), "ann 1-2, bob 1-1, ann 3-4")

	now := f.open(messages.Start{})
	f.add(bob, 1)
	f.Expect(now, "bob 2-2")
	f.Expect(f.open(messages.Start{Time: second}), "bob 1-1, ann 3-4, bob 2-2")
	f.Expect(f.open(messages.Start{Time: second.Add(1)}), "ann 3-4, bob 2-2")
	f.Expect(f.open(messages.Start{After: items[1].At}), "ann 3-4, bob 2-2")
	f.Expect(f.open(messages.Start{After: items[2].Cut(0, 1).At}), "ann 4-4, bob 2-2")
}

func TestNowSkipsAnEventOnlyIfBothClocksSayThatItIsOlder(t *testing.T) {
	f := newFixture(t)
	topic := f.set.Topic
	old, bySlowClock := f.Sign(topic, ann, 1), f.Sign(topic, bob, 1)
	f.Pass(time.Minute)
	now, byTime := f.open(messages.Start{}), f.open(messages.Start{Time: time.Unix(0, f.Env.Now)})

	topic.AppendRun(topic.Log, topic.Log.Track(old.Publisher(), nil), old, 1, old.Time)
	f.Append(topic, bySlowClock)
	f.Settle()
	f.Expect(now, "bob 1-1")
	f.Expect(byTime, "")
}

func TestAReaderSeesARunAndIsWokenOnceItIsDurable(t *testing.T) {
	f, wakes := newFixture(t), 0
	c := f.Open(&f.set, engine.CursorOptions{Wake: func() { wakes++ }})
	f.Append(f.set.Topic, f.Sign(f.set.Topic, ann, 2))
	f.Expect(c, "")

	f.Settle()
	f.add(ann, 1)
	if wakes != 1 || c.Lag() != 3 {
		t.Fatalf("woken %d times with a lag of %d, want once and 3", wakes, c.Lag())
	}
	f.Expect(c, "ann 1-2, ann 3-3")
}

func TestAStoppedReaderEndsWhereTheLogDid(t *testing.T) {
	f := newFixture(t)
	f.add(ann, 2)
	c := f.open(beginning)
	c.Stop()
	f.add(ann, 2)
	f.Expect(c, "ann 1-2, end")
}

func TestWhatRetentionTakesIsToldOnceAndOnlyToThoseWhoMissIt(t *testing.T) {
	f := newFixture(t)
	slow, quick := f.open(beginning), f.open(beginning)
	f.add(ann, 2)
	f.add(bob, 1)
	f.add(ann, 2)
	f.Expect(quick, "ann 1-2, bob 1-1, ann 3-4")
	f.add(bob, 1)
	f.trim(3)

	f.Expect(slow, "ann 1-4 retention, bob 1-1 retention, bob 2-2")
	f.Expect(slow, "")
	f.Expect(quick, "bob 2-2")
	f.Expect(f.open(beginning), "ann 1-4 retention, bob 1-1 retention, bob 2-2")
	f.Expect(f.open(messages.Start{}), "")
}

func TestAPositionBehindTheFloorNamesItsGapOnlyWithOnePublisher(t *testing.T) {
	f := newFixture(t)
	f.add(ann, 2)
	saved := messages.Start{After: f.Expect(f.open(beginning), "ann 1-2")[0].At}
	f.add(ann, 3)
	f.add(bob, 1)
	f.trim(2)
	f.Expect(f.open(saved), "ann 3-5 retention, bob 1-1")
	f.trim(1)
	f.Expect(f.open(saved), "4 unnamed retention")
}

func TestAPositionFromAnotherLogIsRefused(t *testing.T) {
	f := newFixture(t)
	f.add(ann, 2)
	saved := engine.CursorOptions{Start: messages.Start{After: f.Expect(f.open(beginning), "ann 1-2")[0].At}}

	// The logs of two fixtures have one ID, as a log and its backup do.
	restored, diverged := newFixture(t), newFixture(t)
	diverged.add(bob, 2)
	otherTopic := &readers.Set{Env: f.Env, Topic: f.Topic("other", func() {})}
	f.Add(otherTopic.Topic, ann, 2)
	for name, set := range map[string]*readers.Set{"restored": &restored.set, "restored and added to": &diverged.set, "another topic": otherTopic} {
		_, err := set.Open(saved, f.Check)
		if !errors.Is(err, engine.ErrForeignPosition) {
			t.Errorf("%s: got %v, want ErrForeignPosition", name, err)
		}
	}
}

func TestADurableReaderGoesOnAfterWhatItAcknowledged(t *testing.T) {
	f := newFixture(t)
	c := f.openDurable()
	f.add(ann, 2)
	f.add(bob, 3)
	items := f.Expect(c, "ann 1-2, bob 1-3")
	c.Ack(items[1].Cut(0, 1))
	c.Ack(items[0]) // a late one does not move it back
	c.Close()
	f.Expect(f.openDurable(), "bob 2-3")

	f.restart()
	f.Expect(f.openDurable(), "bob 2-3")
}

func TestADurableReaderIsToldOfAGapUntilItAcknowledgesALaterEvent(t *testing.T) {
	f := newFixture(t)
	f.openDurable().Close()
	f.add(ann, 2)
	f.add(ann, 1)
	f.trim(1)
	if d := f.set.Durables(f.set.Topic.ID)[0]; d.Lag != 3 || d.Lost != 2 {
		t.Fatalf("lag %d and lost %d, want 3 and 2", d.Lag, d.Lost)
	}
	f.Expect(f.openDurable(), "ann 1-2 retention, ann 3-3")

	f.restart()
	c := f.openDurable()
	c.Ack(f.Expect(c, "ann 1-2 retention, ann 3-3")[1])
	f.Settle()
	f.restart()
	f.Expect(f.openDurable(), "")
}

func TestEventsAcknowledgedAfterRetentionTookThemAreNotLost(t *testing.T) {
	f := newFixture(t)
	c := f.openDurable()
	f.add(ann, 2)
	item := f.Expect(c, "ann 1-2")[0]
	f.add(ann, 2)
	f.trim(2)
	c.Ack(item)
	c.Close()
	f.Expect(f.openDurable(), "ann 3-4 retention")
}

func TestADurableReaderHasOneCursorAndCanBeRemoved(t *testing.T) {
	f := newFixture(t)
	c := f.openDurable()
	_, err := f.set.Open(engine.CursorOptions{Durable: "worker"}, f.Check)
	if !errors.Is(err, engine.ErrDurableInUse) {
		t.Fatalf("a second cursor got %v, want ErrDurableInUse", err)
	}
	c.Close()
	f.set.RemoveDurables(f.set.Topic.ID, "worker")
	f.Settle()
	f.restart()
	if left := f.set.Durables(f.set.Topic.ID); len(left) > 0 {
		t.Fatalf("%v came back after a restart", left)
	}
}
