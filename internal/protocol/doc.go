// Package protocol makes every decision of the PubSub engine. It is a plain
// state machine: frames, requests and the time go in, and frames, writes and
// answers come out. It starts no goroutine, opens no socket, only reads its
// store, and does the same thing for the same calls. It is not safe for concurrent use.
//
// One invariant carries the guarantees: a log is in causal order, and takes a
// run only if it covers all that the run depends on. From there:
//
//   - A parent sends a child whatever it lacks, in log order (feed.go). That is
//     live delivery, catch-up and repair at once, and no run ever waits in memory.
//   - Who feeds whom is a tree that all nodes work out alike (plan.go). A few other
//     neighbours send only heads, and take over if the tree falls behind (repair.go).
//   - A parent that no longer holds what a child lacks sends a Cut. The child asks
//     the topic's other holders (search.go), and after a wait gives up the rest as one
//     gap (giveup.go) that is closed under causality, so order holds across it.
//   - Events that a log went past can be fetched later, into a second log (fill.go).
//   - A reader is a cursor on the log (cursor.go), and sees only what is durable.
//   - A node's own run is durable before it is sent, so a crash never reuses a seq.
//
// The caller sets the time with Advance, makes its calls, and then carries out
// what Flush returns.
package protocol
