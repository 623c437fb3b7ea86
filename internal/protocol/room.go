package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// A node has room for so many topics that it publishes on, that it only reads, and that it relays.
// Others choose how many topics a pattern matches, so the three are kept apart.
const (
	// MaxOwnTopics is how many topics a node publishes on or advertises, and also how many more it reads.
	MaxOwnTopics = wire.MaxTopics / 2
	// MaxRelayedTopics is how many more it carries for others, and
	// MaxRelayedPerPeer how many of those one neighbour can ask for.
	MaxRelayedTopics  = wire.MaxTopics / 2
	MaxRelayedPerPeer = MaxRelayedTopics / 2
	// maxParked is how many topics a node can have published on, beside those that it has a log of.
	maxParked = 1 << 18
)

// use is what a node has a topic of its own for.
type use bool

const (
	toRead    use = false
	toPublish use = true
)

// forOwnUse returns a topic for the node's own use.
func (ts *topics) forOwnUse(id identity.Topic, u use) (*topic, error) {
	t := ts.byID[id]
	if err := ts.checkNotDeleted(id); err != nil {
		return nil, err
	}
	if err := ts.makeRoomFor(t, u); err != nil {
		return nil, err
	}
	return ts.makeOwn(id), nil
}

// makeOwn is forOwnUse once there is room.
func (ts *topics) makeOwn(id identity.Topic) *topic {
	t := ts.byID[id]
	if t == nil {
		t = ts.create(id)
	}
	if !t.Has(topiclog.Own) {
		ts.own++
		t.SetFlag(topiclog.Own, true)
		t.HeedAll() // there is now more room to keep them
	}
	return t
}

// forNeighbour returns a topic that a neighbour asks for.
func (ts *topics) forNeighbour(l *link.Link, id identity.Topic) (*topic, error) {
	e, t := ts.node.env, ts.byID[id]
	if err := ts.checkNotDeleted(id); err != nil {
		return nil, err
	}
	switch {
	case t != nil && (t.Has(topiclog.Own) || t.tree.Serves(l)):
		return t, nil
	case l.Relayed >= MaxRelayedPerPeer:
		e.Refusals.OverLimit++
		return nil, e.Limits.Refuse(limits.RelayedTopics, "a node relays at most %d topics for one neighbour; link the reader's node to the publisher's, or read fewer topics", MaxRelayedPerPeer)
	case t != nil:
		return t, nil
	}
	if !ts.makeRoomToRelay() {
		e.Refusals.OverLimit++
		return nil, e.Limits.Refuse(limits.RelayedTopics, "a node relays at most %d topics; link the reader's node to the publisher's, or read fewer topics", MaxRelayedTopics)
	}
	return ts.create(id), nil
}

// findRoomFor reports whether there is room for t, which is nil for a new topic. It may give up an idle one.
func (ts *topics) findRoomFor(t *topic, u use) bool {
	own := t != nil && t.Has(topiclog.Own)
	if ts.own < MaxOwnTopics || own && (u == toRead || t.publishes()) {
		return true
	}
	alike := 0
	var idle []*topic
	for _, other := range ts.all {
		if other.Has(topiclog.Own) && use(other.publishes()) == u {
			alike++
			if !other.inUse() && other.Durables == 0 && !other.Archived() && !other.Has(topiclog.Offered|topiclog.HasValues) {
				idle = append(idle, other)
			}
		}
	}
	return alike < MaxOwnTopics && (own || ts.own < 2*MaxOwnTopics) || ts.dropEmpty(idle) || u == toRead && ts.demoteToRelayed(idle)
}

// makeRoomFor is findRoomFor for a caller that is refused if there is none.
func (ts *topics) makeRoomFor(t *topic, u use) error {
	if ts.findRoomFor(t, u) {
		return nil
	}
	if u == toRead {
		return ts.node.env.Limits.Refuse(limits.Topics, "a node reads at most %d topics beside those that it publishes on; "+
			"close a subscription or remove a durable reader that has many, or drop a topic with `hearsay topic forget NAME`", MaxOwnTopics)
	}
	return ts.node.env.Limits.Refuse(limits.Topics, "a node publishes on at most %d topics; drop one with `hearsay topic forget NAME`, or let retention empty some", MaxOwnTopics)
}

// dropEmpty drops one of the idle topics that is empty, and reports whether there was one.
func (ts *topics) dropEmpty(idle []*topic) bool {
	i := slices.IndexFunc(idle, func(t *topic) bool { return t.tree.Children.Len() == 0 && t.Log.First == t.Log.End })
	if i < 0 || len(ts.parked) >= maxParked {
		return false
	}
	ts.remove(idle[i], nil)
	return true
}

// demoteToRelayed keeps the quietest of the idle topics as a relay would, if that trims nothing.
func (ts *topics) demoteToRelayed(idle []*topic) bool {
	t := quietest(idle, func(t *topic) bool {
		_, bytes := t.Size()
		return bytes <= t.Retention.RelayBytes && !t.HasOwnLimit()
	})
	if t == nil || !ts.makeRoomToRelay() {
		return false
	}
	t.Follow(false)
	t.SetFlag(topiclog.WantsValues, false)
	t.SetFlag(topiclog.Own, false)
	ts.own--
	return true
}

// makeRoomToRelay may drop the quietest of the relayed topics that no neighbour uses.
func (ts *topics) makeRoomToRelay() bool {
	if len(ts.all)-ts.own < MaxRelayedTopics {
		return true
	}
	t := quietest(ts.all, func(t *topic) bool { return !t.Has(topiclog.Own) && t.tree.Served() == 0 })
	if t != nil {
		t.Env.Log.Warn("dropping a relayed topic's log to make room for another", "topic", t.ID, "events", t.Log.Events)
		ts.remove(t, nil)
	}
	return t != nil
}

func quietest(among []*topic, fits func(*topic) bool) (found *topic) {
	for _, t := range among {
		if (found == nil || t.ActiveAt < found.ActiveAt) && fits(t) {
			found = t
		}
	}
	return found
}
