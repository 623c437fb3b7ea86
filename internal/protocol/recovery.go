package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

const (
	// uncalledFor is how long a search goes on, with no holder in reach, once no parent's cut calls for it. The link may only have been reset.
	uncalledFor = 60 * second
	// setAsideAfter of a search bringing nothing, it holds up nobody else, though some carrier has yet to answer.
	setAsideAfter = 5 * second
)

// recovering is the search for what the main log must get past.
type recovering struct {
	search *search
	// calledAt is when a cut last called for it.
	calledAt int64
	// suppliedAt is when any of the topic's searches last got wanted bytes.
	suppliedAt int64
}

// recover fetches what the topic's logs lack, and gives up what the rules allow.
func (t *topic) recover() {
	if t.n.Health() != nil { // no wait may run while nothing can be stored
		t.search, t.surveySearch = nil, nil
		t.fills.stopSearches()
		return
	}
	t.fetchSurveyed()
	g := t.nextGoal()
	if g != nil {
		t.aimAt(g)
	}
	switch s := t.search; {
	case s == nil:
	case s.look() && g != nil:
		t.judgeSearch(s)
	case g == nil && (s.left == 0 || t.when(max(t.calledAt, s.reachedAt)+uncalledFor)):
		t.search = nil
	}
	t.fills.serve()
}

func (t *topic) nextGoal() *goal {
	next := t.restoreGoal
	for _, p := range t.parents {
		switch {
		case p.cut == nil:
		case p.cut.horizon <= t.log.Horizon && len(t.lacking(t.log, p.cut)) == 0:
			p.cut = nil
			p.retry()
		case t.surveysFirst(p.cut):
		case next == nil || t.search != nil && t.search.goal == p.cut:
			next = p.cut
		}
	}
	return next
}

func (t *topic) aimAt(g *goal) {
	t.calledAt = t.n.now
	if t.search != nil && t.search.goal == g {
		return
	}
	t.giveUpForgotten(g)
	if t.search == nil || !t.search.retarget(g) {
		t.search = t.newSearch(t.log, g)
	}
}

func (t *topic) judgeSearch(s *search) {
	later := t.laterEventsWait(s.goal)
	if loss := s.verdict(later, false); loss != nil {
		s.giveUp(loss)
	} else if later && (s.exhausted || t.n.now-s.reachedAt > setAsideAfter) && t.holdsUpOthers(s) {
		t.setAside(s)
	}
}

// laterEventsWait reports whether events beyond g are known, which cannot come until the log is past it.
func (t *topic) laterEventsWait(g *goal) bool {
	if g == t.restoreGoal {
		return len(t.unsealed) > 0
	}
	marks := byPublisher(g.marks)
	for _, p := range t.parents {
		if p.cut == nil {
			continue
		}
		for publisher, c := range p.claims {
			if c.latest.Seq > marks[publisher].Seq && t.lacks(t.log, c.latest) {
				return true
			}
		}
	}
	return false
}

// holdsUpOthers reports whether anybody waits for the search's end who need not: a publish,
// a reader that started after its events, or a child, which can wait for them by its own rules.
func (t *topic) holdsUpOthers(s *search) bool {
	if s.goal == t.restoreGoal {
		return true
	}
	var latest int64
	for _, mark := range s.lacking() {
		latest = max(latest, mark.Time)
	}
	spared := func(c *Cursor) bool { return c.skips(s.goal.born, latest) }
	return slices.ContainsFunc(t.cursors, spared) || slices.ContainsFunc(t.children, func(f *feed) bool {
		p := t.parent(f.link)
		// One of version 1 would wait for only seconds.
		return f.mode != wire.Watch && (p == nil || p.cut == nil) && (f.link.version >= 2 || f.since > s.goal.born)
	})
}

// setAside takes the log past a search's goal without giving anything up. The events get a
// gap's place in the log, and the search goes on into its fill, where only their readers wait.
func (t *topic) setAside(s *search) {
	lacking := s.lacking()
	if !t.roomForMarks(lacking) || !t.fills.makeRoom() {
		return
	}
	t.n.cfg.Log.Info("waiting for events that no node within reach supplies", "topic", t.id, "events", s.left)
	f := t.appendLoss(t.log, &loss{marks: lacking, reason: messages.GapUnavailable, born: s.goal.born})
	f.goal.cause = s.goal.cause
	s.log, s.goal = f.log, f.goal
	f.search, t.search = s, nil
}

// onFetchedPage gives a page to whichever search asked for it.
func (t *topic) onFetchedPage(path []identity.Node, page *wire.Page) {
	if t.search != nil {
		t.search.onPage(path, page)
	}
	if t.surveySearch != nil {
		t.surveySearch.onPage(path, page)
	}
	for _, f := range t.fills.all {
		if f.search != nil && f.search.onPage(path, page) {
			f.revive()
		}
	}
}
