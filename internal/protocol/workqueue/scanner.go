package workqueue

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/netmap"
	"github.com/hearsay/hearsay/internal/protocol/readers"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

const (
	// It reads scanBytes of the log at a time, until lookahead jobs are ready, and further when none of those can be had.
	scanBytes = 256 << 10
	lookahead = 2048
	// maxBacklog is the most pending jobs of one queue. Each takes about pendingBytes.
	maxBacklog   = 1 << 16
	pendingBytes = 256
	// rereadEvery is the least time between two looks for events that were out of reach.
	rereadEvery = 5 * env.Second
)

// scanner reads the log into a backlog, and gathers the notices that workers must be told of.
type scanner struct {
	queue *queue
	wants func(publisher identity.Engine, key string) bool
	// unordered says that keys put no job behind another.
	unordered bool
	backlog   backlog

	// cursor is nil until it is opened, and has read up to at. Sorting says that a job has the items after that.
	cursor  *readers.Cursor
	at      messages.Position
	sorting bool
	// short says that the backlog had too few jobs to offer.
	short   bool
	notices notices
	// fillable says that there is a gap that a holder may yet fill. The position stays before it, and reading starts
	// there again when one of carriers is new.
	fillable, newCarrier bool
	carriers             []identity.Node
	found                *netmap.Carriers
	openedAt             int64
}

// sorted is an item of the log, with its events sorted into jobs and the rest.
type sorted struct {
	engine.Item
	unfinished, unwanted, unreadable seqs.Set
	jobs                             []work.Lock
}

func (s *scanner) update() error {
	s.watchCarriers()
	if s.cursor == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	s.dropTrimmed()
	s.notices.refresh()
	if p := s.queue.progress; s.notices.isEmpty() && !s.fillable {
		p.position = s.at
		if first := s.backlog.all.first; first != nil {
			p.position = first.origin.before
		}
	}
	for more := true; more && !s.sorting && s.needsMore(); {
		var items []engine.Item
		var err error
		items, more, err = s.cursor.Read(scanBytes)
		if err != nil {
			return err
		}
		if len(items) > 0 {
			s.sort(items)
		}
	}
	return nil
}

// open starts at the stored position or, if retention has passed that, at the start, where the gaps have names.
func (s *scanner) open() error {
	p, set := s.queue.progress, s.queue.set.Readers
	cursor, err := set.Open(engine.CursorOptions{Start: messages.Start{After: p.position, Beginning: p.position.IsZero()}}, func(error) {})
	if job.Of(err) != nil {
		return err
	}
	if !p.position.IsZero() && (err != nil || cursor.HasMissed()) {
		if err == nil {
			cursor.Close()
		}
		p.position = messages.Position{}
		return s.open()
	}
	if err == nil {
		cursor.PassOver(p.done.Set)
		s.cursor, s.at, s.openedAt = cursor, p.position, s.queue.topic.Env.Now
	}
	return err
}

func (s *scanner) close() {
	if s.cursor != nil {
		s.cursor.Close()
	}
	s.queue.set.Shared.pending -= len(s.backlog.byRef)
	s.backlog, s.cursor, s.sorting, s.fillable, s.newCarrier = newBacklog(), nil, false, false, false
	s.notices.waiting, s.notices.stale = nil, true
}

func (s *scanner) watchCarriers() {
	t := s.queue.topic
	if found := t.Carriers(false); s.found != found {
		carriers := found.Nodes()
		s.newCarrier = s.newCarrier || s.cursor != nil && slices.ContainsFunc(carriers, func(node identity.Node) bool { return !slices.Contains(s.carriers, node) })
		s.found, s.carriers = found, carriers
	}
	if s.fillable && s.newCarrier && len(s.notices.waiting) == 0 && t.Due(s.openedAt+rereadEvery) {
		s.close()
	}
}

func (s *scanner) needsMore() bool {
	e, count := s.queue.topic.Env, len(s.backlog.byRef)
	if len(s.notices.waiting) >= lookahead || s.backlog.readyCount >= lookahead && !s.short {
		return false
	}
	// Each queue can have a few, whatever the others take.
	if count < lookahead/8 || count < maxBacklog && int64(s.queue.set.Shared.pending)*pendingBytes < e.Memory.Jobs() {
		return true
	}
	if s.short && s.cursor.Lag() > 0 {
		e.Limits.Note(limits.Queues, fmt.Sprintf("the queue %q reads no further, since too many jobs wait for a retry or behind one of their key; give it a dead-letter topic, or raise the memory budget", s.queue.progress.name))
	}
	return false
}

