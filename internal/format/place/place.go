// Package place holds what a messages.Position hides. Only this module can look inside one.
package place

// Place is a place in one node's log of one topic.
type Place struct {
	// Log is the log's random identity.
	Log uint64
	// Entry is the place in the log, and Seq the last event read in that entry.
	Entry, Seq uint64
	// Count is the number of the topic's events up to here.
	Count uint64
	// Tag is a few bytes of that entry, which tell it from another at the same place after a restore.
	Tag uint64
	// Since and ByTime carry on the Start of the reader that came here.
	Since  int64
	ByTime bool
}

// Sealed is a Place whose fields cannot be reached by name.
type Sealed struct{ place Place }

// Seal returns p as a messages.Position.
func Seal[Position ~struct{ place Place }](p Place) Position { return Position{p} }

// Of returns what a messages.Position holds.
func Of[Position ~struct{ place Place }](position Position) Place { return Sealed(position).place }
