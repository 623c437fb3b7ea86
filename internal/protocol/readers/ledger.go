package readers

import (
	"fmt"
	"maps"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/process/limits"
)

// maxAckedRanges is how many stretches of acknowledged events a durable reader keeps beyond its position.
const maxAckedRanges = 16384

// Ledger is what a durable reader has done beyond its position. It implements [work.Ledger], which describes the methods.
type Ledger struct {
	reader *durable
	ranges int
	tries  map[work.Ref]work.Tries
}

// Progress returns copies.
func (l *Ledger) Progress() (work.Set, map[work.Ref]work.Tries) {
	return maps.Clone(l.reader.acked), maps.Clone(l.tries)
}

// AckAhead records nothing past the limit, so those events come again after a restart.
func (l *Ledger) AckAhead(publisher identity.Engine, events seqs.Range) {
	d := l.reader
	before := d.acked[publisher]
	after := before.With(events)
	if len(after) > len(before) && l.ranges >= maxAckedRanges {
		d.topic.Env.Limits.Note(limits.Acks, fmt.Sprintf("a durable reader has over %d unacknowledged stretches among those that it has acknowledged, so some of those would come again after a restart; acknowledge the oldest events", maxAckedRanges))
		return
	}
	d.acked[publisher], l.ranges = after, l.ranges+len(after)-len(before)
	d.saveSoon()
}

// Passed forgets acknowledgements that the position now stands for.
func (l *Ledger) Passed(publisher identity.Engine, seq uint64) {
	acked := l.reader.acked
	if before := acked[publisher]; len(before) > 0 && before[0].First <= seq {
		acked.Remove(publisher, seqs.Set{{First: 1, Last: seq}})
		l.ranges += len(acked[publisher]) - len(before)
		l.reader.saveSoon()
	}
}

// SetTries keeps at most work.MaxTries.
func (l *Ledger) SetTries(job work.Ref, tries work.Tries) {
	_, known := l.tries[job]
	switch {
	case tries == work.Tries{}:
		delete(l.tries, job)
	case known || len(l.tries) < work.MaxTries:
		l.tries[job] = tries
	default:
		l.reader.topic.Env.Limits.Note(limits.Acks, fmt.Sprintf("a durable reader has over %d failed jobs, so a restart would forget the attempts of some; give it a dead-letter topic", work.MaxTries))
	}
	l.reader.saveSoon()
}

// lose forgets events that retention has taken.
func (l *Ledger) lose(publisher identity.Engine, events seqs.Range) {
	l.Passed(publisher, events.Last)
	for seq := events.First; seq <= events.Last && len(l.tries) > 0; seq++ {
		delete(l.tries, work.Ref{Publisher: publisher, Seq: seq})
	}
}
