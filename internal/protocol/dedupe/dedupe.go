// Package dedupe remembers which event each dedupe ID was first published as.
//
// It must never forget one early, and the wall clock can jump. So it has a clock of its own, which counts only the
// time for which the node has run. IDs are stored in generations of half a window each, which are deleted whole.
package dedupe

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

const (
	// longestStep is the most that the clock takes from one jump of the node's, which ticks every second.
	longestStep = 5 * env.Second
	// saveEvery is the most that a crash sets the clock back, which only makes the window longer.
	saveEvery = 60 * env.Second
)

// Record is a node's dedupe IDs.
type Record struct {
	env *env.Env
	// state has the generations, the oldest first. Its clock was last moved at tickedAt.
	state    pb.StoredDedupe
	tickedAt int64
	// savedClock is the clock as the store has it.
	savedClock int64
	// count is the IDs on record, and reserved those of batches that are under way.
	count, reserved uint64
}

// Load returns the record that the node's store holds. It reads none of its IDs.
func Load(e *env.Env) (*Record, error) {
	r := &Record{env: e, tickedAt: e.Now}
	err := e.Disk.Scan([]byte{journal.KeyDedupe}, func(_, raw []byte) error {
		if proto.Unmarshal(raw, &r.state) != nil {
			return journal.Damaged("the record of dedupe IDs")
		}
		return nil
	})
	r.savedClock = r.state.Clock
	for _, g := range r.state.Generations {
		r.count += g.Count
	}
	return r, err
}

// Len returns how many IDs are on record.
func (r *Record) Len() uint64 { return r.count }

func (r *Record) window() int64 { return int64(r.env.Retention.DedupeWindow) }

func (r *Record) advance() {
	r.state.Clock, r.tickedAt = r.state.Clock+min(r.env.Now-r.tickedAt, longestStep), r.env.Now
}

// Tick forgets the oldest generation once all of it is past the window, and stores the clock now and then.
func (r *Record) Tick() {
	r.advance()
	if list := r.state.Generations; len(list) > 0 && r.state.Clock-list[0].LastAt > r.window() {
		r.env.Disk.Rows.DeleteAll(journal.NumberedKey(journal.KeyDedupeID, list[0].Number))
		r.count -= list[0].Count
		r.state.Generations = slices.Delete(list, 0, 1)
		r.save()
	}
	if r.state.Clock-r.savedClock >= saveEvery {
		r.storeClock()
	}
}

// Stop stores the clock.
func (r *Record) Stop() {
	r.advance()
	r.storeClock()
}

func (r *Record) storeClock() {
	if r.count > 0 {
		r.save()
		r.env.Disk.Rows.CommitSoon()
	}
}

func (r *Record) save() {
	r.savedClock = r.state.Clock
	r.env.Disk.Rows.Put([]byte{journal.KeyDedupe}, append([]byte{}, pb.Marshal(&r.state)...))
}

// Reserve takes room for the IDs of a batch, until release is called.
func (r *Record) Reserve(claims []retry.Claim) (release func(), err error) {
	var count uint64
	for _, claim := range claims {
		if claim != (retry.Claim{}) {
			count++
		}
	}
	if limit := r.env.Retention.DedupeIDs; r.count+r.reserved+count > limit {
		return nil, r.env.Limits.Refuse(limits.DedupeIDs, "the node remembers at most %d dedupe IDs, and has %d; wait for some to pass their window, shorten that (--dedupe-window), or raise the limit (--dedupe-ids)", limit, r.count)
	}
	r.reserved += count
	return func() { r.reserved, count = r.reserved-count, 0 }, nil
}

// Add records the claims of events that have just entered the log, and so in the same commit.
func (r *Record) Add(claims []retry.Claim, events engine.Slice) {
	r.advance()
	s, now, publisher := &r.state, r.state.Clock, events.Run.Publisher()
	if len(s.Generations) == 0 || now-s.Generations[len(s.Generations)-1].FirstAt > r.window()/2 {
		s.Generations = append(s.Generations, &pb.StoredDedupe_Generation{Number: r.env.Random.Uint64(), FirstAt: now})
	}
	g := s.Generations[len(s.Generations)-1]
	for i, claim := range claims {
		if claim == (retry.Claim{}) {
			continue
		}
		id := events.Run.ID(events.From + i)
		r.env.Disk.Rows.Put(key(g.Number, claim), pb.Marshal(&pb.StoredDedupeID{
			Publisher: publisher[:], Seq: events.Run.First() + uint64(events.From+i), EventId: id[:], Content: claim.Content[:], At: now,
		}))
		g.Count, r.count = g.Count+1, r.count+1
	}
	g.LastAt = now
	r.save()
}

func key(generation uint64, claim retry.Claim) []byte {
	return append(journal.NumberedKey(journal.KeyDedupeID, generation), claim.ID[:]...)
}

// Recaller returns a function that finds each claim's first event, among those on record now. It reads the store, on any goroutine.
func (r *Record) Recaller() func([]retry.Claim) ([]retry.First, error) {
	r.advance()
	rows, since := r.env.Disk.Rows.Snapshot(), r.state.Clock-r.window()
	var generations []uint64
	for _, g := range slices.Backward(r.state.Generations) {
		generations = append(generations, g.Number)
	}
	return func(claims []retry.Claim) (firsts []retry.First, err error) {
		firsts = make([]retry.First, len(claims))
		for i, claim := range claims {
			for g := 0; g < len(generations) && claim != (retry.Claim{}) && firsts[i].Seq == 0 && err == nil; g++ {
				readErr := rows.Get(key(generations[g], claim), func(raw []byte) { firsts[i], err = decode(raw, since) })
				err = cmp.Or(readErr, err)
			}
		}
		return firsts, err
	}
}

// decode returns no event for an ID from before since.
func decode(raw []byte, since int64) (first retry.First, err error) {
	var p pb.StoredDedupeID
	d := wire.Decoder{Err: proto.Unmarshal(raw, &p)}
	first.Ref = messages.Ref{Publisher: d.Key(p.Publisher), Seq: p.Seq, ID: d.Key(p.EventId)}
	switch {
	case d.Err != nil || copy(first.Content[:], p.Content) != len(first.Content):
		return first, journal.Damaged("a dedupe ID")
	case p.At < since:
		return retry.First{}, nil
	}
	return first, nil
}
