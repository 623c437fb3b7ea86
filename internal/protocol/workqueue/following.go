package workqueue

import (
	"cmp"

	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
)

// following is a node's part while another is the arbiter.
type following struct {
	crew    *crew
	arbiter *peer
	// inSync says that the arbiter has passed on all that it knows. Until then, and after an offer that got no ruling, it is asked at askAt.
	inSync bool
	askAt  int64
	// mustCheck says that another member takes this node for the arbiter, so the real one may have gone.
	mustCheck bool
	// holds says that the arbiter takes the node to hold jobs.
	holds bool
}

func (f *following) update() {
	c, q, t, p := f.crew, f.crew.queue, f.crew.queue.topic, f.arbiter
	last := t.Env.Stopped && !p.outbox.newer.isEmpty() && p.sentAt < t.Env.Now
	if p.awaited != 0 && !last && !t.Due(p.repeatAt()) {
		return
	}
	mayAsk := t.Due(f.askAt)
	report := q.report(c.started && mayAsk)
	released := f.holds && (q.workers == nil || q.workers.released)
	wantsAnswer := p.awaited != 0 || !p.outbox.isEmpty() || len(report.Offer) > 0 || released || f.mustCheck || !f.inSync && mayAsk ||
		report.Working != p.report.Working || report.Idle && !p.report.Idle || !report.Seeks.Equal(p.report.Seeks) || !report.Lacks.Equal(p.report.Lacks)
	if !wantsAnswer && !p.owes {
		return
	}
	note := c.begin(p)
	note.WantsAnswer, f.mustCheck, p.offer = wantsAnswer, false, nil
	if !note.More { // a job leaves the report only together with word that it is done
		report.Held = q.locks()
		note.Report, p.offer, p.report = report, report.Offer, report.Standing()
		f.holds = len(report.Held) > 0
	}
	c.send(p, note)
}

// onNote is told whether the note answers the last one to its sender.
func (f *following) onNote(p *peer, note *work.Note, answers bool) {
	if p != f.arbiter {
		f.mustCheck = f.mustCheck || note.Report != nil
		return
	}
	var offer []work.Lock
	if answers {
		offer, p.offer = p.offer, nil
	}
	ruling := cmp.Or(note.Ruling, &work.Ruling{})
	f.inSync = note.Ruling != nil && !note.More && f.crew.isCurrent(note)
	f.holds = f.holds || len(ruling.Granted) > 0
	if answers && (!f.inSync || len(offer) > 0 && ruling.Examined == 0) {
		now := f.crew.queue.topic.Env.Now
		f.askAt = now + min(max(askAgain, (now-p.linkedAt)/4), 10*env.Second)
	}
	if f.inSync && len(offer) == 0 {
		f.askAt = 0
	}
	if note.Ruling != nil {
		f.crew.queue.onRuling(offer, ruling)
	}
}
