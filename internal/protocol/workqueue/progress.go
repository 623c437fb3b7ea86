package workqueue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

const (
	// mergeEvery is how long a finished job may wait to count as done, so that many share the cost.
	mergeEvery = env.Millisecond
	// Other members' word is taken only while the done jobs make up so many ranges, of so many publishers.
	maxDoneRanges     = 2 * maxBacklog
	maxDonePublishers = 2 * messages.MaxPublishers
)

// progress is what a member stores of a queue.
type progress struct {
	topic          *topiclog.Topic
	name, selector string
	key            wire.QueueKey
	// All before position is among done, which members share, or told: the gaps that this node's workers have had.
	position   messages.Position
	done, told work.Set
	doneRanges int
	// begun is what tries become if the node stops without a word.
	tries, begun map[work.Ref]work.Tries
	// These follow each change. From is the member whose word it was, or nil.
	onDone  func(news work.Set, from *peer)
	onTries func(job work.Ref, from *peer)

	// finished have yet to be merged into done, which was last done at mergedAt.
	finished         []work.Ref
	mergedAt         int64
	unsaved, removed bool
}

func newProgress(t *topiclog.Topic, o work.QueueOptions) *progress {
	return &progress{
		topic: t, name: o.Name, selector: o.Selector, key: o.Key,
		done: work.Set{}, told: work.Set{}, tries: map[work.Ref]work.Tries{}, begun: map[work.Ref]work.Tries{},
	}
}

func loadProgress(t *topiclog.Topic, name string, raw []byte) (_ *progress, intact bool) {
	var stored pb.StoredQueue
	d, latest := wire.Decoder{Err: proto.Unmarshal(raw, &stored)}, t.Env.Now+int64(work.MaxDelay)
	p := newProgress(t, work.QueueOptions{Name: name, Selector: stored.Selector, Key: wire.QueueKey(stored.Key)})
	p.done, p.told, p.tries = work.DecodeSet(&d, stored.Done), work.DecodeSet(&d, stored.Told), work.DecodeTries(&d, stored.Tries, 0, latest)
	maps.Copy(p.tries, work.DecodeTries(&d, stored.Begun, 0, latest))
	p.doneRanges = p.done.Ranges()
	p.position, _ = messages.ParsePosition(stored.Position) // with none, it reads from the start
	return p, d.Err == nil
}

// open returns those of some events that are neither done nor told.
func (p *progress) open(publisher identity.Engine, events seqs.Range) seqs.Set {
	return p.done.Missing(publisher, events).Without(p.told[publisher])
}

// lag counts the events that are open, and those of them that retention has taken.
func (p *progress) lag() (lag, lost uint64) {
	p.merge()
	t := p.topic
	for _, c := range t.Log.Chains {
		lag += p.open(c.Publisher, seqs.Range{First: 1, Last: t.LastValid(c.Publisher, c.Synced.Seq)}).Len()
		if t.Fills.Past == nil && !t.Has(topiclog.Shallow) {
			lost += p.open(c.Publisher, seqs.Range{First: 1, Last: t.LastValid(c.Publisher, c.Floor.Seq)}).Len()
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

// addDone takes word that jobs are done. It may change jobs.
func (p *progress) addDone(jobs work.Set, from *peer) {
	if len(jobs) == 0 || from != nil && !p.makeRoom() {
		return
	}
	changed := false
	for publisher, events := range jobs {
		before := p.done[publisher]
		changed = changed || len(events.Without(before)) > 0
		p.done.Add(publisher, events...)
		p.doneRanges += len(p.done[publisher]) - len(before)
	}
	forEachOf(jobs, p.tries, func(job work.Ref) { delete(p.tries, job) })
	forEachOf(jobs, p.begun, func(job work.Ref) { delete(p.begun, job) })
	if changed || from == nil {
		p.onDone(jobs, from)
		p.saveSoon()
	}
}

// makeRoom reports whether there is room for other members' word. It may forget publishers that the log has.
func (p *progress) makeRoom() bool {
	fits := func() bool { return p.doneRanges < maxDoneRanges && len(p.done) < maxDonePublishers }
	if fits() {
		return true
	}
	forgotten := func(publisher identity.Engine, _ seqs.Set) bool { return p.topic.Log.Chain(publisher) == nil }
	maps.DeleteFunc(p.done, forgotten)
	maps.DeleteFunc(p.told, forgotten)
	p.doneRanges = p.done.Ranges()
	if !fits() {
		p.topic.Env.Limits.Note(limits.Acks, fmt.Sprintf("the queue %q has over %d unfinished stretches among its done jobs, so this node may do again what others have; finish the oldest jobs", p.name, maxDoneRanges))
	}
	return fits()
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
			return chain == nil || job.Seq <= chain.Floor.Seq
		})
		if from != nil && len(p.tries) >= work.MaxTries { // this node's own are within its backlog
			p.topic.Env.Limits.Note(limits.Acks, fmt.Sprintf("the queue %q has over %d failed jobs, so this node does not know the attempts of some; give it a dead-letter topic", p.name, work.MaxTries))
			return
		}
	}
	p.tries[job] = tries
	p.onTries(job, from)
	p.saveSoon()
}

func (p *progress) storeKey() []byte {
	return journal.TopicKey(journal.KeyQueue, p.topic.ID, []byte(p.name))
}

func (p *progress) saveSoon() {
	if e := p.topic.Env; !p.unsaved && e.Disk.Durable() {
		p.unsaved = true
		e.Storage.BeforeCommit(p.save)
	}
}

func (p *progress) save() {
	p.unsaved = false
	if !p.removed {
		p.topic.Env.Disk.Put(p.storeKey(), pb.Marshal(&pb.StoredQueue{
			Selector: p.selector, Key: uint64(p.key), Position: p.position.String(),
			Done: p.done.Proto(), Told: p.told.Proto(), Tries: work.TriesProto(p.tries, 0), Begun: work.TriesProto(p.begun, 0),
		}))
	}
}

func (p *progress) remove() {
	p.removed = true
	p.topic.Env.Disk.Delete(p.storeKey())
}
