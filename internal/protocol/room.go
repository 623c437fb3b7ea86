package protocol

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
	"github.com/hearsay/hearsay/internal/protocol/rest"
	"github.com/hearsay/hearsay/internal/protocol/topiclog"
)

// A node has room for Config.MaxTopics that it publishes on, as many that it only reads, and as many
// that it relays. Others choose how many topics a pattern matches, so the three are kept apart.

// maxParked is how many topics a node can have published on, beside those that it has a log of.
const maxParked = 1 << 18

// sureRelayed is how many topics a node relays for a neighbour, whatever the others have asked for.
const sureRelayed = 4

// relayedPerPeer returns how many relayed topics one neighbour can ask for, which leaves some for the others.
func relayedPerPeer(e *env.Env, l *link.Link) int {
	most := e.MaxTopics - max(min(e.MaxTopics/2, 2048), e.MaxTopics/8)
	if l.Leaf {
		return min(most, wire.MaxLeafTopics)
	}
	return most
}

// use is what a node has a topic of its own for.
type use bool

const (
	toRead    use = false
	toPublish use = true
)

// forOwnUse returns a topic for the node's own use. The error may be a job, as for all the methods here.
func (ts *topics) forOwnUse(id identity.Topic, u use) (*topic, error) {
	t, err := ts.use(id)
	if err := cmp.Or(ts.checkNotDeleted(id), err); err != nil {
		return nil, err
	}
	if err := ts.makeRoomFor(t, u); err != nil {
		return nil, err
	}
	if t == nil {
		t = ts.create(id)
	}
	if !t.Has(topiclog.Own) {
		ts.own++
		t.SetFlag(topiclog.Own, true)
		t.HeedAll() // there is now more room to keep them
	}
	return t, nil
}

// forNeighbour returns a topic that a neighbour asks for.
func (ts *topics) forNeighbour(l *link.Link, id identity.Topic) (*topic, error) {
	e, m := ts.node.env, ts.node.Map
	t, err := ts.use(id)
	if err := cmp.Or(ts.checkNotDeleted(id), err); err != nil {
		return nil, err
	}
	if l.Leaf {
		err = m.Leaves.Refusal(l, id)
	}
	relayed := l.Relayed + min(ts.node.ties.Children(l.Peer), len(ts.slots)-ts.own)
	switch {
	case err != nil:
		return nil, err
	case e.Leaf && (t == nil || l != m.Hubs.Active()):
		return nil, errLeaf
	case t != nil && (t.Has(topiclog.Own) || t.tree.Serves(l)):
		return t, nil
	case relayed >= relayedPerPeer(e, l):
		e.Refusals.OverLimit++
		return nil, e.Limits.Refuse(limits.RelayedTopics, "a node relays at most %d topics for one neighbour; link the reader's node to the publisher's, or read fewer topics", relayedPerPeer(e, l))
	case t != nil:
		return t, nil
	}
	made, err := ts.makeRoomToRelay()
	if made || err == nil && relayed < sureRelayed {
		return ts.create(id), nil
	} else if err != nil {
		return nil, err
	}
	e.Refusals.OverLimit++
	return nil, e.Limits.Refuse(limits.RelayedTopics, "a node relays at most %d topics; link the reader's node to the publisher's, or read fewer topics", e.MaxTopics)
}

var errLeaf = errors.New("a leaf serves only its own topics, and only to the hub that it uses")

