package workqueue

import (
	"cmp"
	"container/heap"

	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// pending is a job that has been read from the log, and is not known to be done. It keeps no payload.
type pending struct {
	work.Lock
	origin *origin
	// order is its place among those that have been read.
	order uint64
	// inLog links all of them in the log's order, ofKey those of one key, and inReady those that wait neither for an earlier job of their key nor for a delay.
	inLog, ofKey, inReady links
	// inDelayed is 1 more than its index in backlog.delayed, where it is until notBefore, or 0.
	inDelayed int
	notBefore int64
	// held says that this node has been granted it.
	held bool
	// It was last denied to this node at deniedAt, and first left for another member at leftAt, unless those are 0.
	deniedAt, leftAt int64
}

// origin is where some jobs are: an entry of a log, and the position from which reading comes to them.
type origin struct {
	log    *journal.Log
	entry  uint64
	before messages.Position
	// time is that of their run.
	time int64
}

// read may return a job of package job as its error.
func (o *origin) read() (*messages.Run, error) {
	e, err := o.log.Entry(o.entry)
	if err != nil {
		return nil, err
	}
	body, err := o.log.Body(e)
	return body.Run, err
}

type links struct{ prev, next *pending }

// chain is a list of jobs, through the links that a function picks.
type chain struct{ first, last *pending }

type linksOf func(*pending) *links

func inLog(j *pending) *links   { return &j.inLog }
func ofKey(j *pending) *links   { return &j.ofKey }
func inReady(j *pending) *links { return &j.inReady }

// insert puts j between two neighbours, either of which may be nil.
func (c *chain) insert(of linksOf, prev, j, next *pending) {
	*of(j) = links{prev, next}
	if prev == nil {
		c.first = j
	} else {
		of(prev).next = j
	}
	if next == nil {
		c.last = j
	} else {
		of(next).prev = j
	}
}

func (c *chain) remove(of linksOf, j *pending) {
	l := *of(j)
	*of(j) = links{}
	if l.prev == nil {
		c.first = l.next
	} else {
		of(l.prev).next = l.next
	}
	if l.next == nil {
		c.last = l.prev
	} else {
		of(l.next).prev = l.prev
	}
}

// backlog is the pending jobs of a queue. Of those with one key, only the first is ready.
type backlog struct {
	byRef      map[work.Ref]*pending
	byKey      map[uint64]chain
	all, ready chain
	readyCount int
	delayed    delayHeap
	// lastRetry is the last of the jobs at the front of ready that are there because their delay has ended.
	lastRetry *pending
	added     uint64
}

func newBacklog() backlog {
	return backlog{byRef: map[work.Ref]*pending{}, byKey: map[uint64]chain{}}
}

func (b *backlog) add(j *pending) {
	b.added++
	j.order = b.added
	b.byRef[j.Ref] = j
	b.all.insert(inLog, b.all.last, j, nil)
	if j.Key != 0 {
		same := b.byKey[j.Key]
		same.insert(ofKey, same.last, j, nil)
		b.byKey[j.Key] = same
	}
	if j.ofKey.prev == nil {
		b.enter(j, b.ready.last)
	}
}

// enter takes a job that has become the first of its key. Unless it has a delay, it goes in ready after prev, or first.
func (b *backlog) enter(j, prev *pending) {
	if j.notBefore != 0 {
		heap.Push(&b.delayed, j)
		return
	}
	next := b.ready.first
	if prev != nil {
		next = prev.inReady.next
	}
	b.ready.insert(inReady, prev, j, next)
	b.readyCount++
}

// leave undoes enter, and returns the job after which another would have its place.
func (b *backlog) leave(j *pending) (prev *pending) {
	if j.inDelayed > 0 {
		heap.Remove(&b.delayed, j.inDelayed-1)
		return b.lastRetry
	}
	prev = j.inReady.prev
	if b.lastRetry == j {
		b.lastRetry = prev
	}
	b.ready.remove(inReady, j)
	b.readyCount--
	return prev
}

// delay keeps a job out of ready until a time, or ends its delay if that is 0.
func (b *backlog) delay(j *pending, notBefore int64) {
	j.notBefore = notBefore
	if j.ofKey.prev == nil {
		b.enter(j, b.leave(j))
	}
}

// endDelays makes the jobs ready whose delay is over, ahead of those that have not been tried. It returns when the next one ends.
func (b *backlog) endDelays(now int64) int64 {
	for len(b.delayed) > 0 {
		j := b.delayed[0]
		if j.notBefore > now {
			return j.notBefore
		}
		b.delay(j, 0)
		b.lastRetry = j
	}
	return env.Never
}

func (b *backlog) remove(j *pending) {
	delete(b.byRef, j.Ref)
	b.all.remove(inLog, j)
	if j.ofKey.prev == nil {
		prev := b.leave(j)
		if next := j.ofKey.next; next != nil { // it has waited long enough, so it takes j's place
			b.enter(next, prev)
		}
	}
	if j.Key == 0 {
		return
	}
	same := b.byKey[j.Key]
	same.remove(ofKey, j)
	b.byKey[j.Key] = same
	if same.first == nil {
		delete(b.byKey, j.Key)
	}
}

// delayHeap implements heap.Interface, with the job whose delay ends first at the top.
type delayHeap []*pending

func (h *delayHeap) Len() int { return len(*h) }

func (h *delayHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(a.notBefore, b.notBefore), cmp.Compare(a.order, b.order)) < 0
}

func (h *delayHeap) Swap(i, j int) {
	list := *h
	list[i], list[j] = list[j], list[i]
	list[i].inDelayed, list[j].inDelayed = i+1, j+1
}

func (h *delayHeap) Push(x any) {
	j := x.(*pending)
	*h = append(*h, j)
	j.inDelayed = len(*h)
}

func (h *delayHeap) Pop() any {
	last := len(*h) - 1
	j := (*h)[last]
	(*h)[last], *h, j.inDelayed = nil, (*h)[:last], 0
	return j
}
