package readers

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/place"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/messages"
)

// start places a new bookmark. The error may be a job.
func (b *bookmark) start(start messages.Start) error {
	t, after := b.topic, place.Of(start.After)
	switch {
	case after.Count > 0 || after.Log == t.Log.ID && !start.After.IsZero():
		return b.resume(after)
	case !start.After.IsZero(): // nothing had been read, so it does not matter from which log
		b.at.Since, b.at.ByTime = after.Since, after.ByTime
	case start.Beginning:
	case !start.Time.IsZero():
		b.at.Since, b.at.ByTime = env.Nanos(start.Time), true
	case !start.NowAsOf.IsZero():
		b.at.Since = min(env.Nanos(start.NowAsOf), t.Env.Now)
	default:
		b.at.Since = t.Env.Now
		b.moveTo(t.Log, t.Log.Synced, t.Log.SyncedCount)
		return nil
	}
	log, needsPast := t.Log, !b.skipsFloors(t.Log)
	if needsPast && t.Fills.Past == nil && t.Has(topiclog.Shallow) {
		t.Fills.OpenPast()
	}
	if needsPast && t.Fills.Past != nil {
		log = t.Fills.Past.Log
	}
	b.enter(log)
	if !b.skips(log.FloorBorn, log.Horizon) {
		b.missed.add(messages.Gap{Count: log.FloorForgotten, Reason: messages.GapRetention})
	}
	for _, chain := range log.Chains {
		if !b.skipsFloor(chain) {
			b.miss(chain.Publisher, 1, chain.Floor.Seq, messages.GapRetention)
		}
	}
	if log == t.Log && !slices.ContainsFunc(log.Chains, func(chain *journal.Chain) bool { return !b.skips(chain.Born, chain.Top.Time) }) {
		b.moveTo(log, log.Synced, log.SyncedCount)
	}
	b.passOver()
	return nil
}

// resume starts after a saved position. What retention has taken since is known
// by its number, and also by name if it can only be one publisher's.
func (b *bookmark) resume(at place.Place) (err error) {
	log, floorCount := logOfPosition(b.topic, at)
	beyond := at.Entry > log.Synced || at.Count > log.SyncedCount
	if at.Log != log.ID {
		beyond = at.Count > floorCount+log.Forgotten
	}
	if at.Log&^topiclog.FillBits != b.topic.Log.ID || beyond {
		return fmt.Errorf("%w: it is from another node or topic, or this node's log has been replaced; start from the beginning or from now", engine.ErrForeignPosition)
	}
	inLog := at.Log == log.ID && log.First <= at.Entry
	var next *journal.Entry
	if inLog && at.Entry < log.Synced && (at.Tag != 0 || at.Seq == 0) {
		next, err = log.Entry(at.Entry)
		if err != nil {
			return err
		}
	}
	if inLog && at.Tag != 0 && (next == nil || tagOf(next) != at.Tag) {
		return fmt.Errorf("%w: this node's log has been restored from a backup since; start from the beginning, a time or now", engine.ErrForeignPosition)
	}
	at.Tag = 0
	b.log, b.at = log, at
	if !inLog || at.Count < floorCount {
		gone, count := topiclog.MarksOf(log, topiclog.Floor), floorCount-min(at.Count, floorCount)
		switch {
		case b.skipsFloors(log) && b.skips(log.FloorBorn, log.Horizon):
		case len(gone) == 1 && count <= gone[0].Seq:
			b.miss(gone[0].Head.Publisher, gone[0].Seq-count+1, gone[0].Seq, messages.GapRetention)
		default:
			b.missed.add(messages.Gap{Count: count, Reason: messages.GapRetention})
		}
		b.enter(log)
		return nil
	}
	// The position may stand at a floor inside a run, which a crash has since moved back. Its gap stays final.
	if at.Seq == 0 && next != nil && next.Kind == journal.Events && at.Count < next.Count && next.Count-at.Count < next.Len() {
		b.at.Seq = next.Spans[0].To.Seq - (next.Count - at.Count)
	}
	return nil
}

// logOfPosition returns the log in which a saved position goes on, and the count of its floor as the position counts.
func logOfPosition(t *topiclog.Topic, at place.Place) (log *journal.Log, floorCount uint64) {
	if log := t.Fills.LogByID(at.Log); log != nil {
		return log, log.FloorCount
	}
	// It is from a fill that retention has taken, which may have been within one that is left.
	log, floorCount = t.Log, topiclog.EventsBehindFloor(t.Log)
	if past := t.Fills.Past; past != nil && at.Count <= topiclog.EventsBehindFloor(past.Log) {
		log, floorCount = past.Log, topiclog.EventsBehindFloor(past.Log)
	}
	for f := t.Fills.At(log, log.First); f != nil && at.Count > floorCount; f = t.Fills.At(log, log.First) {
		log, floorCount = f.Log, f.Log.FloorCount
	}
	return log, floorCount
}

// tagOf returns a few bits of an entry's content, by which a position in it notices that the log has been replaced.
func tagOf(e *journal.Entry) uint64 {
	if e.Kind != journal.Events {
		return 0
	}
	return uint64(binary.BigEndian.Uint32(e.Spans[0].To.Head.ID[:]))
}

func position(at place.Place) messages.Position { return place.Seal[messages.Position](at) }
