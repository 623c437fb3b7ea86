package protocol

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/messages"
)

const (
	// sweepEvery is how often adverts lapse, and digestEvery how often neighbours compare theirs.
	sweepEvery  = 10 * second
	digestEvery = 30 * second
	// sameDigestEvery is how often they do so while nothing changes.
	sameDigestEvery = 600 * second
)

// Lacks reports whether advert would be news.
func (n *Node) Lacks(advert wire.Advert) bool {
	return n.directory.Lacks(directory.ListingOf(advert))
}

// Learn takes a verified advert from a neighbour, and reports whether it was news.
func (n *Node) Learn(from identity.Node, advert wire.Advert) bool {
	if a, ok := advert.(*wire.NodeAdvert); ok && a.Node == n.self {
		// Sign a higher version, so that peers replace our advert from before the restart.
		if a.Version > n.version && a.Version < 1<<63 {
			n.version, n.selfStale = a.Version, true
			n.noteOvertaken(a)
		}
		return false
	}
	if !n.addAdvert(advert, from) {
		return false
	}
	if a, ok := advert.(*messages.TopicAdvert); ok {
		n.notify(messages.TopicAdvertReceived{TopicCreateRequest: messages.TopicCreateRequest{Topic: a.Topic, Advert: a}})
	}
	return true
}

// Announce spreads an advert that was made on this node.
func (n *Node) Announce(advert wire.Advert) {
	if n.addAdvert(advert, n.self) {
		n.out.Gossip = append(n.out.Gossip, advert)
	}
}

func (n *Node) addAdvert(advert wire.Advert, from identity.Node) bool {
	urgent := from == n.self
	switch a := advert.(type) {
	case *wire.NodeAdvert:
		urgent = urgent || n.byPeer[a.Node] != nil
	case *messages.TopicAdvert:
		urgent = urgent || a.State >= messages.AdvertRevoked && n.byTopic[a.Topic] != nil && n.byTopic[a.Topic].has(flagMember) && len(n.kept) < maxKeptForOwners
	}
	listing, result := n.directory.Add(advert, n.now, urgent)
	if result == directory.Full && n.now-n.sweptAt > second {
		n.sweep(true)
		listing, result = n.directory.Add(advert, n.now, urgent)
	}
	if result == directory.Full {
		n.overLimit(limits.Adverts, fmt.Sprintf("refused an advert, since a node holds at most %d of them, for %d nodes; use fewer topics, or split the network",
			directory.MaxAdverts, directory.MaxNodes))
	}
	if result != directory.Added {
		return false
	}
	for _, l := range n.links {
		if l.peer != from {
			l.offer(listing.Key)
		}
	}
	switch a := advert.(type) {
	case *wire.NodeAdvert:
		n.churn, n.graphStale = n.recentChurn()+1, true
	case *messages.TopicAdvert:
		n.onTopicAdvert(a)
	case *messages.EngineAdvert:
		n.roster.Place(a.Engine, a.Node)
	}
	return true
}

func (n *Node) sweep(roomShort bool) {
	n.sweptAt, n.sweepAt = n.now, n.now+sweepEvery
	digest, revived := n.directory.Sweep(n.graph, n.now, roomShort)
	n.digest = digest
	n.offer(revived)
	if n.now-n.digestAt >= digestEvery {
		n.digestAt = n.now
		for _, l := range n.links {
			l.sendDigest()
		}
	}
}

func (n *Node) offer(keys []wire.AdvertKey) {
	for _, l := range n.links {
		for _, key := range keys {
			l.offer(key)
		}
	}
}
