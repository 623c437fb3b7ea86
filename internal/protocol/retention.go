package protocol

import (
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

const (
	// An entry that a child has yet to be sent outstays retention by up to
	// feedGrace and graceBytes, or a small log could lose runs on their way through.
	feedGrace  = second
	graceBytes = 16 << 20
	// slowFor is how long a publisher waits for a child that takes nothing.
	slowFor = 5 * second
	// ageStep is the least time between two trims by age.
	ageStep = second / 4
)

// pacing slows retention, and the publisher, for the children's sake.
type pacing struct {
	// heldUp says that something waits for a feed to move.
	heldUp                 bool
	graceSince             int64
	gracePos               uint64
	slowSince              int64
	slowPos                uint64
	forgetAt, crowdedUntil int64
	ageAt                  int64 // when the oldest entry is next looked at for its age
}

// outruns reports whether a run of that many events and bytes must wait, because
// retention would then remove events that no child has been sent.
func (t *topic) outruns(events, size int) bool {
	log, limit := t.log, &t.n.cfg.Retention
	if log.Events+uint64(events) <= limit.Events && log.Bytes+int64(size) <= limit.Bytes {
		return false
	}
	ahead := uint64(0)
	for _, f := range t.children {
		if f.flowing() {
			ahead = max(ahead, f.pos, log.First)
		}
	}
	if ahead == 0 || ahead >= log.End {
		return false
	}
	entries, err := log.Entries(ahead)
	if err != nil {
		return false
	}
	e := entries[0]
	if log.Count-e.Count+e.Len()+uint64(events) <= limit.Events && log.Offset-e.Offset+e.Size+int64(size) <= limit.Bytes {
		return false
	}
	if t.slowPos != ahead {
		t.slowPos, t.slowSince = ahead, t.n.now
	}
	if t.when(t.slowSince + slowFor) {
		return false
	}
	t.heldUp = true
	return true
}

func (t *topic) size() (events uint64, bytes int64) {
	for _, f := range t.fills.all {
		events, bytes = events+f.log.Events, bytes+f.log.Bytes
	}
	return events + t.log.Events, bytes + t.log.Bytes
}

// oldestLog returns the log that retention takes from.
func (t *topic) oldestLog() *journal.Log {
	return t.fills.oldestIn(t.log)
}

// retention returns the limits that apply to the topic.
func (t *topic) retention() engine.Retention {
	limit := t.n.cfg.Retention
	if !t.has(flagMember) {
		limit.Bytes = limit.RelayBytes
	}
	return limit
}

// retain moves the floor until the topic is within its limits.
func (t *topic) retain(grace bool) {
	n, limit := t.n, t.retention()
	for more := true; more; {
		log := t.oldestLog()
		events, bytes := t.size()
		// The newest entry stays whatever its size, or nobody would ever see it.
		tooBig := bytes > limit.Bytes && (log != t.log || log.End-log.First > 1)
		if !tooBig && events <= limit.Events && (log.First == log.End || !t.when(t.ageAt)) {
			break
		}
		e := t.oldest(log)
		if e == nil {
			break
		}
		expiry := e.Born + int64(limit.Age)
		count := uint64(never)
		if !tooBig && expiry > n.now {
			if events <= limit.Events {
				t.ageAt = max(expiry, n.now+ageStep)
				t.when(t.ageAt)
				break
			}
			count = events - limit.Events
		}
		if grace && log == t.log && bytes <= limit.Bytes+graceBytes && t.inGrace() {
			break
		}
		if log == t.log {
			t.setFlag(flagShallow, tooBig && bytes <= n.cfg.Retention.Bytes)
		}
		more, t.ageAt = t.trimOldest(log, count), 0
	}
	t.forgetRetired()
}

func (t *topic) inGrace() bool {
	behind := uint64(never)
	for _, f := range t.children {
		if f.flowing() && f.pos == t.log.First {
			behind = f.pos
		}
	}
	if behind == never {
		return false
	}
	if t.gracePos != behind {
		t.gracePos, t.graceSince = behind, t.n.now
	}
	if t.when(t.graceSince + feedGrace) {
		return false
	}
	t.heldUp = true
	return true
}

func (t *topic) oldest(log *journal.Log) *journal.Entry {
	e, err := log.Oldest()
	if err != nil && t.n.readFailed(t, err) {
		t.n.setHealth(&t.n.damageErr, err) // a log that cannot shrink must not grow
	}
	return e
}

// trimOldest removes log's oldest durable entry, or at most count of its events. It reports whether there was one.
func (t *topic) trimOldest(log *journal.Log, count uint64) bool {
	e := t.oldest(log)
	if e == nil {
		return false
	}
	t.fills.prepareTrim(log)
	if f := t.fills.at(log, e.Pos); f != nil { // its gaps go together
		t.fills.abandon(f)
		for log.First < f.end && t.trimOldest(log, never) {
		}
		return true
	}
	if e.Kind != journal.Events || count > e.Len() {
		count = e.Len()
	}
	for _, c := range t.cursors {
		c.lose(log, e, count)
	}
	if e.Kind == journal.Events {
		t.counters.Trimmed += count
		if span := &e.Spans[0]; log == t.log && span.Publisher() == t.n.engine {
			t.copies.noteTrim(seqs.Range{First: span.From, Last: span.From + count - 1})
		}
	}
	if count < e.Len() {
		log.TrimEvents(e, count)
	} else {
		log.Trim(e)
		t.n.retained -= e.Size
	}
	return true
}

// enforceTotal takes from the largest topic until all fit. Relayed ones give way first while they have more than a quarter.
func (n *Node) enforceTotal() {
	for limit := n.cfg.Retention.TotalBytes; n.retained > limit; {
		var relayedBytes int64
		for _, t := range n.topics {
			if !t.has(flagMember) {
				relayedBytes += t.log.Bytes
			}
		}
		var largest *topic
		var most int64
		for _, t := range n.topics {
			log := t.oldestLog()
			last := log.Bytes == n.retained && log.End-log.First == 1 // the node's only entry stays
			if _, bytes := t.size(); bytes > most && log.First < log.Synced && !last && (relayedBytes <= limit/4 || !t.has(flagMember)) {
				largest, most = t, bytes
			}
		}
		if largest == nil {
			return
		}
		if largest.oldestLog() == largest.log {
			largest.setFlag(flagShallow, !largest.has(flagMember))
		}
		largest.touch()
		if !largest.trimOldest(largest.oldestLog(), never) {
			return
		}
	}
}
