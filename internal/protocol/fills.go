package protocol

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

const (
	// fillBits are zero in a main log's ID. A fill has the same ID with those set at
	// random, so that a position in one that was dropped means nothing in the next.
	fillBits = 1<<24 - 1
	// A topic has at most maxFills, of which maxOpenFills may be incomplete. Further gaps stay.
	maxFills     = 1024
	maxOpenFills = 64
)

// fills are those of one topic. The gaps in a fill can have fills too.
type fills struct {
	t   *topic
	all []*fill
	// past, unless nil, is the one for what lies behind the floor.
	past *fill
	// silent are the carriers that had not answered when a fill was last given up, at silentAt.
	silent   []identity.Node
	silentAt int64
}

// of returns the fill whose log that is, or nil for the main log.
func (fs *fills) of(log *journal.Log) *fill {
	if log == fs.t.log {
		return nil
	}
	for _, f := range fs.all {
		if f.log == log {
			return f
		}
	}
	return nil
}

// over returns the fill for the entry at pos in log, or nil.
func (fs *fills) over(log *journal.Log, pos uint64) *fill {
	for _, f := range fs.all {
		if f.parent == log && f.first <= pos && pos < f.end {
			return f
		}
	}
	return nil
}

// at returns the fill that starts at pos in log, or nil.
func (fs *fills) at(log *journal.Log, pos uint64) *fill {
	if f := fs.over(log, pos); f != nil && f.first == pos {
		return f
	}
	return nil
}

// logByID returns one of the topic's logs, or nil.
func (t *topic) logByID(id uint64) *journal.Log {
	for _, f := range t.fills.all {
		if f.log.ID == id {
			return f.log
		}
	}
	if id == t.log.ID {
		return t.log
	}
	return nil
}

func (t *topic) hasLog(log *journal.Log) bool { return !t.removed && t.logByID(log.ID) == log }

// compare orders two places as a reader comes to them.
func (fs *fills) compare(a *journal.Log, posA uint64, b *journal.Log, posB uint64) int {
	if a == b {
		return cmp.Compare(posA, posB)
	}
	return slices.Compare(fs.pathTo(a, posA), fs.pathTo(b, posB))
}

func (fs *fills) pathTo(log *journal.Log, pos uint64) []uint64 {
	if f := fs.of(log); f != nil {
		return append(fs.pathTo(f.parent, f.first), pos)
	}
	return []uint64{pos}
}

// add makes log the fill for gaps in parent or, with none, for what lies behind its floor.
func (fs *fills) add(log, parent *journal.Log, gaps []*journal.Entry) *fill {
	f := &fill{
		t: fs.t, log: log, parent: parent, end: parent.First, endCount: parent.FloorCount,
		index: map[identity.Engine]int{}, reason: messages.GapUnavailable, goal: &goal{cause: wire.Skipped},
	}
	fs.all = append(fs.all, f)
	if len(gaps) == 0 {
		fs.past = f
		for _, c := range parent.Chains {
			if c.Floor.Seq > 0 {
				f.addSpan(journal.Span{From: 1, To: c.Floor}, c.FloorBorn)
			}
		}
	}
	for _, e := range gaps {
		f.first, f.end, f.endCount, f.reason = gaps[0].Pos, e.Pos+1, e.Count, e.Reason
		for _, span := range e.Spans {
			f.addSpan(span, e.Born)
		}
	}
	f.complete = len(fs.t.lacking(log, f.goal)) == 0
	return f
}

func (fs *fills) newLog() *journal.Log {
	t := fs.t
	id := t.log.ID
	for t.logByID(id) != nil {
		id = t.log.ID | t.n.random.Uint64()&fillBits
	}
	t.touch()
	return t.n.disk.NewLog(id, t.id)
}

func (fs *fills) openPast() {
	main := fs.t.log
	f := fs.add(fs.newLog(), main, nil)
	f.startChains()
	f.log.SkipForgotten(main.Horizon, main.FloorForgotten)
	fs.t.replan()
}

// open starts a fill for consecutive gaps in parent, unless there is no room.
func (fs *fills) open(parent *journal.Log, gaps []*journal.Entry) *fill {
	if !fs.makeRoom() {
		fs.t.n.overLimit(limits.Fills, "a gap stays, since its topic has too many others that are being filled in; read it on another node")
		return nil
	}
	f := fs.add(fs.newLog(), parent, gaps)
	// A fill counts events from the topic's start, so that a position in it means something once it has gone.
	count := gaps[0].Count - gaps[0].Len()
	if parent == fs.t.log {
		count += eventsBehindFloor(parent) - parent.FloorCount
	}
	f.log.StandFor(parent, f.first, f.end, count)
	f.startChains()
	return f
}

// eventsBehindFloor counts from the topic's start, which the log's own counts do not if it skipped some.
func eventsBehindFloor(log *journal.Log) (count uint64) {
	for _, c := range log.Chains {
		count += c.Floor.Seq
	}
	return count
}

