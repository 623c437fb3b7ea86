package bridge

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

const (
	// rosterLife is how long a reading of the network's map is used.
	rosterLife = 100 * time.Millisecond
	// formerLife is how long a bridge that has gone is still known as the author of late messages.
	formerLife = 10 * time.Second
	// maxRank bounds the delay that others can impose by claiming to be bridges.
	maxRank = 4
)

// Directory is a PubSub engine.
type Directory interface {
	Engine() *engine.Engine
	NodeAdverts() []*wire.NodeAdvert
	Locate(dst messages.DestinationIdentity) (node identity.Node, epoch uint64, err error)
}

// roster knows the topic's other bridges. Each registers an engine whose key
// derives from the topic and its node, so finding them takes no protocol of its own.
type roster struct {
	router    *router.Router
	directory Directory
	topic     identity.Topic
	self      identity.Node
	badge     *engine.Engine

	mu     sync.Mutex
	read   time.Time
	badges map[identity.Node]identity.Engine // of the topic's followers, since deriving a key is slow
	seen   map[identity.Node]time.Time
	ahead  int
}

func enrol(r *router.Router, directory Directory, topic identity.Topic) (*roster, error) {
	ro := &roster{router: r, directory: directory, topic: topic, self: r.Engine().Key().Node(), seen: map[identity.Node]time.Time{}}
	ro.badge = engine.New(ro.badgeKey(ro.self), 1)
	return ro, r.Register(ro.badge, router.EngineOptions{})
}

func (ro *roster) leave() {
	ro.router.Unregister(ro.badge.ID())
	ro.badge.Close()
}

func (ro *roster) badgeKey(node identity.Node) identity.Key {
	return identity.KeyFromSeed(sha256.Sum256(slices.Concat([]byte("hearsay/1/bridge\x00"), ro.topic.Bytes(), node[:])))
}

// rank returns how many reachable bridges have a lower key than this one.
func (ro *roster) rank() int {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.refresh()
	return min(ro.ahead, maxRank)
}

// has reports whether node is a bridge of the topic.
func (ro *roster) has(node identity.Node) bool {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	ro.refresh()
	return !ro.seen[node].IsZero()
}

func (ro *roster) refresh() {
	now := time.Now()
	if now.Sub(ro.read) < rosterLife {
		return
	}
	known := ro.badges
	ro.read, ro.ahead, ro.badges = now, 0, map[identity.Node]identity.Engine{}
	for _, advert := range ro.directory.NodeAdverts() {
		if _, follows := slices.BinarySearch(advert.Follows, wire.KeyOf(ro.topic)); !follows || advert.Node == ro.self {
			continue
		}
		badge, ok := known[advert.Node]
		if !ok {
			badge = ro.badgeKey(advert.Node).Engine()
		}
		ro.badges[advert.Node] = badge
		if node, _, err := ro.directory.Locate(messages.ToEngine(badge)); err == nil && node == advert.Node {
			if ro.seen[node] = now; bytes.Compare(node[:], ro.self[:]) < 0 {
				ro.ahead++
			}
		}
	}
	maps.DeleteFunc(ro.seen, func(_ identity.Node, last time.Time) bool { return now.Sub(last) > formerLife })
}
