package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

const (
	// runBytes is the size at which a run is full. Larger spreads a signature
	// further, and makes each hop wait longer before it can pass anything on.
	runBytes = 256 << 10
	// messageOverhead is what a queued message is charged beside its body.
	messageOverhead = 8
	// maxQueuedPerTopic and maxQueued bound the bytes of publishes that wait to be sealed.
	maxQueuedPerTopic = 128 << 20
	maxQueued         = 512 << 20
	queuedOverhead    = 256
)

// publishing is the node's own part in a topic.
type publishing struct {
	advert *messages.TopicAdvert
	// frontier holds the heads that entered the log since this node's last run, less those that others' deps imply.
	frontier map[identity.Engine]messages.Ref
	// A batch waits to be sealed, then to be durable, then perhaps for replicas.
	unsealed, unsynced, unreplicated []*batch
	queued                           int
	// firstSealed is when this life's first run was, if that was the publisher's first of all.
	firstSealed int64
	pacing
	restoring
}

type batch struct {
	engine.Batch
	done    func(engine.Receipt)
	receipt engine.Receipt
	weight  int
	sealed  int    // messages that are in runs
	end     uint64 // the log's End after its last run
	since   int64  // when it became durable
}

// Publish queues checked messages for one topic. Done is called once, through Output.Calls.
func (n *Node) Publish(b engine.Batch, done func(engine.Receipt)) {
	if err := n.enqueue(&batch{Batch: b, done: done}); err != nil || len(b.Messages) == 0 {
		n.call(func() { done(engine.Receipt{Err: err}) })
	}
}

func (n *Node) enqueue(b *batch) error {
	if len(b.Messages) == 0 {
		return nil
	}
	dst := b.Messages[0].Dst
	id, ok := dst.Topic()
	for i := range b.Messages {
		m := &b.Messages[i]
		if !ok || m.Dst != dst || m.ID == 0 || m.RPrefs.Scope == messages.ScopeLocal {
			return fmt.Errorf("%w: a batch's messages must have IDs, one topic, and a scope beyond the node", messages.ErrMalformed)
		}
		b.weight += len(m.Body) + queuedOverhead
	}
	if n.stopped {
		return engine.ErrClosed
	}
	if err := cmp.Or(n.Health(), n.checkNotDeleted(id)); err != nil {
		return err
	}
	// Limits come before the grant, which spreads an advert.
	if err := n.checkRoomFor(b, id); err != nil {
		return err
	}
	advert, err := n.ownGrant(id, b.Advert)
	if err != nil {
		return err
	}
	t, err := n.ownTopic(id, toPublish)
	if err != nil {
		return err
	}
	t.touch()
	t.advert, t.unsealed = advert, append(t.unsealed, b)
	t.queued += b.weight
	n.queued += b.weight
	return nil
}

func (n *Node) checkRoomFor(b *batch, id identity.Topic) error {
	const busy = "too many publishes are waiting; wait for their receipts before sending more"
	t := n.byTopic[id]
	if t != nil && t.queued > 0 && t.queued+b.weight > maxQueuedPerTopic || n.queued > 0 && n.queued+b.weight > maxQueued {
		n.limits.Note(limits.WaitingPublishes, busy)
		return fmt.Errorf("%w: %s", messages.ErrBusy, busy)
	}
	if t != nil && t.log.Chain(n.engine) == nil && !t.roomForPublisher() {
		return n.limits.Refuse(limits.Publishers, "%s", tooManyPublishers)
	}
	return n.makeRoomFor(t, toPublish)
}

// seal signs whatever is waiting. Nothing waits for a timer: runs grow only while the store or the children are busy.
func (t *topic) seal() {
	n := t.n
	if err := n.Health(); err != nil {
		t.unsealed = t.fail(t.unsealed, err)
		if n.commitErr != nil {
			t.unsynced = t.fail(t.unsynced, err)
		}
	}
	for len(t.unsealed) > 0 && t.cleared {
		if _, revoked := t.revoked[n.engine]; revoked {
			_, err := n.ownGrant(t.id, nil)
			t.unsealed = t.fail(t.unsealed, err)
			return
		}
		msgs, size, full := t.gather()
		if n.Backlogged() || n.committing != nil && !full {
			t.awaitCommit()
			return
		}
		if t.outruns(len(msgs), size) {
			return
		}
		t.sealRun(msgs)
	}
}

