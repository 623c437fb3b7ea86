package protocol

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/remedy"
	"github.com/hearsay/hearsay/internal/format/retry"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/publish"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
	"github.com/hearsay/hearsay/internal/protocol/workqueue"
	"github.com/hearsay/hearsay/messages"
)

// These are what the Router asks of the node. An error may be a job: the caller does it and calls again
// (see package job). The callback done is called once the change is stored.

// Publish queues checked messages for one topic. Its only error is a job: any other goes to done.
func (n *Node) Publish(batch retry.Batch, done func(engine.Receipt)) error {
	b := &publish.Batch{Batch: batch.Batch, Claims: batch.Claims, Done: done}
	if len(b.Messages) == 0 {
		b.Answer(n.env, nil)
		return nil
	}
	err := n.enqueue(b)
	if err == nil || job.Of(err) != nil {
		return err
	}
	b.Answer(n.env, err)
	return nil
}

func (n *Node) enqueue(b *publish.Batch) error {
	id, err := b.Check()
	if err == nil && n.env.Stopped {
		err = engine.ErrClosed
	}
	if err := cmp.Or(err, n.Storage.Health(), n.topics.checkNotDeleted(id)); err != nil {
		return err
	}
	var log *topiclog.Topic
	var queue *publish.Queue
	t, err := n.topics.use(id)
	if err != nil {
		return err
	} else if t != nil {
		log, queue = t.Topic, &t.queue
	}
	// Limits come before the grant, which spreads an advert.
	if err := b.CheckRoom(n.env, queue); err != nil {
		return err
	}
	if err := n.topics.makeRoomFor(t, toPublish); err != nil {
		return err
	}
	grant, err := n.grants.Own(id, log, b.Advert)
	if err == nil {
		t, err = n.topics.forOwnUse(id, toPublish)
	}
	if err == nil && b.Claims != nil {
		b.Release, err = n.Dedupe.Reserve(b.Claims)
	}
	if err != nil {
		return err
	}
	t.OwnGrant = grant
	t.queue.Add(b)
	return nil
}

// AwaitHolders calls done once some durable events of this node have a batch's replicas and copies, or its deadline has come. It has no messages.
func (n *Node) AwaitHolders(id identity.Topic, events seqs.Range, batch engine.Batch, done func(error)) error {
	t, err := n.topics.use(id)
	if err != nil {
		return err
	} else if t == nil || n.env.Stopped {
		return fmt.Errorf("%w: the events were published before, and this node can no longer send them", engine.ErrNotReplicated)
	}
	t.queue.Await(&publish.Batch{Batch: batch, Done: func(r engine.Receipt) { done(r.Err) }}, events)
	t.Touch()
	return nil
}

// NextRunAt returns the time until which a caller that can gather a topic's messages should do so, for the sake of the readers.
func (n *Node) NextRunAt(id identity.Topic) int64 {
	if t := n.topics.get(id); t != nil {
		return t.queue.NextRunAt()
	}
	return 0
}

// Follow starts or stops taking a topic's events from peers, for the node's own readers.
func (n *Node) Follow(id identity.Topic, follow bool) (err error) {
	if s := n.topics.slots[id]; s != nil && s.stub != nil && s.has(topiclog.Followed) == follow {
		s.stub.followUntil = 0
		return nil
	}
	var t *topic
	if follow {
		t, err = n.topics.forOwnUse(id, toRead)
	} else {
		t, err = n.topics.use(id)
	}
	if t != nil {
		t.Follow(follow)
	}
	return err
}

// OpenCursor opens a cursor. Only a new durable reader has anything to store.
func (n *Node) OpenCursor(options engine.CursorOptions, done func(error)) (*Cursor, error) {
	if n.env.Stopped {
		return nil, engine.ErrClosed
	}
	if s := n.topics.slots[options.Topic]; s != nil && s.stub != nil && s.stub.due() > n.env.Now {
		if has, _ := s.readers.HasDurable(options.Durable); has {
			return s.readers.Open(options, done)
		}
	}
	t, err := n.topics.forOwnUse(options.Topic, toRead)
	if err != nil {
		return nil, err
	}
	if isQueue, _ := t.queues.Has(options.Durable); isQueue {
		return nil, fmt.Errorf("%w: %q is a queue; read it as one, or choose another name", messages.ErrMalformed, options.Durable)
	}
	t.Replan()
	if err := t.retention.Enforce(false); err != nil { // so that the reader starts at no event that is about to go
		return nil, err
	}
	c, err := t.readers.Open(options, done)
	if err == nil && t.tree.Refused != "" {
		t.tree.TellRefusal()
	}
	return c, err
}

// OpenQueue opens a work queue for the node's workers. Only a new one has anything to store.
func (n *Node) OpenQueue(options work.QueueOptions, done func(error)) (*workqueue.Workers, error) {
	if n.env.Stopped {
		return nil, engine.ErrClosed
	}
	t, err := n.topics.forOwnUse(options.Topic, toRead)
	if err != nil {
		return nil, err
	}
	return t.queues.Open(options, done)
}

