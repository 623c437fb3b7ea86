package workqueue

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"sort"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/messages"
)

// Workers is a queue that is open for this node's workers. It implements most of [work.Queue], which describes the methods.
type Workers struct {
	queue   *queue
	scanner scanner
	demand  demand
	// held has each job that this node has been granted, until its worker is done with it or it is given back.
	held map[work.Ref]hold
	// turns counts the jobs and notices that workers have taken.
	turns uint64
	// released says that one was given back since the last report.
	released bool
	// stock are those of them that no worker has taken yet.
	stock []work.Ref
	// run is that of the last job that was taken, which is from that origin.
	run    *messages.Run
	origin *origin

	working, othersWork bool
	wake                func()
	// idle says that Take found nothing, and has not been given anything since.
	idle bool
	err  error
}

// hold is this node's lock on a job and its key.
type hold struct {
	key uint64
	// turn is that in which a worker took it, or 0. Finished says that this worker has done it.
	turn     uint64
	finished bool
}

func newWorkers(q *queue, options work.QueueOptions) *Workers {
	w := &Workers{queue: q, held: map[work.Ref]hold{}, wake: options.Wake, working: true, demand: newDemand(q.topic)}
	w.scanner = scanner{queue: q, wants: options.Wants, unordered: options.Unordered, backlog: newBacklog(), notices: notices{queue: q, given: newBoundedSet(work.Set{})}}
	if q.ruling != nil {
		w.scanner.notices.onRuling(q.ruling)
	}
	return w
}

// Take may return a job of package job as its error.
func (w *Workers) Take() (*work.Job, error) {
	t := w.queue.topic
	for w.err == nil {
		w.turns++
		if notice := w.scanner.notices.give(w.turns); notice != nil {
			t.Touch()
			return notice, nil
		}
		if len(w.stock) == 0 {
			w.idle, w.run, w.origin = true, nil, nil
			t.Touch()
			return nil, nil
		}
		taken, err := w.load(w.stock[0])
		if err != nil {
			return nil, err
		}
		w.stock, w.demand.taken = w.stock[1:], w.demand.taken+1
		if len(w.stock) == w.demand.batch/2 && w.demand.batch > 1 {
			t.Touch()
		}
		if taken != nil {
			taken.Turn, w.held[taken.Ref] = w.turns, hold{key: w.held[taken.Ref].key, turn: w.turns}
			return taken, nil
		}
	}
	return nil, w.err
}

// load returns a job in stock with its event. If it can no longer be done, it gives it back and returns nil.
func (w *Workers) load(ref work.Ref) (*work.Job, error) {
	t, j := w.queue.topic, w.scanner.backlog.byRef[ref]
	if j == nil {
		w.release(ref)
		return nil, nil
	}
	var lost messages.GapReason
	switch {
	case j.trimmed():
		lost = messages.GapRetention
	case t.LastValid(ref.Publisher, ref.Seq) < ref.Seq:
		lost = messages.GapRevoked
	case w.origin != j.origin:
		run, err := j.origin.read()
		if job.Of(err) != nil {
			return nil, err
		}
		if err == nil {
			w.run, w.origin = run, j.origin
			break
		}
		damaged := t.ReadFailed(err)
		if !damaged {
			return nil, err
		}
		lost = messages.GapDamaged
	}
	if lost != "" {
		w.release(ref)
		w.scanner.lose(j, lost)
		return nil, nil
	}
	i := int(ref.Seq - w.run.First())
	return &work.Job{Item: engine.Item{Slice: engine.Slice{Run: w.run, From: i, To: i + 1}}, Ref: ref, Tries: w.queue.progress.tries[ref]}, nil
}

func (w *Workers) release(ref work.Ref) {
	delete(w.held, ref)
	if j := w.scanner.backlog.byRef[ref]; j != nil {
		j.held = false
	}
	w.released = true
	w.queue.topic.Touch()
}

// Begin stores the tries with the next commit.
func (w *Workers) Begin(ref work.Ref, tries work.Tries) {
	if p := w.queue.progress; w.holds(ref) && !p.done.Has(ref) {
		tries.Version = p.tries[ref].Version + 1
		p.ifStopped[ref] = tries
		p.record.noteTries(ref)
	}
}

func (w *Workers) holds(ref work.Ref) bool {
	_, held := w.held[ref]
	return held
}

// Done also counts for a job that has been returned, or after Close. If another worker has the job by then, its key stays locked until that one ends.
func (w *Workers) Done(taken *work.Job) {
	p, h := w.queue.progress, w.held[taken.Ref]
	if w.queue.workers == w {
		w.scanner.notices.ack(taken.Turn)
	}
	if h.turn != taken.Turn {
		p.finish(taken.Ref, true)
		p.merge()
		return
	}
	h.finished = true
	w.held[taken.Ref] = h
	// The next job of its key waits for this one, which is urgent only if the workers have no others to go on with.
	p.finish(taken.Ref, h.key != 0 && len(w.stock) == 0)
}

// IsDone goes by this node's workers and by other members' word.
func (w *Workers) IsDone(ref work.Ref) bool { return w.queue.progress.done.Has(ref) }

// Return gives a job back.
func (w *Workers) Return(ref work.Ref, tries work.Tries) {
	if p := w.queue.progress; w.holds(ref) {
		tries.Version = p.tries[ref].Version + 1
		delete(p.ifStopped, ref)
		w.release(ref)
		p.setTries(ref, tries, nil)
	}
}

// SetWorking is passed on to the arbiter.
func (w *Workers) SetWorking(working bool) {
	w.working = working
	w.queue.topic.Touch()
}

