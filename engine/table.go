package engine

import (
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
)

// PubSubRoutingTable is a snapshot of a PubSub engine's state. Every list in it is sorted.
type PubSubRoutingTable struct {
	Topics     []RoutingEntry `json:"topics"`
	Neighbours []Neighbour    `json:"neighbours"`
	// Nodes is the number of reachable nodes, this one included.
	Nodes    int      `json:"nodes"`
	Refusals Refusals `json:"refusals"`
	// StoreError says why the node cannot store events just now.
	StoreError string `json:"store_error,omitempty"`
}

// Role is what a node does for a topic.
type Role string

// The roles, of which a node reports the first that applies.
const (
	// RoleSubscriber follows the topic for readers of its own.
	RoleSubscriber Role = "subscriber"
	// RoleRelay follows it for other nodes.
	RoleRelay Role = "relay"
	// RoleHolder takes no new events from peers. It serves those that it published or still retains.
	RoleHolder Role = "holder"
)

// RoutingEntry is one topic of the routing table.
type RoutingEntry struct {
	TopicID identity.Topic `json:"topic_id"`
	// Name is empty for an owned topic, and until an advert brings it.
	Name    string                  `json:"name,omitempty"`
	Role    Role                    `json:"role"`
	Adverts []*messages.TopicAdvert `json:"-"`
	// Parents are the neighbours that events come from, and Children those that they go to.
	Parents  []identity.Node `json:"parents"`
	Children []identity.Node `json:"children"`
	// Heads is the last durable event of each publisher.
	Heads []messages.Ref `json:"heads"`
	// Events and Bytes are what the log retains.
	Events uint64 `json:"events"`
	Bytes  int64  `json:"bytes"`
	// Lag is the number of events that neighbours have announced and this node lacks.
	Lag uint64 `json:"lag"`
	// Awaited are the events that the node is fetching or waiting for, because its parents
	// no longer have them. It lists at most 256 ranges, those of the longest wait first.
	Awaited []Awaited `json:"awaited,omitempty"`
	// Forks names the event at which each forked publisher was caught.
	Forks    []messages.Ref `json:"forks,omitempty"`
	Counters Counters       `json:"counters"`
}

// Awaited is one publisher's events that a node knows of and has yet to get.
type Awaited struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	TopicID   identity.Topic  `json:"topic_id"`
	Publisher identity.Engine `json:"publisher"`
	// Node is the one that the publisher lives on, if that is known.
	Node  identity.Node `json:"node,omitzero"`
	First uint64        `json:"first"`
	Last  uint64        `json:"last"`
	Since time.Time     `json:"since"`
	// Supplier is the node that is sending them. It is zero while none is.
	Supplier identity.Node `json:"supplier,omitzero"`
	// Until is the earliest that they are given up as a gap. It is zero while no timer runs.
	Until time.Time `json:"until,omitzero"`
}

// Count returns how many events they are.
func (a Awaited) Count() uint64 { return a.Last + 1 - a.First }

// Counters count a topic's events since the node started.
type Counters struct {
	Published uint64 `json:"published"`
	// Received came from peers and entered the log. Duplicates came again and did not.
	Received   uint64 `json:"received"`
	Duplicates uint64 `json:"duplicates"`
	Sent       uint64 `json:"sent"`
	// Trimmed were removed by retention, and Missed were given up as gaps.
	Trimmed uint64 `json:"trimmed"`
	Missed  uint64 `json:"missed"`
	// Repairs is how often another neighbour took over from a parent that fell behind.
	Repairs uint64 `json:"repairs"`
}

// Neighbour is a node with a stream to this one.
type Neighbour struct {
	Node identity.Node `json:"id"`
	// Stalled says that it has gone silent, so routes avoid it.
	Stalled bool `json:"stalled"`
}

// Refusals count the records that were neither delivered nor forwarded, by cause.
type Refusals struct {
	// Invalid were forged, altered, malformed or past a limit of size. Their sender was disconnected.
	Invalid uint64 `json:"invalid"`
	// NotGranted had a publisher that no advert allows.
	NotGranted uint64 `json:"not_granted"`
	// Replayed were held already, or too old to tell.
	Replayed uint64 `json:"replayed"`
	// Unordered came before something they depend on, and were asked for again.
	Unordered uint64 `json:"unordered"`
	// Unasked were for a topic that this node did not ask their sender for.
	Unasked uint64 `json:"unasked"`
	// OverLimit met a full table, queue or disk.
	OverLimit uint64 `json:"over_limit"`
	// Unroutable were passing through and had no next link.
	Unroutable uint64 `json:"unroutable"`
	// Damaged is how often the store failed to give back what was written.
	Damaged uint64 `json:"damaged"`
}
