package workqueue

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
)

const (
	// claimFor is how long the log has to reach the jobs that a claim names.
	claimFor = 30 * env.Second
	// The claims of more than fewClaims publishers are checked only every checkClaimsEvery.
	fewClaims        = 64
	checkClaimsEvery = 100 * env.Millisecond
)

// claims is what other members say of jobs beyond the end of this node's log. The log may only be behind, so the node
// neither takes nor grants a job that is claimed to be done. But the jobs may not exist, so nothing of a claim is stored
// until the log confirms it, and it goes only from an arbiter to its members, or they could keep it alive between them.
type claims struct {
	progress *progress
	// done counts as done once it is confirmed. The tries of the jobs in tried are in progress.tries already.
	done        boundedSet
	tried       work.Set
	byPublisher map[identity.Engine]*claim
	checkedAt   int64
}

// claim is confirmed up to last, the highest seq that it named at heardAt, if the log gets there in time.
// What was added since, up to newest at newestAt, has its turn after that.
type claim struct {
	last, newest      uint64
	heardAt, newestAt int64
	from              *peer
}

func newClaims(p *progress) claims {
	return claims{progress: p, done: newBoundedSet(work.Set{}), tried: work.Set{}, byPublisher: map[identity.Engine]*claim{}}
}

// extend has a publisher's claim reach seq, and reports whether there is room for that.
func (c *claims) extend(publisher identity.Engine, seq uint64, from *peer) bool {
	now, x := c.progress.topic.Env.Now, c.byPublisher[publisher]
	if x == nil {
		if len(c.byPublisher) >= maxPublishers {
			return false
		}
		x = &claim{last: seq, heardAt: now}
		c.byPublisher[publisher] = x
	}
	x.newest, x.newestAt, x.from = max(x.newest, seq), now, from
	return true
}

func (c *claims) addDone(publisher identity.Engine, jobs seqs.Set, from *peer) {
	if len(jobs) > 0 && (!c.extend(publisher, jobs[len(jobs)-1].Last, from) || !c.done.add(publisher, jobs, maxRanges)) {
		c.noteFull()
	}
}

func (c *claims) addTried(job work.Ref, from *peer) bool {
	fits := c.extend(job.Publisher, job.Seq, from)
	if fits {
		c.tried.Add(job.Publisher, job.Range())
	} else {
		c.noteFull()
	}
	return fits
}

func (c *claims) noteFull() {
	p := c.progress
	p.missedNews = true
	p.topic.Env.Limits.Note(limits.Acks, fmt.Sprintf("the queue %q has been told of too many jobs that this node has yet to receive, so it may do again what others have", p.name))
}

func (c *claims) update() {
	t := c.progress.topic
	if len(c.byPublisher) == 0 || len(c.byPublisher) > fewClaims && !t.Due(c.checkedAt+checkClaimsEvery) {
		return
	}
	c.checkedAt = t.Env.Now
	crowded := len(c.byPublisher) >= maxPublishers || c.done.ranges >= maxRanges
	for _, publisher := range slices.SortedFunc(maps.Keys(c.byPublisher), compareEngines) {
		x, chain := c.byPublisher[publisher], t.Log.Chain(publisher)
		late := t.Env.Now >= x.heardAt+claimFor
		switch {
		case chain == nil || !c.namesUpTo(publisher, chain.Top.Seq):
			if crowded && late {
				c.drop(publisher)
			}
		case chain.Top.Seq >= x.last && !late:
			c.confirm(publisher, x.last)
		case chain.Born < x.heardAt: // these events are older than the claim
			c.confirm(publisher, chain.Top.Seq)
		case t.Due(x.heardAt + claimFor):
			t.Env.Log.Warn("a member of a queue told of jobs that did not reach this node in time, so the members are asked again what is done", "topic", t.ID, "queue", c.progress.name, "member", x.from.node)
			c.drop(publisher)
			c.progress.onMissedNews()
		}
	}
}

func (c *claims) namesUpTo(publisher identity.Engine, seq uint64) bool {
	done, tried := c.done.Set[publisher], c.tried[publisher]
	return len(done) > 0 && done[0].First <= seq || len(tried) > 0 && tried[0].First <= seq || len(done)+len(tried) == 0
}

func (c *claims) confirm(publisher identity.Engine, last uint64) {
	p, x := c.progress, c.byPublisher[publisher]
	done, tried := c.cut(publisher, last)
	if last >= x.newest {
		delete(c.byPublisher, publisher)
	} else if last >= x.last {
		x.last, x.heardAt = x.newest, x.newestAt
	}
	if len(done) > 0 {
		p.addDone(work.Set{publisher: done}, x.from)
	}
	forEachOf(work.Set{publisher: tried}, p.tries, func(job work.Ref) {
		p.record.noteTries(job)
		p.onTries(job, x.from)
	})
	p.topic.Touch()
}

func (c *claims) drop(publisher identity.Engine) {
	p := c.progress
	_, tried := c.cut(publisher, c.byPublisher[publisher].newest)
	delete(c.byPublisher, publisher)
	forEachOf(work.Set{publisher: tried}, p.tries, func(job work.Ref) { delete(p.tries, job) })
	p.onClaimDropped(publisher)
}

// cut takes out what is claimed of a publisher's jobs up to last.
func (c *claims) cut(publisher identity.Engine, last uint64) (done, tried seqs.Set) {
	upTo := seqs.Range{First: 1, Last: last}
	done, tried = c.done.Set[publisher].Within(upTo), c.tried[publisher].Within(upTo)
	c.done.remove(publisher, seqs.Set{upTo})
	c.tried.Remove(publisher, seqs.Set{upTo})
	return done, tried
}
