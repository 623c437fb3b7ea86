package repair_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/parttest"
	"github.com/hearsay/hearsay/internal/protocol/repair"
	"github.com/hearsay/hearsay/messages"
)

const (
	ann, bob, cat = parttest.Ann, parttest.Bob, parttest.Cat
	// check is how often claims are looked at.
	check = 100 * time.Millisecond
)

type parent struct {
	repair.Watch
	paused  bool
	retries int
}

func (p *parent) WaitsForUs() bool { return p.paused }
func (p *parent) Retry()           { p.retries++ }

// fixture is a topic with one parent on the tree, and a spare one that is only watched.
type fixture struct {
	*parttest.Rig
	repairs     repair.Repairs
	tree, spare *parent
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Rig: parttest.New(t, env.Config{})}
	f.repairs.Topic = f.Topic(parttest.TopicName, f.repairs.Update)
	f.tree, f.spare = f.addParent(ann, wire.Feed), f.addParent(bob, wire.Watch)
	return f
}

func (f *fixture) addParent(peer parttest.Peer, mode wire.SubscribeMode) *parent {
	p := &parent{}
	p.Watch = repair.Watch{Parent: p, Link: f.Connect(peer), Mode: mode}
	f.repairs.Watches = append(f.repairs.Watches, &p.Watch)
	return p
}

func (f *fixture) claim(p *parent, publisher parttest.Peer, seq uint64) {
	f.repairs.NoteHeads(&p.Watch, []messages.Ref{{Publisher: publisher.Publisher(), Seq: seq, Time: f.Env.Now}})
}

// send has p send publisher's next event.
func (f *fixture) send(p *parent, publisher parttest.Peer) {
	f.repairs.NoteRun(&p.Watch, publisher.Publisher())
	f.Add(f.repairs.Topic, publisher, 1)
}

func (f *fixture) hasTakenOver(p *parent) bool { return p.RepairUntil > f.Env.Now }

// expectTakeover checks how long it is until the spare takes over, while the tree keeps sending the events of some publishers.
func (f *fixture) expectTakeover(want time.Duration, sending ...parttest.Peer) {
	f.T.Helper()
	var waited time.Duration
	for ; !f.hasTakenOver(f.spare) && waited <= want; waited += check {
		for _, publisher := range sending {
			f.send(f.tree, publisher)
		}
		f.Pass(check)
	}
	if waited != want {
		f.T.Fatalf("taken over after %v: %t; want that after %v", waited, f.hasTakenOver(f.spare), want)
	}
}

func TestANeighbourAheadOfTheTreeTakesOverAfterTheWait(t *testing.T) {
	for name, c := range map[string]struct {
		sending []parttest.Peer
		wait    time.Duration
	}{
		"the tree sends nothing":              {nil, 500 * time.Millisecond},
		"it sends only other publishers":      {[]parttest.Peer{ann}, 2 * time.Second},
		"it sends the publisher's too slowly": {[]parttest.Peer{cat}, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.claim(f.spare, cat, 1000)
			f.expectTakeover(c.wait, c.sending...)
			if got := f.repairs.Topic.Counters.Repairs; got != 1 {
				t.Errorf("counted %d repairs, want 1", got)
			}
		})
	}
}

func TestASecondWitnessHalvesTheWait(t *testing.T) {
	f := newFixture(t)
	f.claim(f.spare, cat, 1)
	unseen := f.repairs.Unseen()
	if len(unseen) != 1 || unseen[0].Publisher != cat.Publisher() {
		t.Fatalf("unseen are %v, want cat's event", unseen)
	}
	f.repairs.NoteSeen(unseen)
	f.expectTakeover(time.Second, ann)
}

func TestNoNeedlessTakeover(t *testing.T) {
	for name, meanwhile := range map[string]func(*fixture){
		"the tree catches up":     func(f *fixture) { f.send(f.tree, cat) },
		"the neighbour is paused": func(f *fixture) { f.spare.paused = true },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.claim(f.spare, cat, 1)
			f.Pass(4 * check)
			meanwhile(f)
			f.Pass(time.Minute)
			if got := f.repairs.Topic.Counters.Repairs; got != 0 {
				t.Errorf("counted %d repairs", got)
			}
		})
	}
}

func TestTheTreeTakesBackAPublisherAndThenGetsLonger(t *testing.T) {
	f := newFixture(t)
	f.claim(f.spare, cat, 1)
	f.expectTakeover(500 * time.Millisecond)
	f.spare.Mode = wire.Repair
	f.send(f.spare, cat)
	f.send(f.tree, ann)
	if !f.hasTakenOver(f.spare) {
		t.Fatal("handed back before the tree had sent any of the overdue publisher's events")
	}
	f.send(f.tree, cat)
	if f.hasTakenOver(f.spare) {
		t.Fatal("not handed back, though the tree sends that publisher's events again")
	}

	f.spare.Mode = wire.Watch
	f.Pass(time.Second)
	f.claim(f.spare, cat, 3)
	f.expectTakeover(time.Second)
}

func TestTheLeaseDoublesWhileTheTreeStaysAtFault(t *testing.T) {
	f := newFixture(t)
	var leases []time.Duration
	for seq := range uint64(7) {
		f.claim(f.spare, cat, seq+1)
		f.expectTakeover(500 * time.Millisecond)
		f.send(f.spare, cat)
		leases = append(leases, time.Duration(f.spare.RepairUntil-f.Env.Now)/time.Second)
		f.Pass(time.Duration(f.spare.RepairUntil - f.Env.Now))
	}
	if want := []time.Duration{10, 20, 40, 80, 160, 320, 320}; !slices.Equal(leases, want) {
		t.Errorf("leases of %d seconds, want %d", leases, want)
	}
}

func TestOfTwoNeighboursTheOneAskedLongestAgoTakesOver(t *testing.T) {
	f := newFixture(t)
	other := f.addParent(cat, wire.Watch)
	f.spare.FedAt = f.Env.Now
	f.claim(f.spare, cat, 1)
	f.claim(other, cat, 1)
	f.Pass(5 * check)
	if !f.hasTakenOver(other) || f.hasTakenOver(f.spare) {
		t.Errorf("taken over by the one never asked: %t; by the one just asked: %t", f.hasTakenOver(other), f.hasTakenOver(f.spare))
	}
}

func TestAParentOnTheTreeIsAskedAgainOnlyOnceItHasStopped(t *testing.T) {
	f := newFixture(t)
	f.claim(f.tree, cat, 2)
	f.send(f.tree, cat)
	f.Pass(2*time.Second - check)
	early := f.tree.retries
	f.Pass(check)
	if early != 0 || f.tree.retries != 1 {
		t.Errorf("asked %d times before 2 s and %d by then, want 0 and 1", early, f.tree.retries)
	}
}

func TestAnotherEventUnderTheSameSeqIsAskedForAtOnce(t *testing.T) {
	f := newFixture(t)
	f.send(f.tree, cat)
	head := f.repairs.Topic.Log.Chain(cat.Publisher()).Top.Ref()
	f.repairs.NoteHeads(&f.spare.Watch, []messages.Ref{head})
	if f.hasTakenOver(f.spare) {
		t.Fatal("took over for the head that the log has")
	}
	head.ID[0]++
	f.repairs.NoteHeads(&f.spare.Watch, []messages.Ref{head})
	f.expectTakeover(0)
}
