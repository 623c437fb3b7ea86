package recovery_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/causal"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/heard"
	"github.com/hearsay/hearsay/internal/protocol/parttest"
	"github.com/hearsay/hearsay/internal/protocol/readers"
	"github.com/hearsay/hearsay/internal/protocol/recovery"
	"github.com/hearsay/hearsay/internal/protocol/retention"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// In these tests ann publishes, and bob and cat carry the topic.
const ann, bob, cat = parttest.Ann, parttest.Bob, parttest.Cat

// parent waits at its cuts. Later says that it holds events beyond them.
type parent struct {
	cuts  []*topiclog.Goal
	later bool
}

func (*parent) Includes(identity.Node) bool                     { return false }
func (p *parent) Cuts() []*topiclog.Goal                        { return p.cuts }
func (p *parent) DropCut(*topiclog.Goal)                        { p.cuts = nil }
func (p *parent) HoldBeyond(map[identity.Engine]wire.Mark) bool { return p.later }
func (*parent) HoldUpChild(int64) bool                          { return false }

// answer is how a carrier replies to a fetch. Nil is silence.
type answer func(*wire.Fetch) *wire.Page

func hasNothing(*wire.Fetch) *wire.Page { return &wire.Page{} }
func isSilent(*wire.Fetch) *wire.Page   { return nil }

// holds sends one of a publisher's runs for each fetch.
func holds(publisher parttest.Peer, runs ...*messages.Run) answer {
	return func(fetch *wire.Fetch) *wire.Page {
		if fetch.Probe {
			return &wire.Page{Cut: cutAfter(runs[len(runs)-1], wire.Optional)}
		}
		next := slices.IndexFunc(runs, func(run *messages.Run) bool { return run.Last() > fetch.Ranges[0].After })
		return &wire.Page{Entries: []*wire.Entry{{Run: runs[next], Advert: publisher.Grant(parttest.TopicName)}}}
	}
}

func hasTrimmed(run *messages.Run) answer {
	return func(*wire.Fetch) *wire.Page { return &wire.Page{Cut: cutAfter(run, wire.Retention)} }
}

func cutAfter(run *messages.Run, cause wire.Cause) *wire.Cut {
	return &wire.Cut{Topic: run.Topic, Cause: cause, Marks: []wire.Mark{{Seq: run.Last(), Time: run.Time, Head: run.Head()}}}
}

type fixture struct {
	*parttest.Rig
	*recovery.Recovery
	topic      *topiclog.Topic
	readers    readers.Set
	parent     parent
	answers    map[identity.Node]answer
	publishing bool
	// lost is ann's events 1-3, and reader waits for them.
	lost   *messages.Run
	reader *readers.Cursor
}

// newFixture has a neighbour, bob, that carries the topic and has none of its events.
func newFixture(t *testing.T, gapAfter time.Duration) *fixture {
	f := &fixture{Rig: parttest.New(t, env.Config{GapAfter: gapAfter}), answers: map[identity.Node]answer{}}
	f.topic = f.Topic(parttest.TopicName, func() { f.Update(f.publishing) })
	gate := &causal.Gate{Topic: f.topic, Retention: &retention.Retention{Topic: f.topic}, Forks: &causal.Forks{Topic: f.topic}}
	f.Recovery = recovery.New(gate, &heard.Heads{Topic: f.topic}, &f.readers, &f.parent)
	f.readers = readers.Set{Env: f.topic.Env, Topic: f.topic, Searches: f.Recovery}
	f.OnSend = f.reply
	f.lost, f.reader = f.Sign(f.topic, ann, 3), f.open(messages.Start{Beginning: true})
	f.connect(bob, hasNothing)
	f.Pass(10 * time.Second)
	return f
}

func (f *fixture) reply(_ identity.Node, frame wire.Frame) {
	routed, ok := frame.(*wire.Routed)
	if !ok {
		return
	}
	fetch := routed.Body.(*wire.Fetch)
	if page := f.answers[routed.Path[len(routed.Path)-1]](fetch); page != nil {
		page.Topic, page.ID = fetch.Topic, fetch.ID
		f.Check(f.Await(func() error { return f.OnPage(routed.Path, page) }))
	}
}

func (f *fixture) connect(p parttest.Peer, a answer) {
	f.answers[p.Node()] = a
	f.Connect(p)
}

