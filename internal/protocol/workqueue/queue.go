package workqueue

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// queue is this node's membership of one queue.
type queue struct {
	set      *Set
	topic    *topiclog.Topic
	progress *progress
	crew     crew
	post     post
	// workers is nil while the node has none. It then only keeps up with what is done.
	workers *Workers
	// ruling is the arbiter's last, which it repeats only when that changes.
	ruling *work.Ruling
}

func newQueue(s *Set, p *progress) *queue {
	q := &queue{set: s, topic: s.Topic, progress: p}
	q.crew, q.post = newCrew(q), post{queue: q}
	p.onDone, p.onClaim, p.onClaimDropped, p.onTries, p.onMissedNews = q.onDone, q.onClaim, q.onClaimDropped, q.onTries, q.crew.newSession
	return q
}

func (q *queue) onDone(news work.Set, from *peer) {
	if q.workers != nil {
		q.workers.onDone(news)
	}
	q.passOn(news, from)
}

func (q *queue) onClaim(news work.Set, from *peer) {
	if q.crew.leading != nil {
		q.passOn(news, from)
	}
}

// onClaimDropped ends the delays that were only claimed.
func (q *queue) onClaimDropped(publisher identity.Engine) {
	if q.workers == nil {
		return
	}
	for j := q.workers.scanner.backlog.all.first; j != nil; j = j.inLog.next {
		if j.Publisher == publisher {
			q.workers.onTries(j.Ref)
		}
	}
}

func (q *queue) passOn(news work.Set, from *peer) {
	for _, p := range q.crew.peers {
		if p.linked && p != from {
			p.outbox.addDone(news)
		}
	}
}

func (q *queue) onTries(job work.Ref, from *peer) {
	if q.workers != nil {
		q.workers.onTries(job)
	}
	if q.crew.leading == nil && q.progress.claims.tried.Has(job) {
		return
	}
	for _, p := range q.crew.peers {
		if p.linked && p != from {
			p.outbox.addTries(job)
		}
	}
}

func (q *queue) update() {
	q.progress.update()
	if q.workers != nil {
		q.workers.prepare()
	}
	q.crew.update()
	if q.workers != nil {
		q.workers.prompt()
	}
}

// report says how the node's workers stand, apart from what they hold. With mayOffer, it adds the jobs that they could use.
func (q *queue) report(mayOffer bool) *work.Report {
	if q.workers == nil {
		return &work.Report{}
	}
	return q.workers.report(mayOffer)
}

func (q *queue) locks() []work.Lock {
	if q.workers == nil {
		return nil
	}
	return q.workers.locks()
}

func (q *queue) onRuling(offer []work.Lock, r *work.Ruling) {
	q.ruling = r
	if q.workers != nil {
		q.workers.onRuling(offer, r)
	}
}
