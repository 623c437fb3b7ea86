package delivery

import (
	"cmp"
	"context"

	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/internal/local/topics"
	"github.com/hearsay/hearsay/messages"
)

// queue returns the source's work queue, or nil if it has another kind of cursor or has ended.
func (src *source) queue() work.Queue {
	if src.inbox.options.Queue == "" {
		return nil
	}
	queue, _ := src.cursor.(work.Queue)
	return queue
}

// ledger returns the record of a durable reader, or nil.
func (src *source) ledger() work.Ledger {
	if src.inbox.options.Durable == "" {
		return nil
	}
	ledger, _ := src.cursor.(work.Ledger)
	return ledger
}

func openQueue(ctx context.Context, env *shared.Env, options work.QueueOptions) (cursor, error) {
	queues, err := shared.Ability[work.Queues](env, "queues")
	if err != nil {
		return nil, err
	}
	return queues.OpenQueue(ctx, options)
}

// queueKey returns 0 unless the options are those of a queue.
func (o *Options) queueKey() wire.QueueKey {
	if o.Queue == "" {
		return 0
	}
	if o.Unordered { // a name has no control character, so no other queue has this key
		return work.KeyOf(o.Queue+"\x01", o.Keys, o.Publishers)
	}
	return work.KeyOf(o.Queue, o.Keys, o.Publishers)
}

// readJob is read for a work queue. It takes one job, so that the rest stay free for other nodes.
func (src *source) readJob(round []span, queue work.Queue) (_ []span, size int) {
	add := func(s span) {
		s.label = src.label
		round = append(round, s)
	}
	job, err := queue.Take()
	src.learnLabel(job != nil)
	if err == nil && job != nil && job.Run != nil {
		err = src.loadSecret(job.Slice)
	}
	if err != nil {
		src.end(err, add)
		return round, 0
	} else if job == nil {
		return round, 0
	}
	src.markReady()
	s := span{chunk: &chunk{source: src, topic: src.topic.ID, item: job.Item}, from: job.From, to: job.To}
	if job.Run == nil {
		missed := cmp.Or(job.Gap, &messages.Gap{}).Count // a fork has none
		src.taken += missed
		if !src.inbox.ignores(job.Item) {
			src.count(topics.Missed, int(missed))
			add(s)
		}
		return round, 0
	}
	s.job, s.at, src.taken = job, job.Run.Time, src.taken+1
	if src.secret != nil {
		src.decrypt(s, add)
	} else {
		add(s)
	}
	return round, len(job.Run.Payload(job.From))
}
