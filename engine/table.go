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
	// KnownNodes are this node and those that it has known, by name.
	KnownNodes []KnownNode `json:"known_nodes"`
	// Limits are those that have been reached since the node started.
	Limits []Limit `json:"limits"`
	// DedupeIDs is how many the node remembers.
	DedupeIDs uint64 `json:"dedupe_ids"`
	// Leaf says that the node is one, and Hub is the neighbour that it uses just now, if any.
	Leaf bool          `json:"leaf,omitzero"`
	Hub  identity.Node `json:"hub,omitzero"`
}

// Limit is a bound of the node's that has been reached.
type Limit struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	Name string `json:"name"`
	// Count is how often since the node started, and Last the latest time.
	Count uint64    `json:"count"`
	Last  time.Time `json:"last"`
	// Message names the cause and the remedy.
	Message string `json:"message"`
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
	// Unloaded says that the topic is idle and only on disk, so that Heads and Publishers are left empty.
	Unloaded bool `json:"unloaded,omitzero"`
	// Heads is the last durable event of each publisher.
	Heads []messages.Ref `json:"heads"`
	// Events and Bytes are what the log retains.
	Events uint64 `json:"events"`
	Bytes  int64  `json:"bytes"`
	// Rule is nil if none applies.
	Rule *Rule `json:"rule,omitempty"`
	// Values is nil for a topic that has none.
	Values *Values `json:"values,omitempty"`
	// Publishers says how far each is known to have got, and how far this node has.
	Publishers []PublisherProgress `json:"publishers"`
	// Lag is the number of events that this node has heard of and lacks, whether or
	// not their source is still there. It is 0 on a topic that the node does not want.
	Lag uint64 `json:"lag"`
	// Unconfirmed is how many of this node's own retained events no other node is known to have on
	// disk, or fewer than the rule's Copies. UnconfirmedSince is when the oldest was published.
	Unconfirmed      uint64    `json:"unconfirmed"`
	UnconfirmedSince time.Time `json:"unconfirmed_since,omitzero"`
	// Spacing is the seconds that publishers are asked to leave between runs, because a reader
	// at or beyond this node could not take them as they came. It is 0 when under a millisecond.
	Spacing float64 `json:"spacing_seconds,omitempty"`
	// Refused says which node has no room to relay the topic to this one, while that lasts.
	Refused string `json:"refused,omitempty"`
	// Awaited are the events that the node is fetching or waiting for, because its parents
	// no longer have them. It lists at most 256 ranges, those of the longest wait first.
	Awaited []Awaited `json:"awaited,omitempty"`
	// Forks names the event at which each forked publisher was caught.
	Forks    []messages.Ref `json:"forks,omitempty"`
	Counters Counters       `json:"counters"`
}

// Values describes a node's table of one topic's values.
type Values struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Keys have a value, and Conflicts of them have concurrent versions too. Deletions are remembered of keys that have none.
	Keys      uint64 `json:"keys"`
	Conflicts uint64 `json:"conflicts"`
	Deletions uint64 `json:"deletions"`
	Bytes     int64  `json:"bytes"`
	// Incomplete says that the node knows of events whose values it lacks.
	Incomplete bool `json:"incomplete"`
	// Doubt says why the node cannot know that the table is current. It is empty if it has no reason.
	Doubt string `json:"doubt,omitempty"`
}

// PublisherProgress is what a node knows of one publisher on a topic.
type PublisherProgress struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	Publisher identity.Engine `json:"publisher"`
	// Node is the one that it lives on, if that is known. Name is that node's, or else the end of the publisher's key.
	Node identity.Node `json:"node,omitzero"`
	Name string        `json:"name"`
	// Held is the last seq that this node has got past, and Heard the last that it has heard of, at HeardAt.
	Held    uint64    `json:"held"`
	Heard   uint64    `json:"heard"`
	HeardAt time.Time `json:"heard_at"`
}

// Awaited is one publisher's events that a node knows of and has yet to get.
type Awaited struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	TopicID   identity.Topic  `json:"topic_id"`
	Publisher identity.Engine `json:"publisher"`
	// Node and Name are as in a PublisherProgress.
	Node  identity.Node `json:"node,omitzero"`
	Name  string        `json:"name"`
	First uint64        `json:"first"`
	Last  uint64        `json:"last"`
	Since time.Time     `json:"since"`
	// Supplier is the node that is sending them. It is zero while none is.
	Supplier     identity.Node `json:"supplier,omitzero"`
	SupplierName string        `json:"supplier_name,omitempty"`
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
	// TrimmedUnconfirmed of the trimmed were this node's own, and no other node was known to hold them.
	TrimmedUnconfirmed uint64 `json:"trimmed_unconfirmed"`
	// TrimmedUnacknowledged of the trimmed had yet to be acknowledged by a durable reader or a queue.
	TrimmedUnacknowledged uint64 `json:"trimmed_unacknowledged"`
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
