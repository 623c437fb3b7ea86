package protocol

import (
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/journal"
	"github.com/hearsay/hearsay/messages"
)

// The flags stored with a topic's log.
const (
	// flagFollow: the Router has subscribers.
	flagFollow = 1 << iota
	// flagMember: the topic is the node's own and not only relayed, so it gets full retention.
	flagMember
	// flagOffered: the node advertises the topic, even with an empty log.
	flagOffered
	// flagShallow: the floor is where it is to save space or time, so others should hold what lies behind.
	flagShallow
)

// listing is how a topic stands in the node's advert.
type listing uint8

const (
	unlisted listing = iota
	listedHolds
	listedFollows
)

// topic is all that a node does for one topic.
type topic struct {
	n   *Node
	id  identity.Topic
	log *journal.Log
	// past, unless nil, is filled with what lies behind the floor of a shallow log. Readers read it first.
	past *journal.Log

	parents  []*parent
	children []*feed
	cursors  []*Cursor // durable readers' stored positions included

	revoked map[identity.Engine]uint64
	deleted bool

	listed       listing
	dirty        bool
	removed      bool
	awaitsCommit bool
	due          int64
	activeAt     int64 // when a run last entered the log
	forkAt       int64
	counters     engine.Counters

	planning
	publishing
	replicating
	recovering
	surveying
	settling
}

func (n *Node) addTopic(log *journal.Log) *topic {
	t := &topic{n: n, id: log.Topic, log: log, due: never}
	t.cleared = !n.mayBeRestored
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
	t := n.addTopic(n.disk.NewLog((n.random.Uint64()|1<<63)&^pastBits, id))
	t.unpark()
	return t
}

// ownTopic returns a topic for the node's own use.
func (n *Node) ownTopic(id identity.Topic) (*topic, error) {
	t := n.byTopic[id]
	if t != nil && t.has(flagMember) && !t.deleted {
		return t, nil
	}
	if err := n.checkNotDeleted(id); err != nil {
		return nil, err
	}
	if n.members >= MaxOwnTopics && !n.parkIdle() {
		return nil, fmt.Errorf("%w: a node uses at most %d topics at once; unsubscribe from some, or let retention empty them", messages.ErrLimit, MaxOwnTopics)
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
		return nil, fmt.Errorf("%w: a node relays at most %d topics for one neighbour", messages.ErrLimit, MaxRelayedPerPeer)
	}
	if t != nil {
		return t, nil
	}
	if len(n.topics)-n.members >= MaxRelayedTopics && !n.evictRelayed() {
		n.refusals.OverLimit++
		return nil, fmt.Errorf("%w: a node relays at most %d topics", messages.ErrLimit, MaxRelayedTopics)
	}
	return n.newTopic(id), nil
}

// evictRelayed drops the relayed topic that has been quiet longest, of those that no neighbour uses.
func (n *Node) evictRelayed() bool {
	var quietest *topic
	for _, t := range n.topics {
		if !t.has(flagMember) && len(t.children)+len(t.keepers) == 0 && (quietest == nil || t.activeAt < quietest.activeAt) {
			quietest = t
		}
	}
	if quietest != nil {
		n.cfg.Log.Warn("dropping a relayed topic's log to make room for another", "topic", quietest.id, "events", quietest.log.Events)
		quietest.remove(nil)
	}
	return quietest != nil
}

// Follow starts or stops taking a topic's events from peers, for the node's own readers.
func (n *Node) Follow(id identity.Topic, follow bool) (err error) {
	t := n.byTopic[id]
	if follow {
		t, err = n.ownTopic(id)
	}
	if t != nil {
		t.setFlag(flagFollow, follow)
	}
	return err
}

func (t *topic) has(flag uint32) bool { return t.log.Flags&flag != 0 }

func (t *topic) setFlag(flag uint32, on bool) {
	if !t.removed && t.has(flag) != on {
		t.log.SetFlags(t.log.Flags ^ flag)
		t.replan()
	}
}

func (t *topic) follows() bool {
	return t.has(flagFollow) || slices.ContainsFunc(t.cursors, (*Cursor).isStored)
}

func (t *topic) holds() bool {
	// A publisher always counts, since it alone may be able to say what retention took.
	return t.log.First < t.log.End || t.past != nil || t.has(flagOffered) || t.log.Top(t.n.engine) > 0
}

func (t *topic) listing() listing {
	switch {
	case t.follows():
		return listedFollows
	case t.holds():
		return listedHolds
	}
	return unlisted
}

// touch has the topic served in this Flush.
func (t *topic) touch() {
	if !t.dirty {
		t.dirty = true
		t.n.dirty = append(t.n.dirty, t)
	}
}

// when reports whether time at has come, and otherwise has the topic served then.
func (t *topic) when(at int64) bool {
	if t.n.due(at) {
		return true
	}
	t.due = min(t.due, at)
	return false
}

// service brings the topic up to date with whatever has happened to it. It
// runs for every run that arrives, so each step is cheap when it has nothing to do.
func (t *topic) service() {
	t.dirty, t.due, t.heldUp = false, never, false
	if t.deleted && !t.removed {
		t.n.releaseAdverts(t.id, messages.Deleted)
		t.remove(t.n.checkNotDeleted(t.id))
	}
	if t.removed {
		return
	}
	t.plan()
	t.repair()
	t.checkRestore()
	t.recover()
	t.seal()
	t.confirm()
	t.replicate()
	t.settle()
	for _, f := range t.children {
		f.prompt()
	}
	t.retain(true)
	for _, c := range t.cursors {
		c.prompt()
	}
	listing := t.listing()
	t.n.selfStale = t.n.selfStale || listing != t.listed
	if listing == unlisted && len(t.cursors)+len(t.children)+len(t.parents)+len(t.keepers)+len(t.unsealed) == 0 {
		t.remove(nil)
	}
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
	t.dropPast()
	t.park()
	if !t.has(flagMember) {
		n.releaseAdverts(t.id, messages.Deleted+1)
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

func (t *topic) forgetLink(l *link) {
	if f := t.child(l); f != nil {
		f.close()
	}
	if k := t.keeper(l); k != nil {
		t.dropKeeper(k)
	}
	t.parents = slices.DeleteFunc(t.parents, func(p *parent) bool { return p.link == l })
	t.holders = slices.DeleteFunc(t.holders, func(h *holder) bool { return h.link == l })
	t.replan()
}
