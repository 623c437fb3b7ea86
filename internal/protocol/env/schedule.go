package env

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/list"
)

// Agenda knows which topics need an update, now or later.
type Agenda struct {
	env     *Env
	all     list.Unordered[*Schedule]
	timers  Timers
	byTopic map[identity.Topic]*Schedule
	// touched are updated in this step, and awaiting when a commit ends or makes room.
	touched, awaiting []*Schedule
}

// Add returns the schedule of a new topic, which starts with an update.
func (a *Agenda) Add(id identity.Topic, update func()) *Schedule {
	s := &Schedule{Env: a.env, update: update, due: Never}
	s.timer.Fire, a.byTopic[id] = s.fire, s
	a.all.Add(s)
	s.Touch()
	return s
}

// Remove ends a topic's timers.
func (a *Agenda) Remove(id identity.Topic) {
	s := a.byTopic[id]
	delete(a.byTopic, id)
	a.all.Remove(s)
	s.removed = true
	a.timers.Stop(&s.timer)
}

// Pending reports whether Run has something to do.
func (a *Agenda) Pending() bool { return len(a.touched) > 0 }

// Run updates the touched topics, until updating one touches no other.
func (a *Agenda) Run() {
	for a.Pending() {
		touched := a.touched
		a.touched = nil
		for _, s := range touched {
			s.touched, s.due, s.AwaitsChild = false, Never, false
			s.update()
		}
	}
}

// Tick touches the topics whose timers are due.
func (a *Agenda) Tick() { a.timers.Tick(a.env) }

// ReplanAll calls Replan for every topic.
func (a *Agenda) ReplanAll() {
	for _, s := range a.all.Items {
		s.Replan()
	}
}

func (a *Agenda) touchAwaiting() {
	for _, s := range a.awaiting {
		s.awaitsCommit = false
		s.Touch()
	}
	a.awaiting = nil
}

// Schedule says when one topic is next updated. An update clears the timer, so a part that still waits asks again.
type Schedule struct {
	Env *Env
	// AwaitsChild asks for an update when a child has been sent more.
	AwaitsChild bool

	list.Index
	update                                  func()
	touched, awaitsCommit, loading, removed bool
	due, planAt                             int64
	// timer is at or before due. It is left as it is when an update moves that later.
	timer Timer
}

func (s *Schedule) fire() {
	if s.due != Never && s.Due(s.due) {
		s.Touch()
	}
}

// NextDue returns when the timers that the present or last update has set run out.
func (s *Schedule) NextDue() int64 { return s.due }

// Waits reports whether the topic has asked for an update at anything other than a time.
func (s *Schedule) Waits() bool { return s.touched || s.loading || s.AwaitsChild }

// Touch has the topic updated in this step.
func (s *Schedule) Touch() {
	if !s.touched {
		s.touched = true
		s.Env.Agenda.touched = append(s.Env.Agenda.touched, s)
	}
}

// Due reports whether time at has come, and otherwise has the topic updated then.
func (s *Schedule) Due(at int64) bool {
	if s.Env.Due(at) {
		return true
	}
	s.due = min(s.due, at)
	if !s.removed {
		s.Env.Agenda.timers.Set(&s.timer, at)
	}
	return false
}

// Replan is Touch, and also has the topic choose its parents again. Most updates spare themselves that.
func (s *Schedule) Replan() {
	s.planAt = 0
	s.Touch()
}

// PlanDue is Due, with a Replan when the time comes.
func (s *Schedule) PlanDue(at int64) bool {
	if s.Due(at) {
		return true
	}
	s.planAt = min(s.planAt, at)
	return false
}

// TakePlan reports, once, that the topic must choose its parents again.
func (s *Schedule) TakePlan() bool {
	if !s.Due(s.planAt) {
		return false
	}
	s.planAt = Never
	return true
}

// AwaitCommit has the topic updated when the commit under way ends, or the next one makes room.
func (s *Schedule) AwaitCommit() {
	if !s.awaitsCommit {
		s.awaitsCommit = true
		s.Env.Agenda.awaiting = append(s.Env.Agenda.awaiting, s)
	}
}

// StartRead reports whether err asks for a read of the store. If so the topic is updated after a read,
// when the caller should try again. It may be another part's, since a topic has only one at a time.
func (s *Schedule) StartRead(err error) bool {
	read := job.Of(err)
	if read != nil && !s.loading {
		s.loading = true
		s.Env.Start(read.Then(func() {
			s.loading = false
			s.Touch()
		}))
	}
	return read != nil
}
