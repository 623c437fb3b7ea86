package sim

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/workqueue"
	"github.com/hearsay/hearsay/messages"
)

var jobs = named("jobs")

const maxAttempts = 3

// shop is the workers of one queue on several nodes, and what became of each job.
type shop struct {
	*world
	topic     topic
	benches   []*bench
	published []work.Ref
	// A job's payload is its kind: "ok", "flaky", which fails now and then, or "poison".
	runs, ended map[work.Ref]int
	told        work.Set
	// busy has the keys that are being worked on, and last the last job of each key and publisher that ended.
	busy map[string]int
	last map[string]uint64
	// disorder is the first time that a key's jobs overlapped or ended out of order.
	disorder error
	// retryAfter is the least that a job waits after it has failed.
	retryAfter time.Duration
}

// bench is the workers of one node.
type bench struct {
	*node
	shop *shop
	// It has so many workers, each of which takes up to pace over a job.
	size, idle  int
	pace        time.Duration
	workers     *workqueue.Workers
	done, forks int
}

func newShop(w *world, t topic) *shop {
	return &shop{world: w, topic: t, runs: map[work.Ref]int{}, ended: map[work.Ref]int{}, told: work.Set{}, busy: map[string]int{}, last: map[string]uint64{}}
}

// hire gives a node workers, which come back whenever it does.
func (s *shop) hire(n *node, size int, pace time.Duration) *bench {
	b := &bench{node: n, shop: s, size: size, pace: pace}
	s.benches = append(s.benches, b)
	b.open()
	return b
}

func (b *bench) open() {
	if b.size == 0 {
		return
	}
	if b.core != nil && b.workers == nil {
		b.do(func() {
			options := work.QueueOptions{Topic: b.shop.topic.id, Name: "q", Key: work.KeyOf("q", nil, nil), Wake: func() { b.later(0, b.take) }}
			b.workers, _ = b.core.OpenQueue(options, func(error) {}) // a full disk refuses it for now
		})
		b.idle, b.onCrash = b.size, append(b.onCrash, func() { b.workers = nil })
		b.take()
	}
	b.w.after(second, b.open)
}

// leave closes the workers, once they have finished. The node stays a member.
func (b *bench) leave() {
	b.w.until(time.Minute, "the workers finish", func() bool { return b.idle == b.size })
	b.do(b.workers.Close)
	b.size, b.workers = 0, nil
}

func (b *bench) take() {
	for b.workers != nil && b.idle > 0 {
		var taken *work.Job
		b.do(func() {
			_ = b.try(func() (err error) { // the store fails only while it is told to
				taken, err = b.workers.Take()
				return err
			})
		})
		if taken == nil {
			return
		} else if gap := taken.Gap; gap != nil {
			b.w.tell("%s is told of %v", b.name, gap)
			b.shop.told.Add(gap.Publisher, seqs.Range{First: max(gap.First, 1), Last: gap.Last})
		} else if taken.Fork != nil {
			b.forks++
		} else {
			b.begin(taken)
		}
	}
}

func (b *bench) begin(taken *work.Job) {
	s, m := b.shop, taken.Run.Message(taken.From)
	key, tries := m.Attributes.Key(), taken.Tries
	s.tell("%s begins %.13s %d", b.name, taken.Ref.Publisher, taken.Ref.Seq)
	b.idle, s.runs[taken.Ref], s.busy[key] = b.idle-1, s.runs[taken.Ref]+1, s.busy[key]+1
	if key != "" && s.busy[key] > 1 {
		s.disorder = cmp.Or(s.disorder, fmt.Errorf("%s begins a job of %s while another is under way", b.name, key))
	}
	b.later(s.between(b.pace/2, b.pace), func() {
		b.idle, s.busy[key] = b.idle+1, s.busy[key]-1
		fails := string(m.Body) == "poison" || string(m.Body) == "flaky" && s.chance(0.5)
		if fails && tries.Failed+1 < maxAttempts {
			b.do(func() {
				b.workers.Return(taken.Ref, work.Tries{Failed: tries.Failed + 1, NotBefore: b.now() + int64(s.retryAfter+s.between(0, 2*second))})
			})
		} else { // it is done, or goes to the dead-letter topic
			s.end(taken.Ref, key)
			b.done++
			b.do(func() { b.workers.Done(taken) })
		}
		b.take()
	})
}