func (f *fixture) open(start messages.Start) *readers.Cursor {
	return f.Open(&f.readers, engine.CursorOptions{Start: start})
}

// cut has the parent say that it will not send the events up to the end of run.
func (f *fixture) cut(run *messages.Run, cause wire.Cause, later bool) {
	cut := cutAfter(run, cause)
	cut.Age = f.Env.Now - run.Time
	f.parent = parent{cuts: []*topiclog.Goal{topiclog.GoalOf(f.topic, cut)}, later: later}
	f.topic.Touch()
	f.Settle()
}

// expectAfter checks that c gets nothing until a second before d, and want by a second after.
func (f *fixture) expectAfter(d time.Duration, c *readers.Cursor, want string) {
	f.T.Helper()
	if d > 0 {
		f.Pass(d - time.Second)
		f.Expect(c, "")
		f.Pass(time.Second)
	}
	f.Pass(time.Second)
	f.Expect(c, want)
}

func TestEventsComeFromADistantHolder(t *testing.T) {
	f := newFixture(t, 0)
	f.answers[cat.Node()] = holds(ann, f.lost)
	f.Map.Adverts.Learn(bob.Node(), bob.Advert(uint64(f.Env.Now), parttest.Self, cat))
	f.Map.Adverts.Learn(bob.Node(), cat.Advert(1, bob))
	f.cut(f.lost, wire.Retention, true)
	f.expectAfter(0, f.reader, "ann 1-3")
	if len(f.parent.cuts) > 0 || f.Fetching() {
		t.Errorf("afterwards the parent waits at %d cuts, and fetching is %t", len(f.parent.cuts), f.Fetching())
	}
}

func TestNothingIsGivenUpWhileASlowHolderSends(t *testing.T) {
	f := newFixture(t, time.Second)
	runs := []*messages.Run{f.lost, f.Sign(f.topic, ann, 1), f.Sign(f.topic, ann, 1)}
	var asked *wire.Fetch
	f.connect(cat, func(fetch *wire.Fetch) *wire.Page {
		asked = fetch
		return nil
	})
	f.cut(runs[2], wire.Unavailable, true)
	for range runs {
		f.Pass(28 * time.Second)
		page := holds(ann, runs...)(asked)
		page.ID = asked.ID
		f.Check(f.OnPage(parttest.Nodes(parttest.Self, cat), page))
	}
	f.expectAfter(0, f.reader, "ann 1-3, ann 4-4, ann 5-5")
}

func TestASilentHolderIsOutOfReachAfter30Seconds(t *testing.T) {
	f := newFixture(t, time.Second)
	f.connect(cat, isSilent)
	f.cut(f.lost, wire.Unavailable, true)
	f.expectAfter(30*time.Second, f.reader, "ann 1-3 unavailable")
}

func TestHowLongEventsWithNoHolderAreAwaited(t *testing.T) {
	const gap = "ann 1-3 unavailable"
	for name, c := range map[string]struct {
		gapAfter time.Duration
		later    bool
		wait     time.Duration
		want     string
	}{
		"by default for ever, if nothing waits behind them": {0, false, 20 * time.Minute, ""},
		"by default a minute, if later events wait":         {0, true, time.Minute, gap},
		"as set, if nothing waits":                          {10 * time.Second, false, 10 * time.Second, gap},
		"as set, if later events wait":                      {5 * time.Minute, true, 5 * time.Minute, gap},
		"for ever, if that is set":                          {env.Forever, true, 20 * time.Minute, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.gapAfter)
			f.cut(f.lost, wire.Unavailable, c.later)
			f.expectAfter(c.wait, f.reader, c.want)
		})
	}
}

func TestTheDefaultWaitStartsWhenLaterEventsDoAndIsShown(t *testing.T) {
	f := newFixture(t, 0)
	since := time.Unix(0, f.Env.Now)
	f.cut(f.lost, wire.Unavailable, false)
	f.Pass(5 * time.Minute)
	list := f.reader.Awaited()
	if len(list) != 1 || list[0].Publisher != ann.Publisher() || list[0].Count() != 3 || !list[0].Since.Equal(since) || !list[0].Until.IsZero() {
		t.Fatalf("awaited are %+v, want ann's 3 since %v and with no end", list, since)
	}
	f.cut(f.lost, wire.Unavailable, true)
	f.expectAfter(time.Minute, f.reader, "ann 1-3 unavailable")
}

