// Package check judges a recorded history against Hearsay's promises.
//
// It is told what applications published and what they received, in the order
// in which that happened, and never looks at a node's own deps. Package testnet
// does the telling for its networks. Use this one alone on a history recorded
// some other way, such as from separate processes.
//
// An event's causal past is its publisher's earlier events, every event of the
// topic that a reader on its node had been delivered when the publish began, and
// the past of each of those. It runs through events that a reader gets only as a
// gap, but being told of a gap adds nothing to a node's past.
//
// Durable readers, groups and queues may get an event again, so a [Work] has rules of its own.
//
// A truthful gap breaks no promise, unless [History.JudgeGaps] asks for a stricter verdict.
//
// All methods are safe for concurrent use, and the same calls in the same order
// (and, if gaps are judged, at the same times) give the same verdict, word for word.
package check
