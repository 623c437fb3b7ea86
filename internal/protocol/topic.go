package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/protocol/journal"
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
	// fills hold events that the log went past.
	fills fills
	// heard is what others say lies beyond the log, and copies which of them hold this node's own events.
	heard  heard
	copies copies
	// refused says which node has no room to relay the topic to this one, or is empty.
	refused string

	parents  []*parent
	children []*feed
	cursors  []*Cursor // durable readers' stored positions included

	revoked map[identity.Engine]uint64
	deleted bool

	// followUntil, unless 0, is when flagFollow lapses: it is from before a restart, and no subscriber has returned.
	followUntil int64

	listed       listing
	dirty        bool
	removed      bool
	awaitsCommit bool
	due          int64
	activeAt     int64 // when a run last entered the log
	forkAt       int64
	forkPos      uint64 // of the latest fork that this life recorded
	counters     engine.Counters

	planning
	previewing
	publishing
	replicating
	recovering
	surveying
	settling
}

func (t *topic) has(flag uint32) bool { return t.log.Flags&flag != 0 }

func (t *topic) setFlag(flag uint32, on bool) {
	if !t.removed && t.has(flag) != on {
		t.log.SetFlags(t.log.Flags ^ flag)
		t.replan()
	}
}

func (t *topic) follow(on bool) {
	t.followUntil = 0
	t.setFlag(flagFollow, on)
}

func (t *topic) follows() bool {
	return t.has(flagFollow) || slices.ContainsFunc(t.cursors, (*Cursor).isStored)
}

func (t *topic) holds() bool {
	// A publisher always counts, since it alone may be able to say what retention took.
	return t.log.First < t.log.End || t.fills.past != nil || t.has(flagOffered) || t.log.Top(t.n.engine) > 0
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
		t.n.releaseAdverts(t.id, func(a *messages.TopicAdvert) bool { return a.State != messages.AdvertDeleted })
		t.remove(t.n.checkNotDeleted(t.id))
	}
	if t.removed {
		return
	}
	if t.followUntil != 0 && t.when(t.followUntil) {
		t.follow(false)
	}
	t.paceRelay()
	t.plan()
	t.heard.service()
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
	t.copies.noteFollowing(listing == listedFollows)
	t.n.selfStale = t.n.selfStale || listing != t.listed
	if listing == unlisted && len(t.cursors)+len(t.children)+len(t.parents)+len(t.keepers)+len(t.unsealed) == 0 {
		t.remove(nil)
	}
}

func (t *topic) forgetLink(l *link) {
	if f := t.child(l); f != nil {
		f.close()
	}
	if k := t.keeper(l); k != nil {
		t.dropKeeper(k)
	}
	if p := t.parent(l); p != nil {
		p.remove()
	}
	t.holders = slices.DeleteFunc(t.holders, func(h *holder) bool { return h.link == l })
	t.replan()
}
