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
	// open says that every member has said what it holds and has done, or has had the time to. Nothing is granted until then.
	open bool
}

func (l *leading) update() {
	c, q, t := l.crew, l.crew.queue, l.crew.queue.topic
	l.checkOpen()
	own := q.report(l.open)
	ruling := l.rulingFor(nil, own.Working)
	if len(own.Offer) > 0 {
		l.arbiter.setHeld(t.Env.Self, q.locks())
		ruling.Examined, ruling.Granted = l.arbiter.rule(t.Env.Self, own, t.Env.Now)
	}
	q.onRuling(own.Offer, ruling)
	if ruling.Examined > 0 && len(ruling.Granted) == 0 {
		t.Touch() // to offer the next ones
	}
	for _, p := range c.peers {
		if p.linked && (p.owes || l.hasWordFor(p, own.Working)) {
			l.send(p, nil, own.Working)
		}
	}
}

func (l *leading) checkOpen() {
	c := l.crew
	l.open = c.started && !slices.ContainsFunc(c.peers, func(p *peer) bool {
		return p.linked && !p.informed && !c.queue.topic.Due(p.linkedAt+2*p.patience())
	})
}

// hasWordFor reports whether a note is due that the member has not asked for.
func (l *leading) hasWordFor(p *peer, working bool) bool {
	c, t := l.crew, l.crew.queue.topic
	if p.awaited != 0 && !t.Env.Stopped {
		return t.Due(p.repeatAt())
	}
	switch ruling := l.rulingFor(p, working); {
	case !p.informed:
		return t.Due(p.sentAt + max(askAgain, (t.Env.Now-p.linkedAt)/4))
	case ruling.Share != p.ruling.Share || ruling.Shares != p.ruling.Shares || ruling.OthersWork != p.ruling.OthersWork:
		return true
	case p.outbox.isEmpty():
	case t.Env.Stopped:
		return p.sentAt < t.Env.Now
	case c.hurried() || t.Due(p.sentAt+busyNews) || p.report.Idle && t.Due(p.sentAt+idleNews*int64(len(c.peers))):
		return true
	}
	return len(l.arbiter.byMember[p.node]) > 0 && t.Due(p.heardAt+checkEvery)
}

// rulingFor returns a member's share or, given nil, that of this node, of which working says whether it has one.
func (l *leading) rulingFor(member *peer, working bool) *work.Ruling {
	r := &work.Ruling{OthersWork: working && member != nil}
	if working {
		r.Shares = 1
	}
	for _, p := range l.crew.peers {
		if p == member {
			r.Share = r.Shares
		}
		if p.report.Working {
			r.Shares, r.OthersWork = r.Shares+1, r.OthersWork || p != member
		}
	}
	return r
}

// send sends a member its news and, given its report, a ruling on that.
func (l *leading) send(p *peer, report *work.Report, working bool) {
	c, t := l.crew, l.crew.queue.topic
	note := c.begin(p)
	note.Ruling = l.rulingFor(p, working)
	if report != nil && len(report.Offer) > 0 && l.open && !note.More {
		l.arbiter.setHeld(t.Env.Self, c.queue.locks())
		note.Ruling.Examined, note.Ruling.Granted = l.arbiter.rule(p.node, report, t.Env.Now)
	}
	note.More = note.More || !l.open
	note.WantsAnswer = !p.owes || !p.outbox.isEmpty()
	p.ruling = work.Ruling{Share: note.Ruling.Share, Shares: note.Ruling.Shares, OthersWork: note.Ruling.OthersWork}
	c.send(p, note)
}

func (l *leading) onNote(p *peer, note *work.Note) {
	if note.More { // it is making progress, so the wait for it starts again
		p.linkedAt = l.crew.queue.topic.Env.Now
	}
	if r := note.Report; r != nil {
		p.informed, p.report = true, work.Report{Working: r.Working, Idle: r.Idle}
		l.arbiter.setHeld(p.node, r.Held)
	}
	if p.owes {
		l.checkOpen()
		l.send(p, note.Report, l.crew.queue.report(false).Working)
	}
}
