package protocol

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

func (c *Cursor) start(start messages.Start) error {
	t, after := c.t, place.Of(start.After)
	switch {
	case after.Count > 0 || after.Log == t.log.ID && !start.After.IsZero():
		return c.resume(after)
	case !start.After.IsZero(): // nothing had been read, so it does not matter from which log
		c.at.Since, c.at.ByTime = after.Since, after.ByTime
	case start.Beginning:
	case !start.Time.IsZero():
		c.at.Since, c.at.ByTime = nanos(start.Time), true
	case !start.NowAsOf.IsZero():
		c.at.Since = min(nanos(start.NowAsOf), t.n.now)
	default:
		c.log, c.at = t.log, place.Place{Log: t.log.ID, Entry: t.log.Synced, Count: t.log.SyncedCount, Since: t.n.now}
		return nil
	}
	needsPast := !c.skipsFloors(t.log)
	if needsPast && t.fills.past == nil && t.has(flagShallow) {
		t.fills.openPast()
	}
	c.enter(t.log)
	if needsPast && t.fills.past != nil {
		c.enter(t.fills.past.log)
	}
	log := c.log
	if !c.skips(log.FloorBorn, log.Horizon) {
		c.missed.add(messages.Gap{Count: log.FloorForgotten, Reason: messages.GapRetention})
	}
	for _, chain := range log.Chains {
		if !c.skipsFloor(chain) {
			c.miss(chain.Publisher, 1, chain.Floor.Seq, messages.GapRetention)
		}
	}
	if log == t.log && !slices.ContainsFunc(log.Chains, func(chain *journal.Chain) bool { return !c.skips(chain.Born, chain.Top.Time) }) {
		c.at.Entry, c.at.Count = log.Synced, log.SyncedCount
	}
	c.passOver()
	return nil
}

// passOver moves past events from before the reader's start as they come, so
// that they do not count as its lag. Those only in the store wait for Read.
func (c *Cursor) passOver() {
	for c.err == nil && c.at.Since > 0 && c.at.Entry < c.log.Synced && (c.log != c.t.log || c.at.Entry < c.end) {
		e := c.log.Cached(c.at.Entry)
		if e == nil || e.Kind != journal.Events || !c.skips(e.Born, e.Spans[0].To.Time) {
			return
		}
		c.at.Entry, c.at.Seq, c.at.Count = e.Pos+1, 0, e.Count
		c.changed()
	}
}

// resume starts after a saved position. What retention has taken since is known
// by its number, and also by name if it can only be one publisher's.
func (c *Cursor) resume(at place.Place) error {
	t := c.t
	log, floorCount := t.logOfPosition(at)
	beyond := at.Entry > log.Synced || at.Count > log.SyncedCount
	if at.Log != log.ID {
		beyond = at.Count > floorCount+log.Forgotten
	}
	if at.Log&^fillBits != t.log.ID || beyond {
		return fmt.Errorf("%w: it is from another node or topic, or this node's log has been replaced; start from the beginning or from now", engine.ErrForeignPosition)
	}
	if at.Log == log.ID && at.Tag != 0 && log.First <= at.Entry {
		var entries []*journal.Entry
		var err error
		if at.Entry < log.Synced {
			if entries, err = log.Entries(at.Entry); err != nil {
				return err
			}
		}
		if len(entries) == 0 || tagOf(entries[0]) != at.Tag {
			return fmt.Errorf("%w: this node's log has been restored from a backup since; start from the beginning, a time or now", engine.ErrForeignPosition)
		}
	}
	at.Tag = 0
	gone := marksOf(log, floorMark)
	c.log, c.at = log, at
	if at.Log != log.ID || at.Entry < log.First || at.Count < floorCount {
		count := floorCount - min(at.Count, floorCount)
		switch {
		case c.skipsFloors(log) && c.skips(log.FloorBorn, log.Horizon):
		case len(gone) == 1 && count <= gone[0].Seq:
			c.miss(gone[0].Head.Publisher, gone[0].Seq-count+1, gone[0].Seq, messages.GapRetention)
		default:
			c.missed.add(messages.Gap{Count: count, Reason: messages.GapRetention})
		}
		c.enter(log)
		return nil
	}
	if at.Seq == 0 && at.Entry < log.Synced {
		// The position may stand at a floor inside a run, which a crash has since moved back. Its gap stays final.
		entries, err := log.Entries(at.Entry)
		if err != nil {
			return err
		}
		if e := entries[0]; e.Kind == journal.Events && at.Count < e.Count && e.Count-at.Count < e.Len() {
			c.at.Seq = e.Spans[0].To.Seq - (e.Count - at.Count)
		}
	}
	return nil
}

// logOfPosition returns the log in which a saved position goes on, and the count of its floor as the position counts.
func (t *topic) logOfPosition(at place.Place) (log *journal.Log, floorCount uint64) {
	if log = t.logByID(at.Log); log != nil {
		return log, log.FloorCount
	}
	// It is from a fill that retention has taken, which may have been within one that is left.
	log, floorCount = t.log, eventsBehindFloor(t.log)
	if past := t.fills.past; past != nil && at.Count <= eventsBehindFloor(past.log) {
		log, floorCount = past.log, eventsBehindFloor(past.log)
	}
	for f := t.fills.at(log, log.First); f != nil && at.Count > floorCount; f = t.fills.at(log, log.First) {
		log, floorCount = f.log, f.log.FloorCount
	}
	return log, floorCount
}

func tagOf(e *journal.Entry) uint64 {
	if e.Kind != journal.Events {
		return 0
	}
	return uint64(binary.BigEndian.Uint32(e.Spans[0].To.Head.ID[:]))
}

// skips reports whether an event is from before the reader's start. For "now",
// the publisher's clock and the age that peers measured must both say so.
func (c *Cursor) skips(born, published int64) bool {
	return published < c.at.Since && (c.at.ByTime || born < c.at.Since)
}

func (c *Cursor) skipsFloor(chain *journal.Chain) bool {
	return chain.Floor.Seq == 0 || c.skips(chain.FloorBorn, chain.Floor.Time)
}

func (c *Cursor) skipsFloors(log *journal.Log) bool {
	return !slices.ContainsFunc(log.Chains, func(chain *journal.Chain) bool { return !c.skipsFloor(chain) })
}
