package protocol

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// A node has places for the topics that it publishes on, for those that it only reads, and for
// those that it relays. Others choose how many topics a pattern matches, so the three are kept apart.

// use is what a node has a topic of its own for.
type use uint8

const (
	toRead use = iota
	toPublish
)

func (t *topic) use() use {
	if t.has(flagOffered) || len(t.unsealed) > 0 || t.log.Chain(t.n.engine) != nil {
		return toPublish
	}
	return toRead
}

// inUse reports whether a reader or a publish needs the topic just now.
func (t *topic) inUse() bool { return len(t.cursors) > 0 || t.isBusy() }

func (t *topic) isBusy() bool {
	return len(t.unsealed)+len(t.unsynced)+len(t.unreplicated) > 0 || t.has(flagFollow) && t.followUntil == 0
}

// makeRoomFor sees that there is a place for t, which is nil for a new topic.
func (n *Node) makeRoomFor(t *topic, u use) error {
	member := t != nil && t.has(flagMember)
	if n.members < MaxOwnTopics || member && (u == toRead || t.use() == toPublish) {
		return nil
	}
	alike := 0
	var idle []*topic
	for _, other := range n.topics {
		if other.has(flagMember) && other.use() == u {
			alike++
			if !other.inUse() && !other.has(flagOffered) {
				idle = append(idle, other)
			}
		}
	}
	if alike < MaxOwnTopics && (member || n.members < 2*MaxOwnTopics) || n.parkOne(idle) || u == toRead && n.demoteOne(idle) {
		return nil
	}
	if u == toRead {
		return n.limits.Refuse(limits.Topics, "a node reads at most %d topics beside those that it publishes on; "+
			"close a subscription or remove a durable reader that has many, or drop a topic with `hearsay topic forget NAME`", MaxOwnTopics)
	}
	return n.limits.Refuse(limits.Topics, "a node publishes on at most %d topics; drop one with `hearsay topic forget NAME`, or let retention empty some", MaxOwnTopics)
}

// parkOne drops one of the idle topics that is empty.
func (n *Node) parkOne(idle []*topic) bool {
	i := slices.IndexFunc(idle, func(t *topic) bool { return len(t.children) == 0 && t.log.First == t.log.End })
	if i < 0 || len(n.parked) >= maxParked {
		return false
	}
	idle[i].remove(nil)
	return true
}

// demoteOne keeps the quietest of the idle topics as a relay would, if that trims nothing.
func (n *Node) demoteOne(idle []*topic) bool {
	t := quietest(idle, func(t *topic) bool {
		_, bytes := t.size()
		return bytes <= n.cfg.Retention.RelayBytes
	})
	if t == nil || !n.makeRoomToRelay() {
		return false
	}
	t.follow(false)
	t.setFlag(flagMember, false)
	n.members--
	return true
}

// makeRoomToRelay may drop the quietest of the relayed topics that no neighbour uses.
func (n *Node) makeRoomToRelay() bool {
	if len(n.topics)-n.members < MaxRelayedTopics {
		return true
	}
	t := quietest(n.topics, func(t *topic) bool { return !t.has(flagMember) && len(t.children)+len(t.keepers) == 0 })
	if t != nil {
		n.cfg.Log.Warn("dropping a relayed topic's log to make room for another", "topic", t.id, "events", t.log.Events)
		t.remove(nil)
	}
	return t != nil
}

func quietest(topics []*topic, fits func(*topic) bool) (found *topic) {
	for _, t := range topics {
		if (found == nil || t.activeAt < found.activeAt) && fits(t) {
			found = t
		}
	}
	return found
}

// ForgetTopic drops a named topic's log, and keeps only this node's own seq. It returns how many events that
// was, and how many of them were its own and unconfirmed. It calls done once that is stored.
func (n *Node) ForgetTopic(id identity.Topic, done func(error)) (events, unconfirmed uint64, err error) {
	t := n.byTopic[id]
	switch {
	case id.Owned:
		return 0, 0, fmt.Errorf("%w: only a named topic can be forgotten; the owner of this one can delete it", messages.ErrMalformed)
	case t == nil:
		return 0, 0, fmt.Errorf("%w: this node has no log of it; `hearsay status` lists those that it has", messages.ErrUnknownTopic)
	case slices.ContainsFunc(t.cursors, func(c *Cursor) bool { return c.isStored() && c.Lag() > 0 }):
		return 0, 0, fmt.Errorf("the topic is %w: a durable reader has yet to acknowledge some of it; let it read on, or remove it; `hearsay durable --json` shows which", engine.ErrInUse)
	case len(t.cursors) > t.storedCursors() || t.isBusy():
		return 0, 0, fmt.Errorf("the topic is %w; close the subscriptions that `hearsay status` lists on it, and let publishes end", engine.ErrInUse)
	case n.commitErr != nil:
		return 0, 0, n.commitErr
	case t.use() == toPublish && len(n.parked) >= maxParked:
		return 0, 0, n.limits.Refuse(limits.Topics, "a node remembers its seq on at most %d topics that it has no log of; publish under a new key", maxParked)
	}
	events, _ = t.size()
	unconfirmed, _ = t.copies.report()
	for _, f := range t.children { // which makes them ask again
		f.link.send(&wire.SubscribeAck{TopicRequest: messages.TopicRequest{Topic: id}, ID: f.id, Refusal: "the log was dropped"})
	}
	n.StopAdvert(id, done)
	t.remove(engine.ErrUnknownDurable)
	n.cfg.Log.Info("forgot a topic", "topic", id, "events", events, "unconfirmed", unconfirmed)
	return events, unconfirmed, nil
}
