package testnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/testnet/check"
)

// workID tells apart the durable readers, groups and queues of a network.
type workID struct {
	topic identity.Topic
	name  string
	// node is nil for a queue, which all the nodes share.
	node *check.Node
	// durable is false for a group that ends with its last worker.
	durable bool
}

// work is what the workers of one durable reader, group or queue share.
type work struct {
	workID
	record *check.Work
	// publisher is that of its first worker's node.
	publisher identity.Engine
	// takesBack says that a worker has had an AckWait, and refused that a job's last delivery was refused.
	takesBack bool
	refused   map[jobID]bool
	workers   map[*Worker]bool
}

type jobID struct {
	publisher identity.Engine
	seq       uint64
}

// works is all of a network's.
type works struct {
	// mu guards each work too. It is held across an Ack, so that nothing that follows from one is recorded before it.
	mu        sync.Mutex
	byID      map[workID]*work
	disturbed bool
}

// Worker is a subscription of a durable reader, a group or a queue, recorded. It ends when its node stops.
type Worker struct {
	net    *Network
	life   *life
	inner  *hearsay.Subscription
	work   *work
	record *check.Worker
}

// Job is an event whose Ack and Refuse are recorded.
type Job struct {
	hearsay.Event
	worker       *Worker
	acknowledged *bool
}

// Work is hearsay.Node.Subscribe with hearsay.Durable, Group or Queue, recorded. Workers that
// name the same one are judged together, also across restarts: [check.Work] has the rules.
// It takes one topic, and refuses the options that leave events out.
//
// A job counts as dead-lettered once a [Subscription] or a Worker has read its letter.
// The nodes publish those, so hearsay.DeadLetter has the same effect on the checker as [Node.Hearsay].
func (n *Node) Work(ctx context.Context, topic string, options ...hearsay.SubscribeOption) (*Worker, error) {
	o := option.Apply(options)
	switch {
	case o.Queue+o.Durable+o.Group == "":
		return nil, errors.New("a worker needs Durable, Group or Queue; give one, or use Subscribe")
	case strings.ContainsAny(topic, "*>") || len(o.Also)+len(o.Tags)+len(o.Publishers)+len(o.Keys) > 0 ||
		!o.Start.After.IsZero() || !o.Start.Time.IsZero() || o.SkipOwn || o.Latest:
		return nil, errors.New("the checker cannot follow a worker with a pattern, Also, After, FromTime, SkipOwn, Latest, Keyed, Tagged or PublishedBy; subscribe through the node's Hearsay")
	}
	id, name, err := resolve(topic)
	if err != nil {
		return nil, err
	}
	name = n.net.noteTopic(id, name)
	w := &Worker{net: n.net}
	if w.life, err = n.running(); err != nil {
		return nil, err
	}
	if o.DeadLetter != "" {
		n.net.history.AllowUnrecorded()
	}
	if w.inner, err = w.life.Subscribe(ctx, topic, options...); err != nil {
		return nil, err
	}
	all := &n.net.works
	all.mu.Lock()
	defer all.mu.Unlock()
	if w.life.over.Load() {
		return nil, fmt.Errorf("%s: %w", n.name, ErrDown)
	}
	w.work = n.findWork(w.life, id, name, &o)
	w.record = w.work.record.Worker(w.life.record)
	w.work.workers[w], w.work.takesBack = true, w.work.takesBack || o.AckWait > 0
	return w, nil
}

// findWork adds one if need be. It needs works.mu.
func (n *Node) findWork(l *life, topic identity.Topic, topicName string, o *option.Subscription) *work {
	id := workID{topic: topic, name: cmp.Or(o.Queue, o.Durable, o.Group), node: l.record, durable: o.Queue+o.Durable != ""}
	name, start := id.name+" of "+n.name, check.FromNow
	if o.Start.Beginning {
		start = check.FromStart
	}
	if o.Queue != "" {
		id.node, name, start = nil, "queue "+id.name, check.FromStart
	}
	all := &n.net.works
	if all.byID[id] == nil {
		all.byID[id] = &work{
			workID: id, record: n.net.history.Work(name, topicName, start), publisher: l.PublisherID(),
			refused: map[jobID]bool{}, workers: map[*Worker]bool{},
		}
		if all.disturbed {
			all.byID[id].record.Disturb()
		}
	}
	return all.byID[id]
}

