// Package conformance has only tests. They hold Hearsay to spec/: to its test
// vectors, which they also write, and to its table of code and tests.
//
// The vectors are built from protobuf, SHA-256 and Ed25519 alone, so that a
// change to how Hearsay hashes or signs cannot carry them along.
package conformance