func TestAParentThatRepeatsItsCutDoesNotRestartTheWait(t *testing.T) {
	f := newFixture(t, 0)
	f.cut(f.lost, wire.Unavailable, true)
	f.Pass(40 * time.Second)
	f.cut(f.lost, wire.Unavailable, true)
	f.expectAfter(20*time.Second, f.reader, "ann 1-3 unavailable")
}

func TestTheWaitHoldsUpOnlyReadersThatNeedTheEvents(t *testing.T) {
	f := newFixture(t, 0)
	recent := f.open(messages.Start{})
	f.cut(f.lost, wire.Unavailable, true)
	f.Pass(time.Second)
	if len(f.parent.cuts) > 0 {
		t.Fatal("the parent still waits, so a reader from now gets nothing")
	}
	f.Add(f.topic, ann, 1)
	f.Expect(recent, "ann 4-4")
	f.expectAfter(59*time.Second, f.reader, "ann 1-3 unavailable, ann 4-4")
}

func TestAGapIsFinalOnlyForTheReadersThatWereTold(t *testing.T) {
	f := newFixture(t, 0)
	f.cut(f.lost, wire.Unavailable, true)
	f.expectAfter(time.Minute, f.reader, "ann 1-3 unavailable")
	f.Add(f.topic, ann, 1)
	f.Expect(f.reader, "ann 4-4")

	second := f.open(messages.Start{Beginning: true})
	f.Expect(second, "")
	f.expectAfter(0, second, "ann 1-3 unavailable, ann 4-4")

	f.connect(cat, holds(ann, f.lost))
	third := f.open(messages.Start{Beginning: true})
	f.Expect(third, "")
	f.expectAfter(0, third, "ann 1-3, ann 4-4")
	f.Expect(f.reader, "")
	f.Expect(second, "")
}

func TestTrimmedEventsAreAwaitedOnlyIfTheirPublisherMayReturn(t *testing.T) {
	for name, c := range map[string]struct{ gapAfter, goneFor, wait time.Duration }{
		"it has just left":                   {0, 5 * time.Minute, time.Minute},
		"it left long ago":                   {0, 20 * time.Minute, 0},
		"it left long ago and a wait is set": {2 * time.Minute, 20 * time.Minute, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.gapAfter)
			f.answers[bob.Node()] = hasTrimmed(f.lost)
			f.connect(ann, isSilent)
			f.Pass(time.Minute)
			f.Disconnect(ann)
			f.Pass(c.goneFor)
			f.cut(f.lost, wire.Retention, true)
			f.expectAfter(c.wait, f.reader, "ann 1-3 retention")
		})
	}
}

func TestOnlyWhatEveryHolderHasTrimmedIsGivenUp(t *testing.T) {
	f := newFixture(t, 0)
	kept := f.Sign(f.topic, ann, 2)
	f.answers[bob.Node()] = hasTrimmed(kept)
	f.connect(cat, func(fetch *wire.Fetch) *wire.Page {
		if fetch.Ranges[0].After < f.lost.Last() {
			return hasTrimmed(f.lost)(fetch)
		}
		return holds(ann, kept)(fetch)
	})
	f.cut(kept, wire.Retention, true)
	f.expectAfter(0, f.reader, "ann 1-3 retention, ann 4-5")
}

func TestARestoredNodeTakesBackItsOwnEventsBeforeItPublishes(t *testing.T) {
	f := newFixture(t, 0)
	holder, sending := holds(parttest.Self, f.Sign(f.topic, parttest.Self, 2)), false
	f.connect(cat, func(fetch *wire.Fetch) *wire.Page {
		if !fetch.Probe && !sending {
			return nil
		}
		return holder(fetch)
	})
	f.publishing = true
	f.topic.Touch()
	f.Pass(5 * time.Second)
	if f.Restore.Cleared() {
		t.Fatal("cleared to publish, which would use seq 1 again")
	}
	sending = true
	f.Pass(5 * time.Second)
	f.Expect(f.reader, "self 1-2")
	if !f.Restore.Cleared() {
		t.Fatal("not cleared, though the log has all of the node's events")
	}
}