// makeRoomFor sees that there is room for t, which is nil for a new topic. It may give up an idle one.
func (ts *topics) makeRoomFor(t *topic, u use) error {
	e, own := ts.node.env, t != nil && t.Has(topiclog.Own)
	if ts.own < e.MaxTopics || own && (u == toRead || t.publishes()) {
		return nil
	}
	alike := 0
	var idle []*slot
	for _, other := range ts.all.Items {
		if other.has(topiclog.Own) && use(other.publishes()) == u {
			alike++
			if other.isUnused() {
				idle = append(idle, other)
			}
		}
	}
	if alike < e.MaxTopics && (own || ts.own < 2*e.MaxTopics) {
		return nil
	}
	made, err := ts.dropEmpty(idle)
	if !made && err == nil && u == toRead {
		made, err = ts.demoteToRelayed(idle)
	}
	switch {
	case made || err != nil:
		return err
	case u == toRead:
		return e.Limits.Refuse(limits.Topics, "a node reads at most %d topics beside those that it publishes on; "+
			"close a subscription or remove a durable reader that has many, or drop a topic with `hearsay topic forget NAME`", e.MaxTopics)
	}
	return e.Limits.Refuse(limits.Topics, "a node publishes on at most %d topics; drop one with `hearsay topic forget NAME`, or let retention empty some", e.MaxTopics)
}

// isUnused reports whether nothing on the node needs one of its own topics.
func (s *slot) isUnused() bool {
	if t := s.loaded; t != nil {
		return !t.inUse() && t.Durables == 0 && !t.Archived() && !t.Has(topiclog.Offered|topiclog.HasValues)
	}
	lapsing := s.stub.followUntil != 0 && !s.topics.node.env.Rules.For(s.id(), s.stub.name).Archive
	return s.readers.Len() == 0 && (lapsing || !s.Place.Use.Has(wire.Follows)) && !s.has(topiclog.Offered)
}

// dropEmpty drops one of the idle topics that is empty, and reports whether there was one.
func (ts *topics) dropEmpty(idle []*slot) (bool, error) {
	i := slices.IndexFunc(idle, func(s *slot) bool {
		if t := s.loaded; t != nil {
			return t.tree.Children.Len() == 0 && t.Log.First == t.Log.End
		}
		return s.stub.bytes == 0
	})
	if i < 0 || len(ts.parked) >= maxParked {
		return false, nil
	}
	if err := idle[i].Load(); err != nil {
		return false, err
	}
	ts.remove(idle[i].loaded, nil)
	return true, nil
}

// demoteToRelayed keeps the quietest of the idle topics as a relay would, if that trims nothing.
func (ts *topics) demoteToRelayed(idle []*slot) (bool, error) {
	s := quietest(idle, func(s *slot) bool {
		if t := s.loaded; t != nil {
			_, bytes := t.Size()
			return bytes <= t.Retention.RelayBytes && !t.HasOwnLimit()
		}
		return s.stub.bytes <= ts.node.env.Retention.RelayBytes && !s.stub.ownLimit
	})
	if s == nil {
		return false, nil
	}
	if err := s.Load(); err != nil {
		return false, err
	}
	if made, err := ts.makeRoomToRelay(); !made {
		return false, err
	}
	t := s.loaded
	t.Follow(false)
	t.SetFlag(topiclog.WantsValues, false)
	t.SetFlag(topiclog.Own, false)
	ts.own--
	return true, nil
}

// makeRoomToRelay may drop the quietest of the relayed topics that no neighbour uses.
func (ts *topics) makeRoomToRelay() (bool, error) {
	if len(ts.slots)-ts.own < ts.node.env.MaxTopics {
		return true, nil
	}
	s := quietest(ts.all.Items, func(s *slot) bool {
		return !s.has(topiclog.Own) && !s.Ties.Linked(rest.Child, false) && (s.loaded == nil || !s.loaded.tree.Served())
	})
	if s == nil {
		return false, nil
	}
	if err := s.Load(); err != nil {
		return false, err
	}
	t := s.loaded
	t.Env.Log.Warn("dropping a relayed topic's log to make room for another", "topic", t.ID, "events", t.Log.Events)
	ts.remove(t, nil)
	return true, nil
}

// quietest prefers one that has just been loaded, and so has had no run, to one that would have to be.
func quietest(among []*slot, fits func(*slot) bool) (found *slot) {
	for _, s := range among {
		if (found == nil || s.activeAt() < found.activeAt()) && fits(s) {
			found = s
		}
	}
	return found
}