// StartAdvert makes the node a carrier of a topic, and spreads a verified advert unless that is nil.
func (n *Node) StartAdvert(id identity.Topic, advert *messages.TopicAdvert, done func(error)) error {
	if err := n.Storage.Health(); err != nil {
		return err
	}
	t, err := n.topics.forOwnUse(id, toPublish)
	switch {
	case err != nil, advert == nil:
	case advert.Topic != id:
		err = fmt.Errorf("%w: the advert is for %s and not %s", messages.ErrMalformed, advert.Topic, id)
	case t.Revoked(advert.Publisher) && advert.State < messages.AdvertRevoked:
		err = remedy.Revoked(id, advert.Publisher)
	default:
		err = n.Map.Kept.Issue(advert)
	}
	if err != nil {
		return err
	}
	t.SetFlag(topiclog.Offered, true)
	n.Storage.WhenDurable(done)
	return nil
}

// StopAdvert undoes StartAdvert, and withdraws this node's advert of a named topic.
// Adverts that it cannot sign for lapse once nobody carries the topic.
func (n *Node) StopAdvert(id identity.Topic, done func(error)) error {
	t, err := n.topics.use(id)
	if err == nil {
		err = n.grants.Withdraw(id)
	}
	if err != nil {
		return err
	}
	if t != nil {
		t.SetFlag(topiclog.Offered, false)
		t.OwnGrant = nil
	}
	n.Map.Kept.Release(id, func(a *messages.TopicAdvert) bool { return a.State < messages.AdvertRevoked })
	n.Storage.WhenDurable(done)
	return nil
}

// ForgetTopic drops a named topic's log, and keeps only this node's own seq.
// It returns how many events that was, and how many of them were its own and unconfirmed.
func (n *Node) ForgetTopic(id identity.Topic, done func(error)) (events, unconfirmed uint64, err error) {
	t, err := n.topics.use(id)
	switch {
	case err != nil:
	case id.Owned:
		err = fmt.Errorf("%w: only a named topic can be forgotten; the owner of this one can delete it", messages.ErrMalformed)
	case t == nil:
		err = fmt.Errorf("%w: this node has no log of it; `hearsay status` lists those that it has", messages.ErrUnknownTopic)
	case t.Archived():
		err = fmt.Errorf("the topic is %w: it is archived, so the node would fetch it again; first take it out of the rule for %q, or turn off --archive", engine.ErrInUse, t.Rule.Match)
	case t.Rule.Copies > 0 && t.copies.FirstShort() != 0:
		err = fmt.Errorf("the topic is %w: some of this node's events are short of their copies; connect a node that archives it, or take copies out of the rule for %q", engine.ErrInUse, t.Rule.Match)
	case slices.ContainsFunc(t.readers.Durables(id), func(d engine.DurableInfo) bool { return d.Lag > 0 }):
		err = fmt.Errorf("the topic is %w: a durable reader has yet to acknowledge some of it; let it read on, or remove it; `hearsay durable --json` shows which", engine.ErrInUse)
	case t.Queues > 0:
		err = fmt.Errorf("the topic is %w: it has a queue; remove that with `hearsay durable remove`", engine.ErrInUse)
	case t.inUse():
		err = fmt.Errorf("the topic is %w; close the subscriptions that `hearsay status` lists on it, and let publishes end", engine.ErrInUse)
	case n.Storage.CommitErr() != nil:
		err = n.Storage.CommitErr()
	case t.publishes() && len(n.topics.parked) >= maxParked:
		err = n.env.Limits.Refuse(limits.Topics, "a node remembers its seq on at most %d topics that it has no log of; publish under a new key", maxParked)
	default:
		err = n.StopAdvert(id, done)
	}
	if err != nil {
		return 0, 0, err
	}
	events, _ = t.Size()
	unconfirmed = t.copies.Unconfirmed().Len()
	t.tree.Children.Refuse("the log was dropped")
	n.topics.remove(t, nil)
	n.env.Log.Info("forgot a topic", "topic", id, "events", events, "unconfirmed", unconfirmed)
	return events, unconfirmed, nil
}

// Crowded reports whether a caller that is about to open a topic should first wait for others to be unloaded.
func (n *Node) Crowded(id identity.Topic) bool {
	return n.topics.get(id) == nil && n.topics.loader.crowded()
}

// SetSelectors says which topics the Router takes up as they appear.
func (n *Node) SetSelectors(selectors []wire.Selector) {
	n.selectors = selectors
	n.Map.SetSelectors(slices.Concat(selectors, n.env.Rules.Selectors()))
}

// Locate returns the node that dst names or lives on, and its epoch. With an error, asking says that Output.Found will soon tell more.
func (n *Node) Locate(dst messages.DestinationIdentity) (node identity.Node, epoch uint64, asking bool, err error) {
	key, _ := dst.Node()
	if engine, ok := dst.Engine(); ok {
		key = identity.Node(engine)
	}
	found, asking := n.finder.Locate(key)
	if found == nil {
		return node, 0, asking, fmt.Errorf("%w to %s: this node has heard of no way there; if it has only just started try again, or else check that it is running and has a peer", messages.ErrNoRoute, dst)
	}
	return found.Node, found.Epoch, false, nil
}
