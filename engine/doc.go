// Package engine says what an engine is, and what the Router and PubSub engines
// expect of each other and of the node around them.
//
// An engine is a key and a bounded mailbox. Mail from one goroutine to one
// engine arrives in order. Posting waits for room, or is refused, and never
// drops. Every request is answered exactly once, with ErrClosed if need be.
//
// # Writing an engine
//
// Make one with [New], register it with a node's Router, and read its mail with
// [Engine.Receive] or [Engine.Start]. [Engine], [Mail], [Batch] and [Receipt] are all
// that takes. Skip mail of a type that you do not know: later versions may add some.
//
// # Replacing a part of the node
//
// The rest is what the parts say to each other: [Store] and [Network] beneath a
// PubSub engine, and [PubSub] and [Cursor] beneath a Router. Anyone may implement
// these interfaces. They never gain a method; a new ability comes as another
// interface, which its caller tests for.
package engine
