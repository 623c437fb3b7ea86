package workqueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

const (
	// mergeEvery is how long a finished job may wait to count as done, so that many share the cost.
	mergeEvery = env.Millisecond
	// maxOwnRanges leaves room for this node's own jobs when other members' word has filled the set of those done.
	maxOwnRanges = maxRanges + 2*maxBacklog
	// compactEvery is the least time between two attempts to make room in a full set.
	compactEvery = env.Second
)

// progress is what a member knows of a queue's jobs.
type progress struct {
	topic          *topiclog.Topic
	name, selector string
	key            wire.QueueKey
	// All before position is among done, which members share, or ackedGaps, which this node's workers are known to have seen.
	position        messages.Position
	done, ackedGaps boundedSet
	// ifStopped is what the tries of running jobs become if the node stops without a word.
	tries, ifStopped map[work.Ref]work.Tries
	claims           claims
	record           record
	// These follow each change. From is the member whose word it was, or nil.
	onDone, onClaim func(news work.Set, from *peer)
	onTries         func(job work.Ref, from *peer)
	onClaimDropped  func(identity.Engine)
	// onMissedNews has the other members tell all that they know again. MissedNews says that this is due once there is room.
	onMissedNews func()
	missedNews   bool

	// finished have yet to be merged into done, which was last done at mergedAt.
	finished            []work.Ref
	mergedAt, compactAt int64
	removed             bool
}

func newProgress(t *topiclog.Topic, o work.QueueOptions) *progress {
	p := &progress{
		topic: t, name: o.Name, selector: o.Selector, key: o.Key,
		done: newBoundedSet(work.Set{}), ackedGaps: newBoundedSet(work.Set{}), tries: map[work.Ref]work.Tries{}, ifStopped: map[work.Ref]work.Tries{},
	}
	p.claims, p.record = newClaims(p), newRecord(p)
	return p
}

// unfinished returns those of some events that are neither done nor in an acknowledged gap.
func (p *progress) unfinished(publisher identity.Engine, events seqs.Range) seqs.Set {
	return p.done.Missing(publisher, events).Without(p.ackedGaps.Set[publisher])
}

// seemsDone reports whether a job is done, or claimed to be.
func (p *progress) seemsDone(job work.Ref) bool { return p.done.Has(job) || p.claims.done.Has(job) }

// top returns the last seq of a publisher that the log shows to exist.
func (p *progress) top(publisher identity.Engine) uint64 {
	if chain := p.topic.Log.Chain(publisher); chain != nil {
		return chain.Top.Seq
	}
	return 0
}

// lag counts the events that are unfinished, and those of them that retention has taken.
func (p *progress) lag() (lag, lost uint64) {
	p.merge()
	t := p.topic
	for _, c := range t.Log.Chains {
		lag += p.unfinished(c.Publisher, seqs.Range{First: 1, Last: t.LastValid(c.Publisher, c.Synced.Seq)}).Len()
		if t.Fills.Past == nil && !t.Has(topiclog.Shallow) {
			lost += p.unfinished(c.Publisher, seqs.Range{First: 1, Last: t.LastValid(c.Publisher, c.Floor.Seq)}).Len()
		}
	}
	return lag, lost
}

// finish makes a job done, within mergeEvery or, if it is urgent, at the next update.
func (p *progress) finish(job work.Ref, urgent bool) {
	p.finished = append(p.finished, job)
	if urgent {
		p.mergedAt = 0
	}
	if urgent || len(p.finished) == 1 {
		p.topic.Touch()
	}
}

func (p *progress) update() {
	if len(p.finished) > 0 && (p.topic.Env.Stopped || p.topic.Due(p.mergedAt+mergeEvery)) {
		p.merge()
	}
	p.claims.update()
	if p.missedNews && p.done.ranges+p.claims.done.ranges < maxRanges/2 && len(p.done.Set)+len(p.claims.byPublisher) < maxPublishers*3/4 {
		p.missedNews = false
		p.onMissedNews()
	}
}

func (p *progress) merge() {
	if len(p.finished) == 0 {
		return
	}
	slices.SortFunc(p.finished, work.Compare)
	news := work.Set{}
	for rest := p.finished; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Publisher == rest[0].Publisher && rest[n].Seq <= rest[n-1].Seq+1 {
			n++
		}
		news[rest[0].Publisher] = append(news[rest[0].Publisher], seqs.Range{First: rest[0].Seq, Last: rest[n-1].Seq})
		rest = rest[n:]
	}
	p.finished, p.mergedAt = p.finished[:0], p.topic.Env.Now
	p.addDone(news, nil)
	p.topic.Touch()
}

// hearDone takes another member's word that jobs are done.
func (p *progress) hearDone(jobs work.Set, from *peer) {
	if len(jobs) == 0 {
		return
	}
	known, claimed := work.Set{}, work.Set{}
	for _, publisher := range jobs.Publishers() {
		inLog := jobs[publisher].Within(seqs.Range{First: 1, Last: p.top(publisher)})
		known.Add(publisher, inLog...)
		claimed.Add(publisher, jobs[publisher].Without(inLog).Without(p.claims.done.Set[publisher])...)
		p.claims.addDone(publisher, claimed[publisher], from)
	}
	p.addDone(known, from)
	p.onClaim(claimed, from)
}

