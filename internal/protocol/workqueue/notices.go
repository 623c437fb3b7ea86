package workqueue

import (
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// maxUnacked is how many notices wait for an acknowledgement. Past that, the oldest counts as seen.
const maxUnacked = 1024

// notices is the gaps and forks that a node's workers must be told of.
//
// Another member may still have the jobs in a gap. So the node seeks them, and until they are done, or every member
// with a worker lacks them too, it holds back the gap and the keyed jobs that may come after them.
type notices struct {
	queue *queue
	// waiting have yet to be given to a worker. Unacked have been, but no job that was taken later is done.
	waiting []engine.Item
	unacked []givenNotice
	// given is the jobs in the gaps that workers have had and that are not in progress.ackedGaps.
	given boundedSet
	// missing is the unfinished jobs in waiting, and seeks those that another member may have. Stale says that both must be worked out again.
	missing, seeks work.Set
	stale          bool
	// sought and lost are from the arbiter's last ruling. Others have sought jobs without a break since soughtAt.
	sought, lost work.Set
	soughtAt     int64
}

// givenNotice is one that was given in that turn. Jobs is empty unless it is a gap that is final.
type givenNotice struct {
	turn      uint64
	publisher identity.Engine
	jobs      seqs.Set
}

func (n *notices) isEmpty() bool { return len(n.waiting)+len(n.unacked) == 0 }

func (n *notices) add(item engine.Item) {
	n.stale = true
	if gap := item.Gap; gap != nil && gap.First > 0 && len(n.waiting) > 0 {
		if last := n.waiting[len(n.waiting)-1].Gap; last != nil && last.Publisher == gap.Publisher && last.Reason == gap.Reason && last.Last+1 == gap.First {
			last.Last, last.Count = gap.Last, last.Count+gap.Count
			return
		}
	}
	n.waiting = append(n.waiting, item)
}

func namesJobs(item engine.Item) bool { return item.Gap != nil && item.Gap.First > 0 }

// othersMayHave is false of a gap that is the same on every node.
func othersMayHave(gap *messages.Gap) bool {
	return gap.Reason != messages.GapRevoked && gap.Reason != messages.GapUnreadable
}

func (n *notices) untold(gap *messages.Gap) seqs.Set {
	return n.queue.progress.unfinished(gap.Publisher, seqs.Range{First: gap.First, Last: gap.Last}).Without(n.given.Set[gap.Publisher])
}

// refresh drops the gaps that have nothing left to tell, and works out missing and seeks.
func (n *notices) refresh() {
	if !n.stale {
		return
	}
	missing, seeks := map[identity.Engine][]seqs.Range{}, map[identity.Engine][]seqs.Range{}
	n.waiting = slices.DeleteFunc(n.waiting, func(item engine.Item) bool {
		if !namesJobs(item) {
			return false
		}
		publisher, jobs := item.Gap.Publisher, n.untold(item.Gap)
		missing[publisher] = append(missing[publisher], jobs...)
		if othersMayHave(item.Gap) {
			seeks[publisher] = append(seeks[publisher], jobs...)
		}
		return len(jobs) == 0
	})
	n.missing, n.seeks, n.stale = work.Set{}, work.Set{}, false
	for publisher, jobs := range missing {
		n.missing.Add(publisher, jobs...)
		n.seeks.Add(publisher, seeks[publisher]...)
	}
}

// seeking returns as much of seeks as a report holds.
func (n *notices) seeking() work.Set {
	n.refresh()
	return n.seeks.First(work.MaxNews)
}

func (n *notices) onRuling(r *work.Ruling) {
	if len(n.sought) == 0 {
		n.soughtAt = n.queue.topic.Env.Now
	}
	if !n.sought.Equal(r.Sought) {
		n.queue.topic.Touch()
	}
	n.sought, n.lost = r.Sought, r.Lost
}

// holdsUp reports whether a job must wait, since one that the node seeks may have its key and come before it.
func (n *notices) holdsUp(j *pending) bool {
	if j.Key == 0 {
		return false
	}
	for publisher, jobs := range n.seeks {
		if publisher == j.Publisher {
			if jobs[0].First < j.Seq {
				return true
			}
			continue
		}
		// Two members can each have a job that the other seeks. The earlier one goes first, or both would wait for ever.
		chain := n.queue.topic.Log.Chain(publisher)
		if chain == nil || !n.sought.Has(j.Ref) || jobs[0].First <= chain.Floor.Seq && chain.Floor.Time < j.origin.time {
			return true
		}
	}
	return false
}

// lacks returns those of the jobs that others seek which this node cannot do.
func (n *notices) lacks(held map[work.Ref]hold) work.Set {
	if len(n.sought) == 0 {
		return nil
	}
	n.refresh()
	t, lacks := n.queue.topic, work.Set{}
	logs := []*journal.Log{t.Log}
	for _, f := range t.Fills.All {
		logs = append(logs, f.Log)
	}
	for publisher, sought := range n.sought {
		var has seqs.Set
		for _, log := range logs {
			if chain := log.Chain(publisher); chain != nil {
				has = has.With(chain.Stored().Within(seqs.Range{First: chain.Floor.Seq + 1, Last: chain.Top.Seq})...)
			}
		}
		// Those that are yet to come count too, for as long as the log moves towards them.
		coming, movedAt := seqs.Range{First: 1, Last: sought[len(sought)-1].Last}, n.soughtAt
		if chain := t.Log.Chain(publisher); chain != nil {
			coming.First, movedAt = max(chain.Synced.Seq, chain.Floor.Seq)+1, max(movedAt, chain.TopAt)
		}
		if coming.Len() > 0 && !t.Due(movedAt+patience) {
			has = has.With(coming)
		}
		has = has.Without(n.missing[publisher]).Without(n.given.Set[publisher]).Without(n.queue.progress.ackedGaps.Set[publisher])
		// Of one that is done, the seeker is about to hear.
		lacks.Add(publisher, sought.Without(has).Without(n.queue.progress.done.Set[publisher])...)
	}
	forEachOf(maps.Clone(lacks), held, func(job work.Ref) { lacks.Remove(job.Publisher, seqs.Set{job.Range()}) })
	return lacks.First(work.MaxNews)
}

// due returns the index of the first notice that a worker may be given and, for a gap, which of its jobs. With none, that is -1.
func (n *notices) due() (int, seqs.Range) {
	if len(n.waiting) == 0 || !n.queue.crew.inSync() {
		return -1, seqs.Range{}
	}
	n.refresh()
	for i, item := range n.waiting {
		if !namesJobs(item) {
			return i, seqs.Range{}
		}
		publisher := item.Gap.Publisher
		if othersMayHave(item.Gap) && n.lost[publisher] == nil {
			continue
		}
		jobs := n.untold(item.Gap).Without(n.queue.progress.claims.done.Set[publisher])
		if othersMayHave(item.Gap) {
			jobs = jobs.Without(jobs.Without(n.lost[publisher]))
		}
		if len(jobs) > 0 {
			return i, jobs[0]
		}
	}
	return -1, seqs.Range{}
}

// give returns the notice that is due, or nil.
func (n *notices) give(turn uint64) *work.Job {
	i, jobs := n.due()
	if i < 0 {
		return nil
	}
	item, given := n.waiting[i], givenNotice{turn: turn}
	if namesJobs(item) {
		item.Gap = new(gapOf(item.Gap.Publisher, jobs, item.Gap.Reason))
		if !mayBeFilled(n.queue.topic, *item.Gap) {
			given.publisher, given.jobs = item.Gap.Publisher, seqs.Set{jobs}
		}
		if fits := n.given.add(item.Gap.Publisher, seqs.Set{jobs}, maxRanges); !fits { // some may be told twice
			n.given = newBoundedSet(work.Set{item.Gap.Publisher: {jobs}})
		}
	} else {
		n.waiting = slices.Delete(n.waiting, i, i+1)
	}
	n.unacked, n.stale = append(n.unacked, given), true
	if len(n.unacked) > maxUnacked {
		n.ack(n.unacked[1].turn)
	}
	return &work.Job{Item: item}
}

// ack counts the notices before a turn as seen.
func (n *notices) ack(turn uint64) {
	for len(n.unacked) > 0 && n.unacked[0].turn < turn {
		seen := n.unacked[0]
		n.unacked = n.unacked[1:]
		if len(seen.jobs) > 0 && n.queue.progress.ackGap(seen.publisher, seen.jobs) {
			n.given.remove(seen.publisher, seen.jobs)
		}
		n.queue.topic.Touch()
	}
}
