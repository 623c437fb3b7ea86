// Package retention moves each topic's floor, so that its logs stay within their limits. It tells
// the readers what they lose, and waits a little for children that are about to be sent it.
package retention

import (
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/readers"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

const (
	// An entry that a child has yet to be sent outstays retention by up to
	// feedGrace and graceBytes, or a small log could lose runs on their way through.
	feedGrace  = env.Second
	graceBytes = 16 << 20
	// childPatience is how long a publisher waits for a child that takes nothing.
	childPatience = 5 * env.Second
	// ageStep is the least time between two trims by age.
	ageStep = env.Second / 4
)

// Children is what retention must know of the neighbours that are sent the log.
type Children interface {
	// Quickest returns the position that the quickest is sent next, or 0 if there is none.
	Quickest() uint64
	// AtFloor reports whether one is sent the oldest entry next.
	AtFloor() bool
	// Forgot says that the log no longer names a publisher.
	Forgot(*journal.Chain)
}

// Retention is that of one topic. A method that must read the store first returns the job for that.
type Retention struct {
	Topic    *topiclog.Topic
	Readers  *readers.Set
	Children Children
	// Total, unless nil, may leave the topic less than its own limit.
	Total *Total
	// OnTrimOwn is told which of this node's events are about to go.
	OnTrimOwn func(seqs.Range)
	// Spared, unless nil, reports whether the main log's oldest entry must stay for now.
	Spared func(*journal.Entry) bool
	// FirstShort returns the seq of this node's first event that is short of the rule's copies, or 0.
	FirstShort func() uint64

	atFloor, quickest standstill
	// ownOldest is the latest of this node's entries that has been seen at the floor.
	ownOldest ownEntry
	// reserved is the topic's part of Total's.
	reserved int64
	// ageAt is when the oldest entry is next looked at for its age, which was then to be at most age.
	ageAt int64
	age   time.Duration
	// forgetAt is when idle publishers are next looked at. Until crowdedUntil, there is no room for another.
	forgetAt, crowdedUntil int64
}

// standstill measures how long a child has stood at one position.
type standstill struct {
	pos   uint64
	since int64
}

// wait reports whether to go on waiting for a child at pos, which it is worth for so long.
func (s *standstill) wait(t *topiclog.Topic, pos uint64, patience int64) bool {
	if s.pos != pos {
		s.pos, s.since = pos, t.Env.Now
	}
	if t.Due(s.since + patience) {
		return false
	}
	t.AwaitsChild = true
	return true
}

// Limits returns those that apply to the topic.
func (r *Retention) Limits() engine.Retention {
	limit := r.Topic.Retention
	if !r.Topic.Has(topiclog.Own) {
		limit.Bytes = limit.RelayBytes
	}
	return limit
}

// limitsWith returns the limits that the node's own log has once so many bytes are added, which the total may lower.
func (r *Retention) limitsWith(charge int64) engine.Retention {
	limit := r.Topic.Retention
	if r.Total != nil && r.Total.wouldTrim(r, charge) {
		limit.Bytes = min(limit.Bytes, r.Topic.Log.Bytes-r.Total.excess())
	}
	return limit
}

// MustWaitForChild reports whether a run of this node, of that many events and bytes,
// must wait, because retention would then remove events that no child has been sent.
func (r *Retention) MustWaitForChild(events, size int) bool {
	t := r.Topic
	charge := t.Env.Disk.Charge(size, events)
	log, limit := t.Log, r.limitsWith(charge)
	if log.Events+uint64(events) <= limit.Events && log.Bytes+charge <= limit.Bytes {
		return false
	}
	pos := r.Children.Quickest()
	if pos == 0 || pos >= log.End {
		return false
	}
	e, err := log.Entry(pos)
	if err != nil {
		return t.StartRead(err)
	}
	fits := log.Count-e.Count+e.Len()+uint64(events) <= limit.Events && log.Offset-e.Offset+e.Size+charge <= limit.Bytes
	return !fits && r.quickest.wait(t, pos, childPatience)
}

// Update brings the topic within its limits. While events are being fetched, it forgets no publisher.
func (r *Retention) Update(fetching bool) {
	t := r.Topic
	t.StartRead(r.Enforce(true))
	r.checkFull()
	r.Recount()
	if keep := t.Env.IdlePublishers; t.Log.Idle > keep+keep/4 && t.Fills.Past == nil && !fetching && t.Due(r.forgetAt) {
		r.forgetAt = t.Env.Now + int64(t.Env.ForgetAfter)/64
		r.forget(keep, nil, false)
	}
}

// Enforce moves the floor until the topic is within its limits or, with grace, until a child is about to be sent the oldest entry.
func (r *Retention) Enforce(grace bool) error {
	t, limit := r.Topic, r.Limits()
	if r.age != limit.Age {
		r.age, r.ageAt = limit.Age, 0
	}
	for {
		log := t.Fills.OldestIn(t.Log)
		events, bytes := t.Size()
		// The newest entry stays whatever its size, or nobody would ever see it.
		tooBig := bytes > limit.Bytes && (log != t.Log || log.End-log.First > 1)
		if !tooBig && events <= limit.Events && (log.First == log.End || !t.Due(r.ageAt)) {
			return nil
		}
		e, err := r.oldest(log)
		if e == nil {
			return err
		}
		count := uint64(env.Never)
		if expiry := max(e.Born, e.Arrived) + int64(limit.Age); !tooBig && expiry > t.Env.Now {
			if events <= limit.Events {
				r.ageAt = max(expiry, t.Env.Now+ageStep)
				t.Due(r.ageAt)
				return nil
			}
			count = events - limit.Events
		}
		if log == t.Log {
			if grace && bytes <= limit.Bytes+graceBytes && r.Children.AtFloor() && r.atFloor.wait(t, log.First, feedGrace) {
				return nil
			}
			t.SetFlag(topiclog.Shallow, tooBig && bytes <= t.Retention.Bytes)
		}
		r.ageAt = 0
		if err := r.trimOldest(log, e, count); err != nil {
			return err
		}
	}
}
