// Package mux shares the stream to one neighbour among all that a node has to say.
//
// Frames wait in lanes, which take turns by bytes. On a link of version 2:
//
//   - Little is sent beyond what the link has on its way, or turns would mean nothing (package pace).
//   - A frame that would take long goes in slices, between those of other lanes.
//   - The slices of a run are kept when the stream ends, and the next stream goes on after them.
//   - A relay passes on the slices of a run as they come, all but the last, so that slow hops work at the same time.
//   - Frames are compressed where that pays.
//
// None of this shows in the frames that a Reader returns. The package starts no
// goroutine and reads no clock, so the simulation runs it as it is. Times and
// durations are nanoseconds.
package mux
