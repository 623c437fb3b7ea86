package retention

import (
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// oldest returns log's first entry if that is durable, can be read and is neither spared nor held. The error is a job.
func (r *Retention) oldest(log *journal.Log) (*journal.Entry, error) {
	if log.First >= log.Synced {
		return nil, nil
	}
	e, err := log.Entry(log.First)
	if err == nil && log == r.Topic.Log {
		r.noteOldest(e)
		if r.Spared != nil && r.Spared(e) || r.isHeld() {
			return nil, nil
		}
	}
	if err == nil || job.Of(err) != nil {
		return e, err
	}
	if r.Topic.ReadFailed(err) {
		r.Topic.Env.Storage.SetDamaged(err) // a log that cannot shrink must not grow
	}
	return nil, nil
}

// TrimAll removes every durable entry of log.
func (r *Retention) TrimAll(log *journal.Log) error {
	return r.trimWhile(log, func(*journal.Entry) bool { return true })
}

func (r *Retention) trimWhile(log *journal.Log, more func(oldest *journal.Entry) bool) error {
	for {
		e, err := r.oldest(log)
		if e == nil || !more(e) {
			return err
		}
		if err := r.trimOldest(log, e, env.Never); err != nil {
			return err
		}
	}
}

// trimOldest removes log's oldest entry, e, or at most count of its events. Gaps go together with their fill.
func (r *Retention) trimOldest(log *journal.Log, e *journal.Entry, count uint64) error {
	if err := r.clearBefore(log); err != nil {
		return err
	}
	f := r.Topic.Fills.At(log, e.Pos)
	if f == nil {
		r.trim(log, e, count)
		return nil
	}
	if err := r.dropFill(f); err != nil {
		return err
	}
	for _, gap := range f.Gaps {
		if gap.Pos < log.Synced {
			r.trim(log, gap, env.Never)
		}
	}
	return nil
}

func (r *Retention) trim(log *journal.Log, e *journal.Entry, count uint64) {
	t := r.Topic
	if e.Kind != journal.Events || count > e.Len() {
		count = e.Len()
	}
	r.Readers.Lose(log, e, count)
	if e.Kind == journal.Events {
		t.Counters.Trimmed += count
		if span := &e.Spans[0]; log == t.Log && span.Publisher() == t.Env.Publisher {
			r.OnTrimOwn(seqs.Range{First: span.From, Last: span.From + count - 1})
		}
	}
	if count < e.Len() {
		log.TrimEvents(e, count)
	} else {
		log.Trim(e)
	}
}

// clearBefore leaves no reader before log, so that each is told what it loses there.
func (r *Retention) clearBefore(log *journal.Log) error {
	switch f := r.Topic.Fills.Of(log); f {
	case nil:
		return r.dropPast()
	case r.Topic.Fills.Past:
	default:
		if err := r.clearBefore(f.Parent); err != nil {
			return err
		}
		r.Readers.EnterFill(f)
	}
	return nil
}

// dropFill drops a fill, whose readers miss the rest.
func (r *Retention) dropFill(f *topiclog.Fill) error {
	if err := r.TrimAll(f.Log); err != nil {
		return err
	}
	r.Readers.LoseFill(f)
	r.Topic.Fills.Drop(f)
	return nil
}

func (r *Retention) dropPast() error {
	past := r.Topic.Fills.Past
	if past == nil {
		return nil
	}
	if err := r.dropFill(past); err != nil {
		return err
	}
	r.Topic.SetFlag(topiclog.Shallow, false)
	return nil
}