// gather returns the messages for the next run, and whether more are waiting than fit.
func (t *topic) gather() (msgs []messages.EngineMessage, size int, full bool) {
	// A run is a fraction of what retention keeps, so that the floor can move in steps.
	retention := &t.n.cfg.Retention
	maxEvents := int(min(messages.MaxRunEvents, max(retention.Events/2, 1)))
	maxBytes := int(min(runBytes, retention.Bytes/4))
	for _, b := range t.unsealed {
		rest, count := b.Messages[b.sealed:], 0
		for ; count < len(rest) && len(msgs)+count < maxEvents; count++ {
			weight := encodedSize(&rest[count])
			if size > 0 && size+weight > maxBytes {
				break
			}
			size += weight
		}
		if msgs == nil {
			msgs = rest[:count:count]
		} else {
			msgs = append(msgs, rest[:count]...)
		}
		if count < len(rest) {
			return msgs, size, true
		}
	}
	return msgs, size, false
}

func encodedSize(m *messages.EngineMessage) int {
	return len(m.Body) + len(m.Sig) + messageOverhead
}

func (t *topic) sealRun(msgs []messages.EngineMessage) {
	n := t.n
	c := t.log.Track(n.engine, t.advert)
	if c.Top.Seq < c.Top.Head.Seq { // a gap ended within a run of its own, whose seqs are used all the same
		t.appendGap(t.log, []wire.Mark{{Seq: c.Top.Head.Seq, Time: c.Top.Head.Time, Head: c.Top.Head}}, messages.GapUnavailable, n.now, 0, 0)
	}
	header := messages.RunHeader{
		Topic: t.id, Prev: c.Top.Ref(), Time: max(n.now, c.Top.Time+1, t.log.Horizon+1),
		Deps: slices.Collect(maps.Values(t.frontier)), Seen: t.unseen(),
	}
	sortRefs(header.Deps)
	run, err := messages.SealRun(n.cfg.Key, header, msgs)
	if err != nil {
		t.unsealed = t.fail(t.unsealed, err)
		return
	}
	if c.Top.Seq == 0 {
		t.firstSealed = n.now
	}
	t.appendRun(t.log, c, run, run.Last(), n.now)
	t.counters.Published += uint64(run.Len())
	for from := 0; from < run.Len(); {
		b := t.unsealed[0]
		to := min(from+len(b.Messages)-b.sealed, run.Len())
		b.receipt.Events = append(b.receipt.Events, engine.Slice{Run: run, From: from, To: to})
		if b.sealed, b.end, from = b.sealed+to-from, t.log.End, to; b.sealed == len(b.Messages) {
			t.release(b)
			t.unsealed[0], t.unsealed, t.unsynced = nil, t.unsealed[1:], append(t.unsynced, b)
		}
	}
}

func (t *topic) release(b *batch) {
	t.queued -= b.weight
	t.n.queued -= b.weight
	b.weight = 0
}

func (t *topic) extendFrontier(ref messages.Ref) {
	if ref.Publisher != t.n.engine && ref.Seq > t.frontier[ref.Publisher].Seq {
		if t.frontier == nil {
			t.frontier = map[identity.Engine]messages.Ref{}
		}
		t.frontier[ref.Publisher] = ref
	}
}

func sortRefs(refs []messages.Ref) {
	slices.SortFunc(refs, func(a, b messages.Ref) int { return bytes.Compare(a.Publisher[:], b.Publisher[:]) })
}

// confirm answers the batches that have become durable.
func (t *topic) confirm() {
	for len(t.unsynced) > 0 && t.unsynced[0].end <= t.log.Synced {
		b := t.unsynced[0]
		t.n.receipts.askSoon()
		if t.unsynced[0], t.unsynced = nil, t.unsynced[1:]; b.Replicas > 0 {
			b.since, t.unreplicated = t.n.now, append(t.unreplicated, b)
		} else {
			t.answer(b, nil)
		}
	}
}

func (t *topic) answer(b *batch, err error) {
	b.receipt.Err = err
	t.n.call(func() { b.done(b.receipt) })
}

func (t *topic) fail(batches []*batch, err error) []*batch {
	for _, b := range batches {
		if t.release(b); b.sealed > 0 {
			t.answer(b, unconfirmed(err))
		} else {
			t.answer(b, err)
		}
	}
	return nil
}

func (t *topic) failBatches(err error) {
	for _, b := range t.unreplicated {
		t.answer(b, fmt.Errorf("%w: the events are published, but the wait for replicas ended: %w", engine.ErrNotReplicated, err))
	}
	t.unreplicated, t.unsynced, t.unsealed = nil, t.fail(t.unsynced, err), t.fail(t.unsealed, err)
}
