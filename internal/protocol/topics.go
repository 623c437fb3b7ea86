package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

func (n *Node) addTopic(log *journal.Log) *topic {
	t := &topic{n: n, id: log.Topic, log: log, due: never}
	t.fills.t, t.heard.t, t.copies.t = t, t, t
	if t.cleared = !n.mayBeRestored; !t.cleared {
		t.repeatsLeft = firstProbeRepeats
	}
	n.topics, n.byTopic[t.id] = append(n.topics, t), t
	if t.has(flagMember) {
		n.members++
	}
	if t.id.Owned {
		for _, a := range n.directory.Topic(t.id) {
			t.heed(a)
		}
	}
	t.replan()
	return t
}

func (n *Node) newTopic(id identity.Topic) *topic {
	t := n.addTopic(n.disk.NewLog((n.random.Uint64()|1<<63)&^fillBits, id))
	t.unpark()
	return t
}

// ownTopic returns a topic for the node's own use.
func (n *Node) ownTopic(id identity.Topic, u use) (*topic, error) {
	t := n.byTopic[id]
	if err := n.checkNotDeleted(id); err != nil {
		return nil, err
	}
	if err := n.makeRoomFor(t, u); err != nil {
		return nil, err
	}
	if t != nil && t.has(flagMember) {
		return t, nil
	}
	if t == nil {
		t = n.newTopic(id)
	}
	n.members++
	t.setFlag(flagMember, true)
	if id.Owned {
		for _, a := range n.directory.Topic(id) {
			t.heed(a)
		}
	}
	return t, nil
}

// topicFor returns a topic that a neighbour asks for.
func (n *Node) topicFor(l *link, id identity.Topic) (*topic, error) {
	t := n.byTopic[id]
	if err := n.checkNotDeleted(id); err != nil || t != nil && (t.has(flagMember) || t.child(l) != nil || t.keeper(l) != nil) {
		return t, err
	}
	if l.relayed >= MaxRelayedPerPeer {
		n.refusals.OverLimit++
		return nil, n.limits.Refuse(limits.RelayedTopics, "a node relays at most %d topics for one neighbour; link the reader's node to the publisher's, or read fewer topics", MaxRelayedPerPeer)
	}
	if t != nil {
		return t, nil
	}
	if !n.makeRoomToRelay() {
		n.refusals.OverLimit++
		return nil, n.limits.Refuse(limits.RelayedTopics, "a node relays at most %d topics; link the reader's node to the publisher's, or read fewer topics", MaxRelayedTopics)
	}
	return n.newTopic(id), nil
}

// Follow starts or stops taking a topic's events from peers, for the node's own readers.
func (n *Node) Follow(id identity.Topic, follow bool) (err error) {
	t := n.byTopic[id]
	if follow {
		t, err = n.ownTopic(id, toRead)
	}
	if t != nil {
		t.follow(follow)
	}
	return err
}

// remove ends the topic on this node. Whoever still uses it is told why.
func (t *topic) remove(why error) {
	n := t.n
	for _, p := range slices.Clone(t.parents) {
		p.leave()
	}
	for _, l := range n.links {
		t.forgetLink(l)
	}
	t.failBatches(why)
	for _, c := range slices.Clone(t.cursors) {
		c.fail(why)
	}
	t.fills.dropAll()
	t.heard.forget(func(*heardHead) bool { return true })
	t.copies.forgetAll()
	t.park()
	if !t.has(flagMember) {
		n.releaseAdverts(t.id, func(a *messages.TopicAdvert) bool { return a.Publisher != n.engine })
	}
	n.retained -= t.log.Bytes
	t.log.Drop()
	if t.has(flagMember) {
		n.members--
	}
	t.removed, n.selfStale = true, true
	delete(n.byTopic, t.id)
	n.topics = slices.DeleteFunc(n.topics, func(other *topic) bool { return other == t })
}
