package values

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// One edit applies at most so many events of runs with puts, and about so many bytes. It looks at no more than maxEntries.
const (
	maxApplied      = 512
	maxAppliedBytes = 512 << 10
	maxEntries      = 1024
)

// applier takes the puts in the main log into the table, as they become durable.
type applier struct {
	table *table
	// nextSeq, unless 0, is the first event of the table's next entry that is not applied.
	nextSeq uint64
}

// stretch is some events of one publisher in the log.
type stretch struct {
	publisher identity.Engine
	seqs      seqs.Range
	// pos is that of their entry, whose last event of the publisher is entryEnd.
	pos, entryEnd uint64
	// missed says that the log lacks them, and refused that the table had no room for one of their puts.
	missed, refused bool
	// run is nil unless they may have a put.
	run   *messages.Run
	grant []byte
}

func (a *applier) update() {
	t, log := a.table, a.table.topic.Log
	if t.next < log.First && !t.editing {
		t.next, a.nextSeq, t.unsaved = log.First, 0, true
	}
	if t.next >= log.Synced || !t.canEdit() {
		return
	}
	stretches, next, nextSeq := a.gather()
	if next == t.next && nextSeq == a.nextSeq {
		return
	}
	applied := func() {
		t.next, a.nextSeq, t.unsaved = next, nextSeq, true
		for _, s := range stretches {
			t.coverage.reach(s.publisher, s.seqs.Last)
			switch {
			case s.missed:
				t.coverage.stale = true
			case s.refused:
				t.coverage.noteRefused(s.publisher, s.seqs)
			default:
				t.coverage.add(s.publisher, s.seqs)
			}
		}
	}
	if !slices.ContainsFunc(stretches, func(s stretch) bool { return s.run != nil }) {
		applied()
		if next < log.Synced {
			t.topic.Touch()
		}
		return
	}
	var done int
	var stoppedAt uint64
	t.edit(func(e *edit) (err error) {
		done, stoppedAt, err = e.apply(stretches)
		return err
	}, func(*edit) {
		if done < len(stretches) {
			s := &stretches[done]
			next, nextSeq, s.seqs.Last = s.pos, stoppedAt+1, stoppedAt
			if stoppedAt == s.entryEnd {
				next, nextSeq = s.pos+1, 0
			}
			stretches = stretches[:done+1]
		}
		applied()
	})
}

// gather returns what to apply next, and where that ends. It stops early where it must read the store.
func (a *applier) gather() (stretches []stretch, next, nextSeq uint64) {
	t := a.table.topic
	events, bytes := uint64(0), int64(0)
	for next, nextSeq = a.table.next, a.nextSeq; next < min(t.Log.Synced, a.table.next+maxEntries) && events < maxApplied && bytes < maxAppliedBytes; next, nextSeq = next+1, 0 {
		var body journal.Body
		e, err := t.Log.Entry(next)
		if err == nil && e.Kind == journal.Events {
			body, err = t.Log.Body(e)
		}
		if t.StartRead(err) {
			break
		}
		if err != nil && !t.ReadFailed(err) {
			t.Due(t.Env.Now + retryAfter)
			break
		}
		if e == nil { // it is damaged, and shows as a miss before its publisher's next event
			continue
		}
		for i := range e.Spans {
			span := &e.Spans[i]
			stretches = append(stretches, stretch{publisher: span.Publisher(), pos: next, entryEnd: span.To.Seq, seqs: seqs.Range{First: max(span.From, nextSeq), Last: span.To.Seq}, missed: body.Run == nil})
		}
		if body.Run == nil || !wire.MayPut(body.Run) {
			continue
		}
		s := &stretches[len(stretches)-1]
		s.run = body.Run
		if grant := t.GrantOf(s.publisher); t.ID.Owned && grant != nil {
			s.grant, a.table.private = grant.Bytes(), a.table.private || grant.Private
		}
		if a.table.locked() {
			return nil, a.table.next, a.nextSeq
		}
		if s.seqs.Len() > maxApplied-events {
			s.seqs.Last = s.seqs.First + maxApplied - events - 1
			return stretches, next, s.seqs.Last + 1
		}
		events, bytes = events+s.seqs.Len(), bytes+e.Size
	}
	return stretches, next, nextSeq
}

// apply merges the puts in some stretches. If the edit is spent first, it returns how many are done, and the last seq that it applied of the next.
func (e *edit) apply(stretches []stretch) (done int, stoppedAt uint64, err error) {
	for i := range stretches {
		s, refusals := &stretches[i], e.refusals
		for seq := s.seqs.First; s.run != nil && seq <= s.seqs.Last; seq++ {
			err := e.applyEvent(s, int(seq-s.run.First()))
			s.refused = e.refusals > refusals
			if err != nil || e.spent() {
				return i, seq, err
			}
		}
	}
	return len(stretches), 0, nil
}

func (e *edit) applyEvent(s *stretch, i int) error {
	if !record.MayPut(e.topic, s.run.Attributes(i)) {
		return nil
	}
	if m := s.run.Message(i); e.secret != nil && !e.secret.OpenEvent(s.publisher, &m) || !record.IsPut(m.Attributes) {
		return nil
	}
	v, err := value.Load(s.run.Event(i).Bytes(), s.run.ID(i), s.grant, e.secret)
	if err != nil {
		return nil //nolint:nilerr // a put that breaks a rule is an ordinary event
	}
	return e.merge(v)
}
