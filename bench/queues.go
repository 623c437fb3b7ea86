package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	// usualJobs is the size of the backlog that performance.md describes.
	usualJobs           = 200_000
	leastJobs, mostJobs = 1000, 1_000_000
	queueWorkers        = 4
	queueName           = "workers"
	jobKeys             = 1000
	maxAttempts         = 3
	// attemptsDivisor shrinks the workload in which Hearsay syncs before each job.
	attemptsDivisor = 20
)

// workload is jobs for a queue.
type workload struct {
	jobs int
	// live has them published while the workers run, and not before.
	live, keyed, limitAttempts bool
}

// workQueue is a queue whose workers are connected, and take nothing until work is called.
type workQueue interface {
	// publish returns once all the jobs are accepted.
	publish(ctx context.Context) error
	// waiting counts the jobs that every worker's node or server has.
	waiting(ctx context.Context) (int, error)
	// work runs one worker until ctx ends. It calls done with each job that it has acknowledged.
	work(ctx context.Context, worker int, done func(payload []byte)) error
	// unfinished counts the jobs whose acknowledgement some node or server lacks.
	unfinished(ctx context.Context) (int, error)
}

// queueSuite measures queues of that many jobs beside JetStream.
func queueSuite(jobs int) suite {
	backlog, live := workload{jobs: jobs}, workload{jobs: jobs, live: true}
	s := suite{
		measurements: []measurement{
			inProcess("backlog", backlog.onNodes),
			inProcess("backlog jetstream", backlog.onJetStream),
			inProcess("live", live.onNodes),
			inProcess("live jetstream", live.onJetStream),
			inProcess("keyed", workload{jobs: jobs, keyed: true}.onNodes),
			inProcess("attempts", workload{jobs: jobs / attemptsDivisor, limitAttempts: true}.onNodes),
			inProcess("attempts jetstream", workload{jobs: jobs, limitAttempts: true}.onJetStream),
		},
		flags:   []string{"-queues", "-jobs", fmt.Sprint(jobs)},
		targets: queueTargets,
	}
	if jobs == usualJobs {
		s.write = func(docs string, all results, rounds int) error {
			return queueReport(all, rounds).write(docs, queuesWriter)
		}
	}
	return s
}

// jobPayload starts with the job's number, and does not compress.
func jobPayload(job int) []byte {
	data := valueOf(job, 1)
	binary.LittleEndian.PutUint32(data, uint32(job))
	return data
}

// tally counts jobs, and fails a run in which one is done twice.
type tally struct {
	done  []atomic.Bool
	count atomic.Int64
	// end is called with errAllDone after the last job, or with what went wrong.
	end func(error)
}

var errAllDone = errors.New("all the jobs are done")

func (t *tally) add(payload []byte) {
	job := binary.LittleEndian.Uint32(payload)
	if t.done[job].Swap(true) {
		t.end(fmt.Errorf("job %d was done twice", job))
	} else if t.count.Add(1) == int64(len(t.done)) {
		t.end(errAllDone)
	}
}

// measure times the workers until the queue has every acknowledgement.
func (w workload) measure(ctx context.Context, q workQueue, got figures) (err error) {
	if !w.live {
		if err := q.publish(ctx); err != nil {
			return err
		}
		if err := awaitCount(ctx, q.waiting, w.jobs); err != nil {
			return err
		}
		syscall.Sync()
	}
	working, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{}, queueWorkers)
	defer func() {
		stop(nil)
		for range queueWorkers {
			<-ended
		}
	}()
	jobs := &tally{done: make([]atomic.Bool, w.jobs), end: stop}
	got["rate"], err = perSecond(w.jobs, func() error {
		for worker := range queueWorkers {
			go func() {
				stop(q.work(working, worker, jobs.add))
				ended <- struct{}{}
			}()
		}
		if w.live {
			if err := q.publish(ctx); err != nil {
				return err
			}
		}
		<-working.Done()
		if err := context.Cause(working); !errors.Is(err, errAllDone) {
			return err
		}
		return awaitCount(ctx, q.unfinished, 0)
	})
	return err
}

func awaitCount(ctx context.Context, count func(context.Context) (int, error), want int) error {
	for {
		got, err := count(ctx)
		if err != nil || got == want {
			return err
		}
		if !task.Sleep(ctx, time.Millisecond) {
			return fmt.Errorf("a count stayed at %d in place of %d: %w", got, want, ctx.Err())
		}
	}
}
