package protocol

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/journal"
)

const (
	// fetchWidth is how many nodes are asked at once, after the first had nothing.
	fetchWidth = 8
	// maxPartials is how many of them a search keeps part of a run from.
	maxPartials = 3
	// mapQuiet is how long the map must have stood still for "nobody has it" to be believed early.
	mapQuiet = 300 * millisecond
	// Fragments cannot be verified until their run is whole. So a supplier is the only one asked for
	// firstTurn after a run, and turnPerByte for each byte since. Each turn that runs out doubles the next.
	firstTurn   = 10 * second
	turnPerByte = millisecond
)

// search asks the topic's carriers, nearest first, for what a log lacks of a goal. It gives nothing up.
type search struct {
	t    *topic
	log  *journal.Log
	goal *goal

	// carriers are those on graph, in the order of asking, and sources has those that have left it too.
	graph    *directory.Graph
	carriers []*source
	sources  map[identity.Node]*source
	// supplier sent the latest wanted bytes. Nobody else is asked while it keeps sending, until turnEnds.
	supplier       *source
	turn, turnEnds int64
	width          int
	// doubted are the carriers that get little time to answer.
	doubted []identity.Node
	// pageBytes is the size of page to ask of a node that makes no transfers.
	pageBytes int
	// partials are the sources that may have sent part of a run, the latest last.
	partials []*source

	// left is how many events were lacking at the last look.
	left              uint64
	startedAt, lookAt int64
	// reachedAt is when a node that holds the events was last within reach, or else startedAt.
	reachedAt int64
	// exhausted says that no carrier on the map supplies them: each has answered so, or is silent.
	exhausted bool
	wait      wait
}

func (t *topic) newSearch(log *journal.Log, g *goal) *search {
	s := &search{t: t, log: log, goal: g, sources: map[identity.Node]*source{}, width: 1, turn: firstTurn, pageBytes: minPageBytes, startedAt: t.n.now, reachedAt: t.n.now}
	s.left = s.remaining()
	return s
}

func (s *search) lacking() []wire.Mark { return s.t.lacking(s.log, s.goal) }

func (s *search) remaining() uint64 { return countUpTo(s.log, s.lacking()) }

// retarget goes on with another goal, if that lacks no other publisher's events. So
// neither a transfer nor the wait starts anew each time that a parent's link is reset.
func (s *search) retarget(g *goal) bool {
	old, lacking := byPublisher(s.lacking()), s.t.lacking(s.log, g)
	isNew := func(mark wire.Mark) bool { return old[mark.Head.Publisher].Seq == 0 }
	if len(lacking) == 0 || slices.ContainsFunc(lacking, isNew) {
		return false
	}
	s.goal, s.left = g, countUpTo(s.log, lacking)
	s.forgetAnswers()
	return true
}

// forgetAnswers has those that had nothing asked anew.
func (s *search) forgetAnswers() {
	for _, src := range s.carriers {
		if src.answered {
			src.question = question{}
		}
	}
	s.exhausted, s.lookAt = false, 0
	s.t.touch()
}

// moved notes that the log has gained, so that other carriers may now have what comes next.
func (s *search) moved() {
	s.left, s.turnEnds = s.remaining(), s.t.n.now+s.turn
	for _, src := range s.carriers {
		src.longest = 0
	}
	s.forgetAnswers()
}

// look asks whoever is due to be asked. It reports false if it is not yet time to look, or nothing is lacking.
func (s *search) look() bool {
	t, n := s.t, s.t.n
	if s.graph == n.graph && !t.when(s.lookAt) {
		return false
	}
	lacking := s.lacking()
	if countUpTo(s.log, lacking) < s.left { // a parent is sending them, ahead of any page
		s.reachedAt = n.now
		s.moved()
	}
	if s.graph != n.graph {
		s.remap(lacking)
	}
	if len(lacking) > 0 {
		s.askAround(lacking)
	}
	open := func(src *source) bool { return !src.answered && !src.silent(n.now) }
	s.exhausted = !slices.ContainsFunc(s.carriers, open) && s.mapIsKnown()
	s.lookAt = n.now + repairCheckEvery
	if s.exhausted {
		s.lookAt = n.now + second
	}
	t.when(s.lookAt)
	return len(lacking) > 0
}

func (s *search) remap(lacking []wire.Mark) {
	n, was, before := s.t.n, s.graph, s.carriers
	s.graph, s.carriers = n.graph, nil
	for _, node := range n.graph.Carriers(wire.KeyOf(s.t.id)) {
		src := s.sources[node]
		if src == nil {
			src = &source{node: node, doubted: slices.Contains(s.doubted, node)}
			s.sources[node] = src
		}
		src.transfers, src.path = n.directory.Node(node).Protocol >= 2, nil
		if src.transfers { // whatever lost its pages may have been mended, and asking it again costs little
			src.repeats = min(src.repeats, 1)
		}
		if src.id != 0 && was != nil && !was.Reaches(node) { // it is back
			src.usefulAt, src.repeats = n.now, 0
			s.send(src, lacking)
		}
		s.carriers = append(s.carriers, src)
	}
	for _, src := range before {
		if n.graph.Reaches(src.node) {
			continue
		}
		published := func(mark wire.Mark) bool { return n.nodeOf(mark.Head.Publisher) == src.node }
		// Any of the first to be asked may be a holder. Later, nodes that come and go must not put off the end for ever.
		mayHold := src.supplied || n.now-s.startedAt < silentAfter || slices.ContainsFunc(lacking, published)
		if mayHold && !src.answered && !src.silent(n.now) {
			s.reachedAt = n.now
		}
		if src.pagedAt == 0 || src.answered { // but a transfer may go on, and its pages be on their way
			src.question = question{}
		}
	}
	maps.DeleteFunc(s.sources, func(node identity.Node, _ *source) bool { return n.directory.Node(node) == nil })
}