// sort has a job find the keys of the unfinished events among items, which may mean decrypting them.
func (s *scanner) sort(items []engine.Item) {
	t, cursor, secret, wants, unordered := s.queue.topic, s.cursor, s.queue.set.secret(), s.wants, s.unordered
	list := make([]sorted, len(items))
	for i, item := range items {
		list[i].Item = item
		if run := item.Run; run != nil {
			list[i].unfinished = s.queue.progress.unfinished(run.Publisher(), seqs.Range{First: run.First() + uint64(item.From), Last: run.Prev.Seq + uint64(item.To)})
		}
	}
	s.sorting, s.short = true, false
	t.Env.Start(&job.Job{Kind: job.Read, Do: func() func() {
		for i := range list {
			list[i].sortEvents(secret, wants, unordered)
		}
		return func() {
			if s.cursor != cursor {
				return
			}
			s.sorting = false
			for i := range list {
				s.add(&list[i])
			}
			t.Touch()
		}
	}})
}

func (s *sorted) sortEvents(secret *private.Invitation, wants func(identity.Engine, string) bool, unordered bool) {
	for _, r := range s.unfinished {
		for ref := (work.Ref{Publisher: s.Run.Publisher(), Seq: r.First}); ref.Seq <= r.Last; ref.Seq++ {
			i := int(ref.Seq - s.Run.First())
			attributes := s.Run.Attributes(i)
			if secret != nil {
				m := s.Run.Message(i)
				if !secret.OpenEvent(ref.Publisher, &m) {
					s.unreadable = extend(s.unreadable, ref.Seq)
					continue
				}
				attributes = m.Attributes
			}
			if key := attributes.Key(); wants == nil || wants(ref.Publisher, key) {
				if unordered {
					key = ""
				}
				s.jobs = append(s.jobs, work.Lock{Ref: ref, Key: work.HashKey(key)})
			} else {
				s.unwanted = extend(s.unwanted, ref.Seq)
			}
		}
	}
}

// extend adds to a set a seq that is beyond all of it.
func extend(set seqs.Set, seq uint64) seqs.Set {
	if n := len(set); n > 0 && set[n-1].Last+1 == seq {
		set[n-1].Last = seq
		return set
	}
	return append(set, seqs.Range{First: seq, Last: seq})
}

func (s *scanner) add(item *sorted) {
	q, before := s.queue, s.at
	if !item.At.IsZero() {
		s.at = item.At
	}
	if item.Gap != nil {
		s.addGap(*item.Gap)
	}
	if item.Fork != nil {
		s.notices.add(engine.Item{Fork: item.Fork})
	}
	if item.Run == nil {
		return
	}
	publisher, at := item.Run.Publisher(), place.Of(item.At)
	from, jobs := &origin{log: q.topic.Fills.LogByID(at.Log), entry: at.Entry, before: before, time: item.Run.Time}, make([]pending, len(item.jobs))
	for i, lock := range item.jobs {
		if !q.progress.done.Has(lock.Ref) && s.backlog.byRef[lock.Ref] == nil {
			_, held := q.workers.held[lock.Ref]
			jobs[i] = pending{Lock: lock, origin: from, held: held, notBefore: q.progress.tries[lock.Ref].NotBefore}
			s.backlog.add(&jobs[i])
			q.set.Shared.pending++
		}
	}
	if len(item.unwanted) > 0 {
		q.progress.addDone(work.Set{publisher: item.unwanted}, nil)
	}
	for _, r := range item.unreadable {
		s.addGap(gapOf(publisher, r, messages.GapUnreadable))
	}
}

func gapOf(publisher identity.Engine, r seqs.Range, reason messages.GapReason) messages.Gap {
	return messages.Gap{Publisher: publisher, First: r.First, Last: r.Last, Count: r.Len(), Reason: reason}
}

func (s *scanner) addGap(gap messages.Gap) {
	if gap.First > 0 && len(s.queue.progress.unfinished(gap.Publisher, seqs.Range{First: gap.First, Last: gap.Last})) == 0 {
		return
	}
	s.fillable = s.fillable || mayBeFilled(s.queue.topic, gap)
	s.notices.add(engine.Item{Gap: &gap})
}

// mayBeFilled reports whether a gap is of events that were given up, and that this node's own retention has not passed.
func mayBeFilled(t *topiclog.Topic, gap messages.Gap) bool {
	chain := t.Log.Chain(gap.Publisher)
	return (gap.Reason == messages.GapUnavailable || gap.Reason == messages.GapRetention) && chain != nil && (gap.Last > chain.Floor.Seq || t.Fills.Past != nil)
}

func (s *scanner) remove(j *pending) {
	s.backlog.remove(j)
	s.queue.set.Shared.pending--
}

// lose turns a job into a gap.
func (s *scanner) lose(j *pending, reason messages.GapReason) {
	s.remove(j)
	s.addGap(gapOf(j.Publisher, j.Range(), reason))
}

func (j *pending) trimmed() bool {
	if j.origin.log == nil {
		return true
	}
	chain := j.origin.log.Chain(j.Publisher)
	return chain == nil || j.Seq <= chain.Floor.Seq
}

// dropTrimmed leaves a job that this node holds, since a worker may have its payload.
func (s *scanner) dropTrimmed() {
	for j := s.backlog.all.first; j != nil && j.trimmed(); {
		next := j.inLog.next
		if !j.held {
			s.lose(j, messages.GapRetention)
		}
		j = next
	}
}
