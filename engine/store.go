package engine

import "errors"

// Errors that a Store wraps.
var (
	// ErrDiskFull means that a commit was refused, whole, for lack of space.
	// The store stays usable, and a later commit may succeed.
	ErrDiskFull = errors.New("the disk is full")
	// ErrStoreFailed means that the store takes no more commits until it is opened again.
	ErrStoreFailed = errors.New("the store has failed")
	// ErrDamaged means that stored bytes are not the ones that were written.
	ErrDamaged = errors.New("the store is damaged")
	// ErrNewerFormat means that a later release stored the data.
	ErrNewerFormat = errors.New("the stored data has a newer format")
)

// Store is an ordered map of bytes that survives a crash. PubSub keeps its logs
// in one. Its methods may be called at the same time, but commits come one by one.
type Store interface {
	// Scan visits the keys from start up to but excluding end, in order, until
	// visit returns false. Key and value are valid only during the visit.
	Scan(start, end []byte, visit func(key, value []byte) bool) error
	// Commit applies all of writes, in order, or none. When it returns nil they
	// survive a power loss.
	Commit(writes []Write) error
	// Room returns an error while the store should be given no new data. It is
	// cheap enough to call before each batch. It warns early enough that commits
	// already under way, and deletions, still succeed.
	Room() error
}

// Write is one change to a Store. It sets Key to Value, unless Delete is set.
type Write struct {
	Key, Value []byte
	// Delete removes Key or, with End, every key from Key up to but excluding End.
	Delete bool
	End    []byte
}
