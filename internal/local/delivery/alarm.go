package delivery

import "time"

// alarm has an inbox look at its jobs when one is due to be taken back or tried again.
type alarm struct {
	inbox *inbox
	timer *time.Timer
	at    time.Time
}

func (a *alarm) set(at time.Time) {
	if !a.at.IsZero() && !at.Before(a.at) {
		return
	}
	a.at = at
	if a.timer == nil {
		a.timer = time.AfterFunc(time.Until(at), a.ring)
	} else {
		a.timer.Reset(time.Until(at))
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

func (a *alarm) ring() {
	in := a.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err != nil {
		return
	}
	a.at = time.Time{}
	now := time.Now()
	for _, s := range in.allReaders() {
		if s.worker.ackWait > 0 {
			s.worker.takeBack(now)
		}
		s.worker.reviewTrial(now)
	}
	in.retries.reviewSuspects(now)
	in.retries.admitDue(now)
	in.wakeReaders()
}