// gapsTogether returns the gap at pos, and those after it that must be filled with it. An import
// has one for each publisher, and only together are they closed under causality.
func (fs *fills) gapsTogether(log *journal.Log, pos uint64) (gaps []*journal.Entry) {
	named := map[identity.Engine]bool{}
	for ; pos < log.End && fs.over(log, pos) == nil; pos++ {
		entries, err := log.Entries(pos)
		if err != nil || entries[0].Kind != journal.Gap || entries[0].Forgotten > 0 || len(entries[0].Spans) == 0 {
			break
		}
		e := entries[0]
		if e.Reason != messages.GapRetention || len(e.Spans) > 1 || named[e.Spans[0].Publisher()] {
			if len(gaps) == 0 {
				gaps = append(gaps, e)
			}
			break
		}
		gaps, named[e.Spans[0].Publisher()] = append(gaps, e), true
	}
	return gaps
}

// reopen starts a fill for gaps that were given up, in case a holder has returned.
func (fs *fills) reopen(log *journal.Log, gaps []*journal.Entry) *fill {
	if fs.t.n.Health() != nil {
		return nil
	}
	f := fs.open(log, gaps)
	if f != nil {
		f.log.SetFlags(flagGivenUp)
	}
	return f
}

// makeRoom reports whether there can be another fill, for which it may drop one that holds nothing and has no reader.
func (fs *fills) makeRoom() bool {
	open := 0
	for _, f := range fs.all {
		if !f.complete {
			open++
		}
	}
	if len(fs.all) < maxFills && open < maxOpenFills {
		return true
	}
	i := slices.IndexFunc(fs.all, func(f *fill) bool { return f != fs.past && f.isEmpty() && f.search == nil })
	if i >= 0 {
		fs.drop(fs.all[i])
	}
	return i >= 0
}

func (fs *fills) serve() {
	for i := 0; i < len(fs.all); i++ { // serving one can open another
		f := fs.all[i]
		if ahead := f.serve(); !ahead && f != fs.past && f.isEmpty() && f.lostBefore() {
			fs.drop(f)
			i--
		}
	}
}

func (fs *fills) stopSearches() {
	for _, f := range fs.all {
		f.search = nil
	}
}

// abandon drops a fill, because retention is about to take its place. Its readers miss the rest.
func (fs *fills) abandon(f *fill) {
	for fs.t.trimOldest(f.log, never) {
	}
	for _, c := range fs.t.cursors {
		if c.log == f.log || c.standsAt(f) {
			c.leave(f, floorMark, messages.GapRetention)
		}
	}
	fs.drop(f)
}

func (fs *fills) abandonPast() {
	if fs.past != nil {
		fs.abandon(fs.past)
		fs.t.setFlag(flagShallow, false)
	}
}

// drop deletes a fill, and those within it.
func (fs *fills) drop(f *fill) {
	for _, inner := range slices.Clone(fs.all) {
		if inner.parent == f.log {
			fs.drop(inner)
		}
	}
	fs.t.n.retained -= f.log.Bytes
	f.log.Drop()
	fs.all = slices.DeleteFunc(fs.all, func(other *fill) bool { return other == f })
	if fs.past == f {
		fs.past = nil
	}
}

func (fs *fills) dropAll() {
	for len(fs.all) > 0 {
		fs.drop(fs.all[0])
	}
}

// oldestIn returns the log that holds the oldest entry of log and the fills within it.
func (fs *fills) oldestIn(log *journal.Log) *journal.Log {
	for _, f := range []*fill{fs.at(log, 0), fs.at(log, log.First)} {
		if f != nil && f.log.First < f.log.End {
			return fs.oldestIn(f.log)
		}
	}
	return log
}

// prepareTrim runs before retention takes log's oldest entry. It leaves no reader
// before log, so that each is told what it loses.
func (fs *fills) prepareTrim(log *journal.Log) {
	switch f := fs.of(log); f {
	case nil:
		fs.abandonPast()
	case fs.past:
	default:
		fs.prepareTrim(f.parent)
		for _, c := range fs.t.cursors {
			if c.standsAt(f) {
				c.enterFill(f)
			}
		}
	}
}

// load takes the topic's stored logs other than the main one.
func (fs *fills) load(logs []*journal.Log) error {
	for _, log := range logs {
		parent := fs.t.log
		if i := slices.IndexFunc(logs, func(other *journal.Log) bool { return other.ID == log.Parent }); i >= 0 {
			parent = logs[i]
		}
		var gaps []*journal.Entry
		for pos := log.ParentFirst; pos < log.ParentEnd; pos++ {
			if parent.ID != log.Parent || pos < parent.First || pos >= parent.End {
				return journal.Damaged("the place of log %x", log.ID)
			}
			entries, err := parent.Entries(pos)
			if err != nil {
				return err
			}
			gaps = append(gaps, entries[0])
		}
		fs.add(log, parent, gaps)
	}
	return nil
}
