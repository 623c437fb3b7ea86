package workqueue

import (
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/parttest"
	"github.com/hearsay/hearsay/messages"
)

func TestAFullSetTakesWhatMakesItNoLarger(t *testing.T) {
	publisher := identity.Engine{1}
	s := newBoundedSet(work.Set{publisher: {{First: 1, Last: 1}, {First: 3, Last: 3}, {First: 5, Last: 5}}})
	if all := s.add(publisher, seqs.Set{{First: 2, Last: 2}, {First: 9, Last: 9}}, 3); all || s.ranges != 2 || s.Len() != 4 {
		t.Fatalf("it is %v, and took all: %v", s, all)
	}
	if all := s.add(publisher, seqs.Set{{First: 9, Last: 9}}, 3); !all || s.ranges != 3 {
		t.Fatalf("it is %v, and took all: %v", s, all)
	}
}

func TestADelayedJobIsNotAmongTheReadyAndThenGoesFirst(t *testing.T) {
	b, jobs := newBacklog(), []pending{{}, {notBefore: 20}, {notBefore: 10}}
	for i := range jobs {
		jobs[i].Seq = uint64(i + 1)
		b.add(&jobs[i])
	}
	if next := b.endDelays(5); next != 10 || b.readyCount != 1 {
		t.Fatalf("%d are ready, and the next at %d", b.readyCount, next)
	}
	b.endDelays(20)
	if b.ready.first != &jobs[2] || b.ready.last != &jobs[0] || b.readyCount != 3 {
		t.Errorf("%d are ready, from job %d to job %d", b.readyCount, b.ready.first.Seq, b.ready.last.Seq)
	}
}

func TestAFullSetOfDoneJobsRecoversOnceRetentionPassesItsHoles(t *testing.T) {
	rig, publisher := parttest.New(t, env.Config{}), identity.Engine{1}
	topic := rig.Topic(parttest.TopicName, func() {})
	p, asked := newProgress(topic, work.QueueOptions{Name: "q"}), false
	p.onDone, p.onMissedNews = func(work.Set, *peer) {}, func() { asked = true }
	var holes seqs.Set
	for seq := uint64(1); len(holes) <= maxRanges; seq += 2 {
		holes = append(holes, seqs.Range{First: seq, Last: seq})
	}
	p.addDone(work.Set{publisher: holes}, &peer{})
	if p.done.ranges != maxRanges {
		t.Fatalf("it has %d ranges", p.done.ranges)
	}
	last := work.Ref{Publisher: publisher, Seq: 3 * maxRanges}
	topic.Log.Skip(wire.Mark{Seq: last.Seq - 1, Head: messages.Head{Ref: messages.Ref{Publisher: publisher}}}, 0)
	p.addDone(work.Set{publisher: {last.Range()}}, &peer{})
	p.update()
	if p.done.ranges > 3 || !p.done.Has(last) || !asked {
		t.Errorf("it has %d ranges, and asked for what it missed: %v", p.done.ranges, asked)
	}
}