// nodeOf returns the node that a publisher lives on, or zero if that is not known.
func (n *Node) nodeOf(publisher identity.Engine) identity.Node {
	if advert := n.directory.Engine(publisher); advert != nil {
		return advert.Node
	}
	if known := n.roster.ByPublisher(publisher); known != nil {
		return known.ID
	}
	return identity.Node{}
}

// mapIsKnown reports whether a node that is not on the map can be taken to be out of reach.
func (s *search) mapIsKnown() bool {
	n := s.t.n
	if s.exhausted || n.now-s.startedAt > slowPeerGrace {
		return true
	}
	filling := func(l *link) bool { return !l.synced && !l.stalled && n.now-l.upAt < slowPeerGrace }
	if slices.ContainsFunc(n.links, filling) || n.now < n.startedAt+peerGrace && !n.metPeers() {
		return false
	}
	return n.now-n.graphAt > mapQuiet && !n.graphStale || n.now-s.startedAt > fetchTimeout
}

// isSupplied reports whether the supplier is sending, and still has its turn.
func (s *search) isSupplied() bool {
	return s.supplier != nil && s.supplier.expected(s.t.n.now) && s.t.n.now < s.turnEnds
}

func (s *search) askAround(lacking []wire.Mark) {
	now := s.t.n.now
	if i := slices.Index(s.carriers, s.supplier); i > 0 {
		s.carriers[0], s.carriers[i] = s.carriers[i], s.carriers[0]
	}
	busy := 0
	for _, src := range s.carriers {
		if src.expected(now) {
			busy++
		}
		if src.pending() && !s.isSupplied() && (!src.expected(now) || src == s.supplier && src.pagedAt != 0) {
			s.width = fetchWidth
		}
	}
	for _, src := range s.carriers { // everyone is asked once before anyone twice
		if src.id == 0 && busy < s.width {
			busy++
			s.ask(src, lacking)
		}
	}
	for _, src := range s.carriers {
		quiet := now - max(src.askedAt, src.pagedAt)
		switch {
		case busy >= s.width:
		case src.pending() && quiet >= src.timeout():
			busy++
			src.repeats = min(src.repeats+1, 6)
			if src.silent(now) && src.received.Bytes > 0 { // its pages have not been acknowledged, so that transfer is over
				src.formerID, src.id, src.received = src.id, s.t.n.random.Uint64()|1, wire.Received{}
			}
			s.send(src, lacking)
		case src.answered && quiet >= min(max((now-s.reachedAt)/4, fetchTimeout), maxAskEvery):
			// It may have come by the events since. Its answer stands until it says so.
			busy++
			answer := src.cut
			s.ask(src, lacking)
			src.answered, src.cut = true, answer
		}
	}
}

func (s *search) ask(src *source, lacking []wire.Mark) {
	src.formerID = cmp.Or(src.id, src.formerID)
	src.question = question{id: s.t.n.random.Uint64() | 1, usefulAt: s.t.n.now}
	s.send(src, lacking)
}

func (s *search) send(src *source, lacking []wire.Mark) {
	fetch := &wire.Fetch{Topic: s.t.id, ID: src.id, MaxBytes: s.pageBytes, Transfer: true, Received: src.received, Part: wire.Part{Key: src.partial.key, Length: len(src.partial.data)}}
	for _, mark := range lacking {
		fetch.Ranges = append(fetch.Ranges, wire.Range{Publisher: mark.Head.Publisher, After: s.log.Top(mark.Head.Publisher), Until: mark.Seq})
	}
	src.askedAt = s.t.n.now
	// The way by which it was heard may only be slow, so that gets a second try.
	if src.path == nil || src.repeats > 1 {
		s.t.n.sendTo(src.node, fetch, src.repeats > 0 || s.goal.optional)
	} else {
		s.t.n.sendAlong(src.path, fetch)
	}
}

