package runner

import (
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol/job"
)

// jobLimits says, for each kind of job, how many goroutines do it and how many jobs each finishes in one step.
// Reads wait for a disk, so several overlap. The others are short and come in crowds, as when the map changes.
var jobLimits = [job.Kinds]struct{ workers, batch int }{
	job.Read:   {4, 1},
	job.Crypto: {1, 64},
	job.Tree:   {1, 64},
}

// jobQueue is the waiting jobs of one kind. The state machine bounds them: a topic has one of each kind at a time, and a link one read.
type jobQueue struct {
	waiting []*job.Job
	workers int
}

// queue hands a job from the state machine's output to a worker. The caller holds the lock.
func (m *machine) queue(j *job.Job) {
	if m.closed {
		return
	}
	q := &m.jobs[j.Kind]
	q.waiting = append(q.waiting, j)
	if q.workers < jobLimits[j.Kind].workers {
		q.workers++
		m.working.Go(func() { m.work(q, jobLimits[j.Kind].batch) })
	}
}

// work does a queue's jobs until it has none.
func (m *machine) work(q *jobQueue, batch int) {
	for {
		m.mu.Lock()
		if len(q.waiting) == 0 || m.closed {
			q.waiting = nil
			q.workers--
			m.mu.Unlock()
			return
		}
		count := min(batch, len(q.waiting))
		jobs := q.waiting[:count:count]
		q.waiting = q.waiting[count:]
		m.mu.Unlock()
		m.finish(jobs)
		clear(jobs)
	}
}

// finish does jobs outside the lock, and gives their results to the state machine in one step.
func (m *machine) finish(jobs job.Batch) {
	finish := jobs.Do()
	m.do(func() {
		finish()
		m.progress.Broadcast()
	})
}

// try makes a call, through step, that may ask for a job. It then does the job on this goroutine, outside the lock, and calls again.
func (m *machine) try(step func(func()), call func() error) (err error) {
	var finish func()
	var next *job.Job
	attempt := func() {
		if finish != nil {
			finish()
		}
		err = call()
		next = job.Of(err)
		switch {
		case next != nil && m.closed: // the store may be closed too
			next, err = nil, engine.ErrClosed
		case next != nil:
			m.working.Add(1)
		}
	}
	for step(attempt); next != nil; step(attempt) {
		finish = next.Do()
		m.working.Done()
	}
	return err
}