// Next is hearsay.Subscription.Next: after a *hearsay.GapError or *hearsay.ForkError, or when ctx ends, it can be called again.
func (w *Worker) Next(ctx context.Context) (Job, error) {
	event, err := w.inner.Next(ctx)
	if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
		w.record.Told(gap.Gap)
	}
	if err != nil {
		return Job{}, err
	}
	job := Job{Event: event, worker: w, acknowledged: new(bool)}
	if event.Seq == 0 { // it is of Local scope
		return job, nil
	}
	w.net.noteLetter(event)
	w.net.works.mu.Lock()
	defer w.net.works.mu.Unlock()
	if event.Redelivered && w.work.takesBack && !w.work.refused[job.id()] {
		w.work.record.Disturb() // the worker that it was taken from may yet finish it
	}
	delete(w.work.refused, job.id())
	w.record.Deliver(event.Publisher, event.Seq, event.ID(), event.Data, job.orderKey())
	return job, nil
}

// Close ends the subscription. Once the last worker has ended, nothing is due until another opens.
func (w *Worker) Close() {
	w.inner.Close()
	stored := w.inner.Flush(context.Background()) == nil
	w.net.works.mu.Lock()
	defer w.net.works.mu.Unlock()
	if !w.life.over.Load() { // or the node's stop says what was stored
		w.end(stored)
	}
}

// end needs works.mu.
func (w *Worker) end(stored bool) {
	if !w.work.workers[w] {
		return
	}
	w.record.Close(stored)
	delete(w.work.workers, w)
	if len(w.work.workers) == 0 && !w.work.durable {
		delete(w.net.works.byID, w.work.workID)
	}
}

func (j Job) id() jobID { return jobID{j.Publisher, j.Seq} }

// orderKey is empty unless the job is a queue's, since nothing else orders by key.
func (j Job) orderKey() string {
	if j.worker.work.node != nil {
		return ""
	}
	return j.Key()
}

// Ack is hearsay.Event.Ack, recorded.
func (j Job) Ack() error {
	if j.worker == nil {
		return j.Event.Ack()
	}
	j.worker.net.works.mu.Lock()
	defer j.worker.net.works.mu.Unlock()
	err := j.Event.Ack()
	if err == nil && !*j.acknowledged {
		*j.acknowledged = true
		j.worker.record.Ack(j.Publisher, j.Seq, j.orderKey())
	}
	return err
}

// Refuse is hearsay.Event.Refuse, recorded.
func (j Job) Refuse(delay time.Duration, reason string) error {
	if j.worker == nil {
		return j.Event.Refuse(delay, reason)
	}
	j.worker.net.works.mu.Lock()
	defer j.worker.net.works.mu.Unlock()
	err := j.Event.Refuse(delay, reason)
	if err == nil {
		j.worker.work.refused[j.id()] = true
	}
	return err
}

// disturb is for the start of a fault, after which a job may be done twice.
func (all *works) disturb() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.disturbed = true
	for _, w := range all.byID {
		w.record.Disturb()
	}
}

// endWorkers is for a node that has stopped.
func (all *works) endWorkers(l *life, stored bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, w := range all.byID {
		for worker := range w.workers {
			if worker.life == l {
				worker.end(stored)
			}
		}
	}
}

// noteLetter records an event's job as dead-lettered, if it is a dead letter.
func (n *Network) noteLetter(event hearsay.Event) {
	headers := event.Headers()
	seq, err := strconv.ParseUint(headers["dead-letter-seq"], 10, 64)
	var publisher identity.Engine
	if err != nil || publisher.UnmarshalText([]byte(headers["dead-letter-publisher"])) != nil {
		return
	}
	topic, _, err := resolve(headers["dead-letter-topic"])
	if err != nil {
		return
	}
	n.works.mu.Lock()
	defer n.works.mu.Unlock()
	for _, w := range n.works.byID {
		if w.topic == topic && w.name == headers["dead-letter-reader"] && (w.node == nil || w.publisher == event.Publisher) {
			w.record.DeadLetter(publisher, seq)
			delete(w.refused, jobID{publisher, seq})
		}
	}
}