func (s *shop) end(job work.Ref, key string) {
	s.ended[job]++
	if series := key + job.Publisher.String(); key != "" {
		if job.Seq <= s.last[series] {
			s.disorder = cmp.Or(s.disorder, fmt.Errorf("job %d of %s ends after job %d", job.Seq, key, s.last[series]))
		}
		s.last[series] = job.Seq
	}
}

// publish has a node publish jobs of one kind and key.
func (s *shop) publish(n *node, count int, kind, key string) {
	attributes, err := messages.NewAttributes(key, nil)
	must(s.t, err)
	msgs, publisher := make([]messages.EngineMessage, count), n.cfg.Key.Engine()
	for i := range msgs {
		msgs[i] = messages.EngineMessage{Body: []byte(kind), Attributes: attributes}
	}
	n.sendMessages(s.topic, 0, msgs, func(r engine.Receipt) {
		for _, events := range r.Events {
			for i := events.From; i < events.To && r.Err == nil; i++ {
				s.published = append(s.published, work.Ref{Publisher: publisher, Seq: events.Run.First() + uint64(i)})
			}
		}
	})
}

func (s *shop) publishAny(n *node) (count int) {
	count = pick(s.world, []int{1, 1, 1, 3, 20})
	s.publish(n, count, pick(s.world, []string{"ok", "ok", "ok", "ok", "flaky", "poison"}), pick(s.world, []string{"", "", "a", "b", "c"}))
	return count
}

// unfinished names a job that has not ended, and that no worker was told of in a gap.
func (s *shop) unfinished() error {
	for _, job := range s.published {
		if s.ended[job] == 0 && !s.told.Has(job) {
			return fmt.Errorf("job %d of %.13s has had %d runs, and has not ended", job.Seq, job.Publisher, s.runs[job])
		}
	}
	return nil
}

// twice names a job that ended more than once, or had more than its attempts.
func (s *shop) twice() error {
	for _, job := range s.published {
		if s.ended[job] > 1 || s.runs[job] > maxAttempts {
			return fmt.Errorf("job %d of %.13s ran %d times, and ended %d", job.Seq, job.Publisher, s.runs[job], s.ended[job])
		}
	}
	return nil
}

// finish waits for every job.
func (s *shop) finish(limit time.Duration) error {
	for start := s.now; ; s.run(max(100*ms, time.Duration(s.now-start)/8)) {
		if err := s.unfinished(); err == nil || s.now-start > int64(limit) {
			return err
		}
	}
}

// planJobs has some nodes publish jobs throughout the faults, and some work on them.
func (tr *trial) planJobs() {
	tr.shop = newShop(tr.world, jobs)
	publishers := []*node{pick(tr.world, tr.nodes), pick(tr.world, tr.nodes)}
	for _, i := range tr.random.Perm(len(tr.nodes))[:min(3, len(tr.nodes))] {
		tr.after(tr.between(0, 3*second), func() {
			tr.shop.hire(tr.nodes[i], 1+tr.random.IntN(3), pick(tr.world, []time.Duration{ms, 50 * ms, second}))
		})
	}
	sent := 0
	var next func()
	next = func() {
		if !tr.faulty || sent > 100 {
			return
		}
		if n := pick(tr.world, publishers); n.core != nil {
			sent, tr.published = sent+tr.shop.publishAny(n), tr.published+4096
		}
		tr.after(pick(tr.world, []time.Duration{0, 30 * ms, 300 * ms, 2 * second}), next)
	}
	tr.after(0, next)
}

// jobsEnd waits until each job has been done or dead-lettered or, if events could be lost, has been part of a gap.
func (tr *trial) jobsEnd() error {
	if tr.shop == nil {
		return nil
	}
	err := tr.shop.finish(30*time.Minute + tr.timeToComplete())
	if err == nil && tr.lossless && len(tr.shop.told) > 0 {
		err = fmt.Errorf("nothing was trimmed or given up on, and workers were told of the gaps %v", tr.shop.told)
	}
	for _, b := range tr.shop.benches {
		b.size = 0
	}
	return err
}