// addDone counts jobs as done that are known to exist.
func (p *progress) addDone(jobs work.Set, from *peer) {
	if len(jobs) == 0 {
		return
	}
	most, changed := maxRanges, false
	if from == nil {
		most = maxOwnRanges
	}
	p.compact()
	for _, publisher := range jobs.Publishers() {
		changed = changed || len(p.done.Missing(publisher, jobs[publisher]...)) > 0
		if fits := p.done.add(publisher, jobs[publisher], most); !fits {
			p.missedNews = true
			p.noteFull()
		}
	}
	forEachOf(jobs, p.tries, func(job work.Ref) { delete(p.tries, job) })
	forEachOf(jobs, p.ifStopped, func(job work.Ref) { delete(p.ifStopped, job) })
	if changed || from == nil {
		p.onDone(jobs, from)
		p.record.noteDone(jobs)
	}
}

// ackGap reports whether there was room to record it.
func (p *progress) ackGap(publisher identity.Engine, jobs seqs.Set) bool {
	p.compact()
	fits := p.ackedGaps.add(publisher, jobs, maxRanges)
	if fits {
		p.record.noteAckedGaps(work.Set{publisher: jobs})
	} else {
		p.noteFull()
	}
	return fits
}

func (p *progress) noteFull() {
	p.topic.Env.Limits.Note(limits.Acks, fmt.Sprintf("the queue %q has over %d unfinished stretches among its done jobs, so this node may repeat jobs or gaps; finish the oldest jobs", p.name, maxRanges))
}

// compact makes room if either set is full. It drops the publishers that the log has forgotten. Of the others, it keeps one
// range for all up to the first unfinished job, and forgets which jobs are done between that and the floor: the node cannot
// do those again, and at worst reports a gap that is too wide.
func (p *progress) compact() {
	now := p.topic.Env.Now
	if !p.done.isFull() && !p.ackedGaps.isFull() || now < p.compactAt {
		return
	}
	p.compactAt = now + compactEvery
	all := maps.Clone(p.done.Set)
	all.AddAll(p.ackedGaps.Set)
	before := p.done.ranges + p.ackedGaps.ranges
	for publisher, settled := range all {
		chain := p.topic.Log.Chain(publisher)
		if chain == nil {
			p.done.remove(publisher, settled)
			p.ackedGaps.remove(publisher, settled)
			continue
		}
		passed := chain.Floor.Seq
		if first := settled[0]; first.First == 1 && p.ackedGaps.Set[publisher] != nil {
			passed = max(passed, first.Last)
			p.ackedGaps.add(publisher, seqs.Set{first}, maxRanges)
		}
		if done := p.done.Set[publisher].Within(seqs.Range{First: 1, Last: passed}); len(done) > 2 {
			p.done.remove(publisher, done[1:len(done)-1])
		}
	}
	if p.done.ranges+p.ackedGaps.ranges < before {
		p.noteFull()
		p.record.rewriteSoon()
	}
}

// forEachOf visits the keys of a map that are among jobs, by whichever way is shorter. Visit may delete its own.
func forEachOf[V any](jobs work.Set, among map[work.Ref]V, visit func(work.Ref)) {
	if jobs.Len() > uint64(len(among)) {
		for _, job := range slices.SortedFunc(maps.Keys(among), work.Compare) {
			if jobs.Has(job) {
				visit(job)
			}
		}
		return
	}
	for _, publisher := range jobs.Publishers() {
		for _, r := range jobs[publisher] {
			for job := (work.Ref{Publisher: publisher, Seq: r.First}); job.Seq <= r.Last; job.Seq++ {
				if _, ok := among[job]; ok {
					visit(job)
				}
			}
		}
	}
}

// setTries takes a job's tries, unless it has later ones.
func (p *progress) setTries(job work.Ref, tries work.Tries, from *peer) {
	old, known := p.tries[job]
	if cmp.Or(cmp.Compare(tries.Version, old.Version), cmp.Compare(tries.Failed, old.Failed)) <= 0 || p.done.Has(job) {
		return
	}
	if !known && len(p.tries) >= work.MaxTries {
		maps.DeleteFunc(p.tries, func(job work.Ref, _ work.Tries) bool {
			chain := p.topic.Log.Chain(job.Publisher)
			return (chain == nil || job.Seq <= chain.Floor.Seq) && !p.claims.tried.Has(job)
		})
		if len(p.tries) < work.MaxTries {
			p.record.rewriteSoon()
		}
		if from != nil && len(p.tries) >= work.MaxTries { // this node's own are within its backlog
			p.topic.Env.Limits.Note(limits.Acks, fmt.Sprintf("the queue %q has over %d failed jobs, so this node does not know the attempts of some; give it a dead-letter topic", p.name, work.MaxTries))
			return
		}
	}
	claimed := from != nil && job.Seq > p.top(job.Publisher)
	if claimed && !p.claims.addTried(job, from) {
		return
	}
	p.tries[job] = tries
	p.onTries(job, from)
	if !claimed {
		p.record.noteTries(job)
	}
}

func (p *progress) remove() {
	p.removed = true
	p.record.delete()
}
