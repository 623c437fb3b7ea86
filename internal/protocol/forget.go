package protocol

import (
	"fmt"

	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// Publishers come and go, so a log cannot name them all for ever. One with no
// retained event is forgotten when many newer ones are like it, and never within
// Config.ForgetAfter of its last. What is left is a count of events, and a
// horizon: no run from before it is taken from a publisher that the log does not know.

const maxPublishers = messages.MaxPublishers

var tooManyPublishers = fmt.Sprintf("the topic has had %d publishers within a day, which is the limit; reuse a publisher key, or try again later", maxPublishers)

// oldEnough returns the time before which events may lie behind a horizon.
func (n *Node) oldEnough() int64 { return n.now - int64(n.cfg.ForgetAfter) }

func (t *topic) forgetRetired() {
	// With a past or a fetch under way, chains that look idle are still needed.
	if keep := t.n.cfg.RetiredPublishers; t.log.Retired > keep+keep/4 && t.fills.past == nil && t.search == nil && t.surveySearch == nil && t.when(t.forgetAt) {
		t.forgetAt = t.n.now + int64(t.n.cfg.ForgetAfter)/64
		t.forget(keep, nil, false)
	}
}

func (t *topic) roomForPublisher() bool { return t.roomForPublishers(1, nil) }

// roomForPublishers makes room if it must and can, by letting old events go until their publishers can be forgotten.
func (t *topic) roomForPublishers(count int, spare map[*journal.Chain]bool) bool {
	log := t.log
	excess := len(log.Chains) + count - maxPublishers
	if excess <= 0 || t.n.now < t.crowdedUntil {
		return excess <= 0
	}
	wanted := excess + t.n.cfg.RetiredPublishers
	for log.Retired < wanted {
		if e := t.oldest(log); e == nil || e.Born >= t.n.oldEnough() || !t.trimOldest(log, never) {
			break
		}
	}
	t.fills.abandonPast()
	t.forget(max(log.Retired-wanted, 0), spare, true)
	t.touch()
	if len(log.Chains)+count > maxPublishers {
		t.crowdedUntil = t.n.now + second
	}
	return t.n.now >= t.crowdedUntil
}

func (t *topic) forget(keep int, spare map[*journal.Chain]bool, pressed bool) {
	spared := func(c *journal.Chain) bool { return spare[c] || c.Publisher == t.n.engine }
	for _, c := range t.log.Forget(keep, spared, t.n.oldEnough(), pressed) {
		delete(t.frontier, c.Publisher)
		for _, f := range t.children {
			if seen := f.view.chain[c.Publisher]; seen != nil {
				f.view.forgotten += min(seen.seq, c.Top.Seq)
				delete(f.view.chain, c.Publisher)
			}
		}
	}
}
