package protocol

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

const (
	// fetchTimeout is how long a node is given to answer before it is asked again, and others too.
	fetchTimeout = 2 * second
	// maxAskEvery is the longest between two questions to a node, however often it has had nothing.
	maxAskEvery = 120 * second
	// silentAfter of sending nothing that is wanted, a node on the map counts as out of reach.
	silentAfter = 30 * second
	// One of version 1 sends only whole runs, so it gets as long as the largest event takes at 32 kbit/s.
	silentAfterWholeRuns = 300 * second
)

// source is what a search knows of one of the topic's carriers.
type source struct {
	node identity.Node
	// transfers says that it speaks version 2.
	transfers bool
	// supplied says that it has sent wanted events.
	supplied bool
	// doubted says that it has just been silent on another search, so that a reader does not wait for it at gap after gap.
	doubted bool
	// path is the way by which it was last heard, unless the map has changed since.
	path []identity.Node
	// partial outlasts the transfer that began it. Longest keeps fragments that never
	// make a wanted run from counting as progress again and again.
	partial partialRun
	longest int
	question
	// formerID is that of the question before.
	formerID uint64
}

// question is one Fetch, with its repeats and its answer. The zero value has not been asked.
type question struct {
	id uint64
	// askedAt is that of the latest repeat, and usefulAt that of the first asking or of the latest wanted bytes.
	askedAt, usefulAt int64
	repeats           int
	// answered says that it has none of the events, or that cut stands before them.
	answered bool
	cut      *goal

	received wire.Received
	// pagedAt is when the latest page came, and pageGap how long that took.
	pagedAt, pageGap int64
}

func (s *source) pending() bool { return s.id != 0 && !s.answered }

// timeout is how long it may say nothing before that means that something was lost.
func (s *source) timeout() int64 { return min(max(fetchTimeout, 3*s.pageGap)<<s.repeats, maxAskEvery) }

// expected reports whether its next page is not yet overdue.
func (s *source) expected(now int64) bool {
	return s.pending() && s.repeats == 0 && now-max(s.askedAt, s.pagedAt) < s.timeout()
}

func (s *source) silent(now int64) bool {
	patience := silentAfterWholeRuns
	switch {
	case s.doubted && !s.supplied:
		patience = fetchTimeout
	case s.transfers:
		patience = silentAfter
	}
	return s.pending() && now-s.usefulAt >= patience
}

// partialRun puts a run together from its fragments.
type partialRun struct {
	key  wire.PartKey
	size int
	data []byte
}

// add takes the next fragment, and returns the run's bytes if that was the last. It refuses one that does not follow on.
func (p *partialRun) add(f *wire.Fragment) (run []byte, ok bool) {
	if f.Offset == 0 && (f.Key != p.key || f.Size != p.size) && f.Size <= messages.MaxRunBytes {
		*p = partialRun{key: f.Key, size: f.Size}
	}
	if f.Key != p.key || f.Offset > len(p.data) || f.Offset+len(f.Data) > p.size {
		return nil, false
	}
	p.data = append(p.data, f.Data[min(len(p.data)-f.Offset, len(f.Data)):]...)
	if len(p.data) == p.size {
		run, *p = p.data, partialRun{}
	}
	return run, true
}
