package workqueue

import (
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// pending is a job that has been read from the log, and is not known to be done. It keeps no payload.
type pending struct {
	work.Lock
	origin *origin
	// inLog links all of them in the log's order, ofKey those of one key, and inReady those that no earlier job of their key holds up.
	inLog, ofKey, inReady links
	// held says that this node has been granted it.
	held bool
	// It is not offered before offerAt. It was first left for another member at leftAt, unless that is 0.
	offerAt, leftAt int64
}

// origin is where some jobs are: an entry of a log, and the position from which reading comes to them.
type origin struct {
	log    *journal.Log
	entry  uint64
	before messages.Position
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
}

func newBacklog() backlog {
	return backlog{byRef: map[work.Ref]*pending{}, byKey: map[uint64]chain{}}
}

func (b *backlog) add(j *pending) {
	b.byRef[j.Ref] = j
	b.all.insert(inLog, b.all.last, j, nil)
	if j.Key != 0 {
		same := b.byKey[j.Key]
		same.insert(ofKey, same.last, j, nil)
		b.byKey[j.Key] = same
	}
	if j.ofKey.prev == nil {
		b.ready.insert(inReady, b.ready.last, j, nil)
		b.readyCount++
	}
}

func (b *backlog) remove(j *pending) {
	delete(b.byRef, j.Ref)
	b.all.remove(inLog, j)
	if j.ofKey.prev == nil {
		if next := j.ofKey.next; next != nil { // it has waited long enough, so it takes j's place
			b.ready.insert(inReady, j, next, j.inReady.next)
			b.readyCount++
		}
		b.ready.remove(inReady, j)
		b.readyCount--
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
