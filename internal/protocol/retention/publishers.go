package retention

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// Publishers come and go, so a log cannot name them all for ever. One with no
// retained event is forgotten when many newer ones are like it, and never within
// Config.ForgetAfter of its last. What is left is a count of events, and a
// horizon: no run from before it is taken from a publisher that the log does not know.

// RoomFor makes room in the log for the publishers of marks, if it must and can, by letting old events go
// until their publishers can be forgotten. It forgets none of marks. The error is a job, or a refusal that has been counted.
func (r *Retention) RoomFor(marks ...wire.Mark) error {
	t, log := r.Topic, r.Topic.Log
	if len(log.Chains)+len(marks) <= messages.MaxPublishers {
		return nil
	}
	spare, newcomers := map[*journal.Chain]bool{}, 0
	for _, mark := range marks {
		if c := log.Chain(mark.Head.Publisher); c != nil {
			spare[c] = true
		} else {
			newcomers++
		}
	}
	excess := func() int { return len(log.Chains) + newcomers - messages.MaxPublishers }
	if excess() > 0 && t.Env.Now >= r.crowdedUntil {
		wanted := excess() + t.Env.IdlePublishers
		err := r.trimWhile(log, func(e *journal.Entry) bool { return log.Idle < wanted && e.Born < t.Env.ForgetBefore() })
		if err == nil {
			err = r.dropPast()
		}
		if err != nil {
			return err // with no Touch, or an update that asks for this read would follow itself for ever
		}
		t.Touch()
		r.forget(max(log.Idle-wanted, 0), spare, true)
		if excess() > 0 {
			r.crowdedUntil = t.Env.Now + env.Second
		}
	}
	if excess() > 0 {
		return t.Env.Limits.Refuse(limits.Publishers, "the topic has had %d publishers within a day, which is the limit; reuse a publisher key, or try again later", messages.MaxPublishers)
	}
	return nil
}

// RoomForPublisher is RoomFor one publisher.
func (r *Retention) RoomForPublisher(publisher identity.Engine) error {
	return r.RoomFor(wire.Mark{Head: messages.Head{Ref: messages.Ref{Publisher: publisher}}})
}

func (r *Retention) forget(keep int, spare map[*journal.Chain]bool, full bool) {
	t := r.Topic
	spared := func(c *journal.Chain) bool { return spare[c] || c.Publisher == t.Env.Publisher }
	for _, c := range t.Log.Forget(keep, spared, t.Env.ForgetBefore(), full) {
		delete(t.Frontier, c.Publisher)
		r.Children.Forgot(c)
	}
}
