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
	// departedLife is how long a bridge that has gone is still known as the author of late messages.
	departedLife = 10 * time.Second
	// maxRank bounds the delay that others can impose by claiming to be bridges.
	maxRank = 4
)

// Directory is a PubSub engine.
type Directory interface {
	Engine() *engine.Engine
	NodeAdverts() []*wire.NodeAdvert
	Locate(dst messages.DestinationIdentity) (node identity.Node, epoch uint64, err error)
}

// roster knows the topic's other bridges. Each registers a marker: an engine whose key
// derives from the topic and its node, so finding them takes no protocol of its own.
type roster struct {
	router    *router.Router
	directory Directory
	topic     identity.Topic
	self      identity.Node
	marker    *engine.Engine

	mu      sync.Mutex
	read    time.Time
	markers map[identity.Node]identity.Engine // cached for the topic's followers, since deriving a key is slow
	seen    map[identity.Node]time.Time
	ahead   int
}

func joinRoster(r *router.Router, directory Directory, topic identity.Topic) (*roster, error) {
	ro := &roster{router: r, directory: directory, topic: topic, self: r.Engine().Key().Node(), seen: map[identity.Node]time.Time{}}
	ro.marker = engine.New(ro.markerKey(ro.self), 1)
	return ro, r.Register(ro.marker, router.EngineOptions{})
}

func (ro *roster) leave() {
	ro.router.Unregister(ro.marker.ID())
	ro.marker.Close()
}

func (ro *roster) markerKey(node identity.Node) identity.Key {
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
	known := ro.markers
	ro.read, ro.ahead, ro.markers = now, 0, map[identity.Node]identity.Engine{}
	for _, advert := range ro.directory.NodeAdverts() {
		if _, follows := slices.BinarySearch(advert.Follows, wire.KeyOf(ro.topic)); !follows || advert.Node == ro.self {
			continue
		}
		marker, ok := known[advert.Node]
		if !ok {
			marker = ro.markerKey(advert.Node).Engine()
		}
		ro.markers[advert.Node] = marker
		if node, _, err := ro.directory.Locate(messages.ToEngine(marker)); err == nil && node == advert.Node {
			ro.seen[node] = now
			if bytes.Compare(node[:], ro.self[:]) < 0 {
				ro.ahead++
			}
		}
	}
	maps.DeleteFunc(ro.seen, func(_ identity.Node, last time.Time) bool { return now.Sub(last) > departedLife })
}
