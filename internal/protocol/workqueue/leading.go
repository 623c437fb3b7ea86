package workqueue

import (
	"slices"

	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
)

const (
	// The arbiter passes news on within idleNews, for each member, to one that waits for a job, and otherwise within busyNews.
	idleNews = 2 * env.Millisecond
	busyNews = 200 * env.Millisecond
	// checkEvery is how often it wants to hear from a member that holds jobs.
	checkEvery = env.Second
	// askAgain is the pause before it asks a member again that did not report.
	askAgain = 100 * env.Millisecond
)

// leading is a node's part while it is the arbiter.
type leading struct {
	crew    *crew
	arbiter *arbiter
	// inSync says that every member has said what it holds and has done, or has had the time to. Nothing is granted until then.
	inSync bool
}

func (l *leading) update() {
	c, q, t := l.crew, l.crew.queue, l.crew.queue.topic
	l.checkSync()
	own := q.report(l.inSync)
	ruling := l.rulingFor(nil, own)
	if len(own.Offer) > 0 {
		l.arbiter.setHeld(t.Env.Self, q.locks())
		ruling.Examined, ruling.Granted = l.arbiter.rule(t.Env.Self, own, t.Env.Now)
	}
	q.onRuling(own.Offer, ruling)
	if ruling.Examined > 0 && len(ruling.Granted) == 0 {
		t.Touch() // to offer the next ones
	}
	for _, p := range c.peers {
		if p.linked && (p.owes || l.hasWordFor(p, own)) {
			l.send(p, nil, own)
		}
	}
}

func (l *leading) checkSync() {
	c := l.crew
	l.inSync = c.started && !slices.ContainsFunc(c.peers, func(p *peer) bool {
		return p.linked && !p.reported && !c.queue.topic.Due(p.linkedAt+2*p.patience())
	})
}

// hasWordFor reports whether a note is due that the member has not asked for.
func (l *leading) hasWordFor(p *peer, own *work.Report) bool {
	c, t := l.crew, l.crew.queue.topic
	if p.awaited != 0 && !t.Env.Stopped {
		return t.Due(p.repeatAt())
	}
	switch ruling := l.rulingFor(p, own); {
	case !p.reported:
		return t.Due(p.sentAt + max(askAgain, (t.Env.Now-p.linkedAt)/4))
	case !ruling.StandsAs(&p.ruling):
		return true
	case p.outbox.isEmpty():
	case t.Env.Stopped:
		return p.sentAt < t.Env.Now
	case c.hurried() || t.Due(p.sentAt+busyNews) || p.report.Idle && t.Due(p.sentAt+idleNews*int64(len(c.peers))):
		return true
	}
	return len(l.arbiter.byMember[p.node]) > 0 && t.Due(p.heardAt+checkEvery)
}

// rulingFor returns the part of a ruling that answers no offer. It is for a member or, given nil, for this node, whose report is own.
func (l *leading) rulingFor(member *peer, own *work.Report) *work.Ruling {
	r, receiver := &work.Ruling{}, own
	if member != nil {
		receiver = &member.report
	}
	if l.inSync {
		r.Lost = receiver.Seeks
	}
	count := func(report *work.Report) {
		if report == receiver {
			r.Share = r.Shares
		} else {
			r.Sought = r.Sought.Union(report.Seeks)
		}
		if report.Working {
			r.Shares++
		}
		if report.Working && report != receiver {
			r.OthersWork, r.Lost = true, r.Lost.Intersection(report.Lacks)
		}
	}
	count(own)
	for _, p := range l.crew.peers {
		count(&p.report)
	}
	if !receiver.Working {
		r.Sought = nil
	}
	r.Sought, r.Lost = r.Sought.First(work.MaxNews), r.Lost.First(work.MaxNews)
	return r
}

// send sends a member its news and, given its report, a ruling on that.
func (l *leading) send(p *peer, report *work.Report, own *work.Report) {
	c, t := l.crew, l.crew.queue.topic
	note := c.begin(p)
	note.Ruling = l.rulingFor(p, own)
	if report != nil && len(report.Offer) > 0 && l.inSync && !note.More {
		l.arbiter.setHeld(t.Env.Self, c.queue.locks())
		note.Ruling.Examined, note.Ruling.Granted = l.arbiter.rule(p.node, report, t.Env.Now)
	}
	note.More = note.More || !l.inSync
	note.WantsAnswer = !p.owes || !p.outbox.isEmpty()
	p.ruling = *note.Ruling
	c.send(p, note)
}

func (l *leading) onNote(p *peer, note *work.Note) {
	if note.More { // it is making progress, so the wait for it starts again
		p.linkedAt = l.crew.queue.topic.Env.Now
	}
	if r := note.Report; r != nil {
		p.reported, p.report = p.reported || l.crew.isCurrent(note), r.Standing()
		l.arbiter.setHeld(p.node, r.Held)
	}
	if p.owes {
		l.checkSync()
		l.send(p, note.Report, l.crew.queue.report(false))
	}
}