// OthersWork is the arbiter's last word.
func (w *Workers) OthersWork() bool { return w.othersWork }

// Lag leaves out the jobs that this node's workers have.
func (w *Workers) Lag() uint64 {
	lag, _ := w.queue.progress.lag()
	return lag - min(lag, uint64(len(w.held)-min(len(w.stock), len(w.held))))
}

// Flush calls done once other members know what is done here, or have had the time to. The caller then waits for the store.
func (w *Workers) Flush(done func(error)) {
	w.queue.progress.merge()
	w.queue.crew.flush(done)
}

// Stop makes Take return io.EOF.
func (w *Workers) Stop() { w.err = cmp.Or(w.err, io.EOF) }

// Close gives back all that the node holds.
func (w *Workers) Close() {
	w.idle = false
	w.fail(engine.ErrClosed)
}

func (w *Workers) fail(err error) {
	q := w.queue
	if q.workers != w {
		return
	}
	q.progress.merge()
	for _, ref := range slices.SortedFunc(maps.Keys(q.progress.ifStopped), work.Compare) {
		w.Return(ref, q.progress.ifStopped[ref])
	}
	w.scanner.close()
	w.err, w.held, w.stock, q.workers = err, nil, nil, nil
	w.prompt()
	q.topic.Touch()
}

// onDone keeps holding a job that was done elsewhere, while a worker here may be at it.
func (w *Workers) onDone(jobs work.Set) {
	forEachOf(jobs, w.scanner.backlog.byRef, func(ref work.Ref) { w.scanner.remove(w.scanner.backlog.byRef[ref]) })
	forEachOf(jobs, w.held, func(ref work.Ref) {
		if w.held[ref].finished {
			delete(w.held, ref)
		}
	})
	if n := &w.scanner.notices; len(n.waiting) > 0 {
		n.stale = true
	}
}

func (w *Workers) onTries(ref work.Ref) {
	if j := w.scanner.backlog.byRef[ref]; j != nil {
		j.deniedAt = 0
		w.scanner.backlog.delay(j, w.queue.progress.tries[ref].NotBefore)
	}
}

// prepare reads on, and gives back a stock that the workers are slow to take.
func (w *Workers) prepare() {
	t := w.queue.topic
	if err := w.scanner.update(); err != nil {
		started := t.StartRead(err)
		if !started {
			t.Due(t.Env.Now + env.Second) // it has been counted, and the store may yet answer
		}
	}
	if len(w.stock) > 0 && w.demand.overstocked(w.queue.crew.roundTrip()) {
		for _, ref := range w.stock {
			w.release(ref)
		}
		w.stock = nil
	}
}

func (w *Workers) report(mayOffer bool) *work.Report {
	r := &work.Report{Working: w.working, Idle: w.idle, Seeks: w.scanner.notices.seeking(), Lacks: w.scanner.notices.lacks(w.held)}
	if mayOffer && w.err == nil {
		r.Want = min(w.demand.want(len(w.stock), w.idle), work.MaxHeld-len(w.held))
		r.Offer, w.scanner.short = w.demand.offer(&w.scanner.backlog, w.mustWait, r.Want, w.queue.crew.roundTrip())
		if w.scanner.short && !w.scanner.sorting && w.scanner.cursor != nil && w.scanner.cursor.Lag() > 0 {
			w.queue.topic.Due(w.queue.topic.Env.Now + env.Millisecond)
		}
	}
	return r
}

func (w *Workers) mustWait(j *pending) bool {
	return w.queue.progress.claims.done.Has(j.Ref) || w.scanner.notices.holdsUp(j)
}

// locks completes a report that is going to be made.
func (w *Workers) locks() []work.Lock {
	locks := make([]work.Lock, 0, len(w.held))
	for ref, h := range w.held {
		locks = append(locks, work.Lock{Ref: ref, Key: h.key})
	}
	slices.SortFunc(locks, func(a, b work.Lock) int { return work.Compare(a.Ref, b.Ref) })
	w.released = false
	return locks
}

// onRuling takes the arbiter's word, which may answer an offer.
func (w *Workers) onRuling(offer []work.Lock, r *work.Ruling) {
	if w.othersWork != r.OthersWork {
		w.othersWork = r.OthersWork
		w.queue.topic.Env.Call(w.wake)
	}
	w.demand.onRuling(len(offer), r, w.queue.crew.roundTrip())
	w.scanner.notices.onRuling(r)
	granted := r.Granted
	for i, lock := range offer[:min(r.Examined, len(offer))] {
		j, isGranted := w.scanner.backlog.byRef[lock.Ref], len(granted) > 0 && int(granted[0]) == i
		if isGranted {
			granted = granted[1:]
		}
		switch {
		case j == nil || j.held:
			w.released = w.released || isGranted
		case isGranted:
			j.held, w.held[lock.Ref] = true, hold{key: lock.Key}
			w.addToStock(j)
		default:
			j.deniedAt = w.queue.topic.Env.Now
		}
	}
}

// addToStock puts a job before later ones, so that one that another node has given up does not wait behind them.
func (w *Workers) addToStock(j *pending) {
	at := sort.Search(len(w.stock), func(i int) bool {
		other := w.scanner.backlog.byRef[w.stock[i]]
		return other != nil && other.order > j.order
	})
	w.stock = slices.Insert(w.stock, at, j.Ref)
}

// prompt wakes an idle worker if Take has something for it.
func (w *Workers) prompt() {
	if !w.idle {
		return
	}
	if notice, _ := w.scanner.notices.due(); w.err != nil || len(w.stock) > 0 || notice >= 0 {
		w.idle = false
		w.queue.topic.Env.Call(w.wake)
	}
}