// onPage takes a page, which came by the reverse of path. It reports whether the page had wanted bytes.
func (s *search) onPage(path []identity.Node, page *wire.Page) (useful bool) {
	src := s.sources[path[len(path)-1]]
	if src == nil || page.ID != src.id && page.ID != src.formerID || page.ID == 0 {
		return false
	}
	if page.ID != src.id || page.Offset < src.received.Bytes {
		useful, _ = s.take(src, s.salvage(src, page))
		if useful {
			s.reachedAt, src.usefulAt = s.t.n.now, s.t.n.now
		}
		return useful
	}
	now := s.t.n.now
	src.path = path
	if page.Offset > src.received.Bytes { // some were lost
		s.askAgain(src)
		return false
	}
	if page.Len() == 0 {
		s.onEmptyPage(src, page)
		return false
	}
	took := now - max(src.askedAt, src.pagedAt)
	if s.supplier != src && s.isSupplied() && s.supplier.pagedAt != 0 {
		src.question = question{} // with no acknowledgement, its transfer stops
		return false
	}
	useful, follows := s.take(src, page)
	if useful {
		if !page.More {
			s.sizePages(src, took)
		}
		if s.supplier != src {
			if s.supplier != nil && s.supplier.expected(now) && now >= s.turnEnds {
				s.turn = min(2*s.turn, forever/4)
			}
			s.turnEnds = now + s.turn
		}
		s.supplier, s.width, s.reachedAt, s.exhausted, s.t.suppliedAt = src, 1, now, false, now
		src.supplied, src.usefulAt, src.repeats, src.answered = true, now, 0, false
	}
	switch {
	case !follows, useful && !page.More:
		s.askAgain(src)
	case page.More && src.id == page.ID && !src.silent(now):
		src.received = wire.Received{Bytes: page.Offset + uint64(page.Len()), Clock: now - s.startedAt}
		src.pagedAt, src.pageGap, src.answered = now, max(took, src.pageGap*3/4), false
		if src == s.supplier { // it is within reach, though the map may lag and the page only repeat what has come
			s.reachedAt = now
		}
		s.t.n.sendAlong(path, &wire.Fetch{Topic: s.t.id, ID: src.id, Transfer: true, Received: src.received})
	}
	return useful
}

// take appends a page's runs. It reports whether anything in it was wanted, and whether its fragment followed on.
func (s *search) take(src *source, page *wire.Page) (useful, follows bool) {
	t, entries := s.t, page.Entries
	follows = true
	if f := page.Fragment; f != nil {
		s.keepPartial(src)
		var run []byte
		if run, follows = src.partial.add(f); run != nil {
			entry, err := wire.ParseEntry(run, f)
			if err != nil {
				t.n.Refused(src.node, err)
			} else if entry.Run.Topic == t.id {
				entries = append(slices.Clip(entries), entry)
			}
		}
	}
	if len(entries) > 0 {
		before := s.remaining()
		for _, e := range entries {
			t.accept(s.log, e, src.node)
		}
		useful = s.remaining() < before // runs that were not asked for buy their sender no time
	}
	if useful {
		src.answered = false
		s.moved()
	}
	if len(src.partial.data) > src.longest {
		if src == s.supplier {
			s.turnEnds += int64(len(src.partial.data)-src.longest) * turnPerByte
		}
		useful, src.longest = true, len(src.partial.data)
	}
	return useful, follows
}

// salvage returns what follows on in a page of an earlier question. It has used the path already, but pages before it may be lost.
func (s *search) salvage(src *source, late *wire.Page) *wire.Page {
	page := &wire.Page{}
	if len(late.Entries) > 0 && s.t.covers(s.log, late.Entries[0].Run.Prev) {
		page.Entries = late.Entries
	}
	if f := late.Fragment; f != nil && (f.Key == src.partial.key || src.partial.size == 0) {
		page.Fragment = f
	}
	return page
}

func (s *search) keepPartial(src *source) {
	s.partials = append(slices.DeleteFunc(s.partials, func(other *source) bool { return other == src }), src)
	if len(s.partials) > maxPartials {
		s.partials[0].partial, s.partials[0].longest, s.partials = partialRun{}, 0, s.partials[1:]
	}
}

func (s *search) onEmptyPage(src *source, page *wire.Page) {
	switch {
	case page.More: // nothing was lost, so the path is only slow
	case src.received.Bytes > 0:
		s.askAgain(src)
	default:
		src.answered, src.repeats, src.cut = true, 0, nil
		if page.Cut != nil {
			src.cut = s.t.goalOf(page.Cut)
		}
		if !s.isSupplied() {
			s.width = fetchWidth
		}
		s.lookAt = 0
		s.t.touch()
	}
}

// askAgain asks a source from where the log now stands. Its time to send something wanted runs on.
func (s *search) askAgain(src *source) {
	usefulAt, gap, lacking := src.usefulAt, src.pageGap, s.lacking()
	if len(lacking) > 0 && !src.silent(s.t.n.now) {
		s.ask(src, lacking)
		src.usefulAt, src.pageGap = usefulAt, gap
	}
}

// sizePages follows what the path to a node of version 1 can carry, at one page for each round trip.
func (s *search) sizePages(src *source, took int64) {
	if src.repeats > 0 || took > fetchTimeout/2 {
		s.pageBytes = max(s.pageBytes/2, minPageBytes)
	} else if took < fetchTimeout/8 {
		s.pageBytes = min(4*s.pageBytes, maxPageBytes)
	}
}
