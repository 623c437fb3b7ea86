package publish

import (
	"fmt"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/text/units"
)

// receiptPatience is how long a publish waits for room while no receipt makes any.
const receiptPatience = 5 * env.Second

// receiptWait measures how long a publish has waited for one event's copies.
type receiptWait struct {
	seq   uint64
	since int64
}

// admit returns the first unsigned batches that may be signed. Under a rule with copies each must fit
// whole beside the events that are short of them, so that one which is refused has had nothing signed.
func (q *Queue) admit() []*Batch {
	if q.Topic.Rule.Copies == 0 {
		return q.unsigned
	}
	for len(q.unsigned) > 0 {
		count, err := q.countFitting()
		if count > 0 {
			q.awaited = receiptWait{}
			return q.unsigned[:count]
		}
		if q.Topic.StartRead(err) {
			return nil
		}
		if err == nil {
			err = q.awaitRoom()
		}
		if err == nil {
			return nil
		}
		q.fail(q.unsigned[:1], err)
		q.unsigned[0], q.unsigned = nil, q.unsigned[1:]
	}
	return nil
}

// countFitting returns how many batches fit, or enough of those for a run. The error may be a job.
func (q *Queue) countFitting() (count int, err error) {
	var events, size int
	for ; count < len(q.unsigned) && size < runBytes; count++ {
		b := q.unsigned[count]
		events, size = events+len(b.Messages)-b.signed, size+b.size()*(len(b.Messages)-b.signed)/len(b.Messages)
		if b.signed > 0 {
			continue
		}
		fits, err := q.Retention.FitsBesideHeld(events, size)
		if err != nil || !fits && (count > 0 || !q.mayOverfill(b)) {
			return count, err
		}
	}
	return count, nil
}

// mayOverfill reports whether a batch that is larger than the topic's limits goes in all the same, as no wait would make room.
func (q *Queue) mayOverfill(b *Batch) bool {
	return q.Copies.FirstShort() == 0 && (len(b.Messages) == 1 || q.Copies.Followers() >= q.Topic.Rule.Copies)
}

// awaitRoom asks for the receipts that would make room, or returns the refusal if they are not coming.
func (q *Queue) awaitRoom() error {
	t, first, followers := q.Topic, q.Copies.FirstShort(), q.Copies.Followers()
	if followers < t.Rule.Copies {
		q.awaited = receiptWait{}
		return q.refuse(fmt.Sprintf("too few within reach follow it on disk (%d); connect a node that archives it", followers))
	}
	moved := q.awaited.seq != first
	if moved {
		q.awaited = receiptWait{first, t.Env.Now}
	}
	q.Copies.Hurry(moved)
	if t.Due(q.awaited.since + receiptPatience) {
		return q.refuse(fmt.Sprintf("its followers have not stored seq %d; check that one archives it and has room", first))
	}
	return nil
}

func (q *Queue) refuse(why string) error {
	t := q.Topic
	return t.Env.Limits.Refuse(limits.Copies, "%s has no room for %s: its rule keeps this node's events until %s stored them, and %s, or raise the rule's retain- limits",
		t.Label(), units.Count(len(q.unsigned[0].Messages), "more event"), otherNodesHave(t.Rule.Copies), why)
}

func otherNodesHave(count int) string {
	if count == 1 {
		return "another node has"
	}
	return fmt.Sprintf("%d other nodes have", count)
}
