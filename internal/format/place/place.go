// Package place defines the contents of a messages.Position. It is internal, so
// that a Position is opaque to users while this module can read and make one.
package place

// Place is a reader's position in one node's log of one topic.
type Place struct {
	// Log is the log's random ID.
	Log uint64
	// Entry is the index of an entry in the log, and Seq the last event read in that entry.
	Entry, Seq uint64
	// Count is the number of the topic's events up to here.
	Count uint64
	// Tag is a fingerprint of that entry. It reveals when a log that was restored
	// from a backup has a different entry at the same index.
	Tag uint64
	// Since keeps the reader's starting time, so that it still skips earlier events when it resumes.
	// With ByTime, only the publisher's timestamp decides what is earlier. Without it, this
	// node's own estimate of when the event was published must be earlier too.
	Since  int64
	ByTime bool
}

// Sealed is the underlying type of messages.Position. Its one field is unexported, which hides the Place.
type Sealed struct{ place Place }

// Seal wraps p in a messages.Position. It involves no cryptography.
func Seal[Position ~struct{ place Place }](p Place) Position { return Position{p} }

// Of returns the Place in a messages.Position.
func Of[Position ~struct{ place Place }](position Position) Place { return Sealed(position).place }
