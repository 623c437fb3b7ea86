package engine

import "time"

// Retention bounds what a node keeps. A zero field takes its default.
type Retention struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Bytes is the most that one topic keeps: by default 1 GiB in a store and 256 MiB in memory.
	Bytes int64
	// Events is the most that one topic keeps. By default only Bytes limits them.
	Events uint64
	// Age is how long an event is kept after it was published: by default 7 days.
	// The largest Duration is for ever.
	Age time.Duration
	// TotalBytes is the most that all topics keep, and the largest gives way
	// first: by default 8 GiB in a store and 1 GiB in memory, or Bytes if that is more.
	// A topic whose [Rule] sets a limit never gives way. The others share what it leaves, or else a quarter.
	TotalBytes int64
	// RelayBytes replaces Bytes, if less, on a topic that the node has only
	// ever relayed: by default 64 MiB. A small relay causes no gap, because its
	// children fetch what it lacks from the nodes behind it.
	RelayBytes int64
	// ValueBytes bounds the values of all topics, which the limits above never remove: by default 4 GiB in a store and
	// 256 MiB in memory. Past it the node refuses its own puts, and past half as much again it takes no more from
	// others, and says that a table is incomplete. Deletions are remembered in another half, and the oldest go first.
	ValueBytes int64
	// DedupeWindow is how long a dedupe ID is remembered: by default while the node runs for 24 hours.
	DedupeWindow time.Duration
	// DedupeIDs is the most that are: by default 10 million in a store and 200,000 in memory. Past it new ones are refused.
	DedupeIDs uint64
}
