package runner

import (
	"context"

	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/workqueue"
)

// OpenQueue implements work.Queues.
func (p *PubSub) OpenQueue(ctx context.Context, options work.QueueOptions) (work.Queue, error) {
	q := &workQueue{m: p.m}
	err := p.m.await(ctx, func(done func(error)) (err error) {
		q.inner, err = p.m.node.OpenQueue(options, done)
		return err
	})
	if err != nil {
		if q.inner != nil {
			q.Close()
		}
		return nil, err
	}
	return q, nil
}

// workQueue puts the engine's lock around a queue of the state machine.
type workQueue struct {
	m     *machine
	inner *workqueue.Workers
}

func (q *workQueue) Take() (taken *work.Job, err error) {
	err = q.m.try(q.m.look, func() (err error) {
		taken, err = q.inner.Take()
		return err
	})
	return taken, err
}

func (q *workQueue) Begin(job work.Ref, tries work.Tries) {
	q.m.doForCaller(func() { q.inner.Begin(job, tries) })
}

func (q *workQueue) Done(job *work.Job) { q.m.look(func() { q.inner.Done(job) }) }

func (q *workQueue) IsDone(job work.Ref) (done bool) {
	q.m.look(func() { done = q.inner.IsDone(job) })
	return done
}

func (q *workQueue) Return(job work.Ref, tries work.Tries) {
	q.m.doForCaller(func() { q.inner.Return(job, tries) })
}

func (q *workQueue) SetWorking(working bool) { q.m.look(func() { q.inner.SetWorking(working) }) }

func (q *workQueue) OthersWork() (others bool) {
	q.m.look(func() { others = q.inner.OthersWork() })
	return others
}

func (q *workQueue) Lag() (lag uint64) {
	q.m.look(func() { lag = q.inner.Lag() })
	return lag
}

func (q *workQueue) Flush(ctx context.Context) error {
	err := q.m.await(ctx, func(done func(error)) error {
		q.inner.Flush(done)
		return nil
	})
	if err != nil {
		return err
	}
	return q.m.awaitStore(ctx)
}

func (q *workQueue) Sync(ctx context.Context) error { return q.m.awaitStore(ctx) }

func (q *workQueue) Stop()  { q.m.doForCaller(q.inner.Stop) }
func (q *workQueue) Close() { q.m.doForCaller(q.inner.Close) }
