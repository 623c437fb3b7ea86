package wire

import (
	"encoding/binary"

	"github.com/hearsay/hearsay/identity"
)

// TopicKey is a topic's short form in a node's adverts. A collision between
// two topics is harmless: it only adds a few links that carry no events.
type TopicKey uint64

// KeyOf returns the first eight bytes of topic's key.
func KeyOf(topic identity.Topic) TopicKey { return TopicKey(binary.BigEndian.Uint64(topic.Key[:])) }

// Use is what a node does with a topic. One with any use carries it.
type Use uint8

// The bits of a Use.
const (
	// Follows says that the node wants the topic's events, and Holds that it only has some.
	Follows Use = 1 << iota
	Holds
	// HasValues says that it, or a leaf of its, has some of the topic's values.
	HasValues
	// LeavesFollow and LeavesHold say the first two of a hub's leaves.
	LeavesFollow
	LeavesHold
	// Publishes and HasQueue are only for a leaf to say, so that its hub can tell whom others need to know of.
	Publishes
	HasQueue
)

// Has reports whether any of some bits is set.
func (u Use) Has(bits Use) bool { return u&bits != 0 }

// Wants reports whether the topic's events must come to the node, for itself or for its leaves.
func (u Use) Wants() bool { return u.Has(Follows | LeavesFollow) }

// ByLeaves reports whether the node is a hub whose leaves carry the topic.
func (u Use) ByLeaves() bool { return u.Has(LeavesFollow | LeavesHold) }

// TopicUse is one topic in a node's adverts.
type TopicUse struct {
	Key TopicKey
	Use Use
}

// PatternUse stands for a TopicUse of each named topic that the pattern matches.
type PatternUse struct {
	Pattern string
	Use     Use
}
