package values

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/env"
	"github.com/hearsay/hearsay/internal/protocol/link"
)

const (
	// A round asks at most maxAsked holders. While one is still needed, the pause between rounds doubles from firstPause.
	maxAsked     = 8
	firstPause   = env.Second
	longestPause = 600 * env.Second
	// peerGrace is how long after its start a node waits for a peer, and slowPeerGrace for the map of one that is there.
	peerGrace     = 3 * env.Second
	slowPeerGrace = 15 * env.Second
)

// fetcher decides when to ask other nodes for their values, and whom. It does so when the node begins to follow, and
// while the table is incomplete. It never stops on a topic with a revoked publisher, since no log passes on that one's last puts.
type fetcher struct {
	table *table
	// answered says that a holder has given all that it has.
	answered bool
	// pass is under way. Broken is the last that was not finished, which goes on if its holder is asked next.
	pass, broken *pass

	// asked are the holders that have had their turn, of which so many in this round.
	asked          map[identity.Node]bool
	inRound        int
	roundAt, pause int64
	// holders are those on graph, in the order of asking.
	holders []identity.Node
	graph   *directory.Graph
	// These are the table's and the topic's, as they were last looked at.
	holes, revocations uint64
}

func (f *fetcher) update() {
	t, topic := f.table, f.table.topic
	if !topic.HasReaders() {
		t.unsaved = t.unsaved || t.fetched || t.settled
		t.fetched, t.settled, *f = false, false, fetcher{table: t}
		return
	}
	if f.pass != nil {
		f.advance()
	}
	if f.pass != nil || t.fetched && len(topic.Revocations) == 0 && !t.coverage.incomplete() {
		return
	}
	if !t.settled && f.awaitsMap() {
		return
	}
	f.noteNews()
	if !topic.Due(f.roundAt) {
		return
	}
	i := slices.IndexFunc(f.holders, func(node identity.Node) bool { return !f.asked[node] })
	if i < 0 || f.inRound == maxAsked || t.full() || t.locked() || topic.Env.Storage.Health() != nil {
		f.endRound(i < 0)
		return
	}
	f.begin(f.holders[i])
}

func (f *fetcher) awaitsMap() bool {
	t, links := f.table.topic, f.table.topic.Map.Links.All
	sendsMap := slices.ContainsFunc(links, func(l *link.Link) bool { return !l.Stalled && (!l.Adverts.Synced || !t.Map.Graph.Reaches(l.Peer)) })
	if sendsMap && !t.Due(t.Env.StartedAt+slowPeerGrace) || t.Env.MapStale && len(f.asked) == 0 && !t.Due(t.Map.DrawnAt+peerGrace) {
		t.Due(t.Env.Now + 10*env.Millisecond) // nothing tells a topic that a link has sent its map
		return true
	}
	return len(links) == 0 && t.Env.HasPeers && !t.Due(t.Env.StartedAt+peerGrace)
}

// noteNews starts a round at once for a new hole, revocation or holder.
func (f *fetcher) noteNews() {
	t, topic := f.table, f.table.topic
	if f.holes != t.coverage.holes || f.revocations != topic.RevocationsSum {
		f.holes, f.revocations, f.asked, f.roundAt, f.pause = t.coverage.holes, topic.RevocationsSum, nil, 0, 0
	}
	if f.graph == topic.Map.Graph {
		return
	}
	f.graph = topic.Map.Graph
	before, key := map[identity.Node]bool{}, wire.KeyOf(topic.ID)
	for _, node := range f.holders {
		before[node] = true
	}
	// Those with values come first. The others can still say that events are no puts, and a publisher's advert may be late.
	f.holders = f.graph.HaveValues(key)
	for _, advert := range f.graph.Nodes()[1:] {
		mayHold := directory.Carries(advert, key) || topic.Map.Directory.Grant(topic.ID, advert.Publisher) != nil
		if advert.Protocol >= 2 && mayHold && !directory.HasValues(advert, key) {
			f.holders = append(f.holders, advert.Node)
		}
	}
	for _, node := range f.holders {
		if !before[node] {
			delete(f.asked, node)
			f.roundAt, f.pause = 0, 0
		}
	}
}

func (f *fetcher) endRound(askedAll bool) {
	t := f.table.topic
	if askedAll {
		f.asked = nil
	}
	f.pause = min(max(2*f.pause, firstPause), longestPause)
	f.table.unsaved = f.table.unsaved || !f.table.settled
	f.table.settled, f.inRound, f.roundAt = true, 0, t.Env.Now+f.pause
	t.Due(f.roundAt)
}

func (f *fetcher) begin(holder identity.Node) {
	t := f.table
	if f.asked == nil {
		f.asked = map[identity.Node]bool{}
	}
	f.asked[holder], f.inRound = true, f.inRound+1
	f.pass, f.broken = f.broken, nil
	if f.pass == nil || f.pass.holder != holder {
		f.pass = &pass{table: t, holder: holder, pageBytes: firstPageBytes, whole: !t.fetched || t.coverage.lacksForgotten, holes: t.coverage.holes}
	}
	f.pass.state = asking
	f.pass.askNext()
}

func (f *fetcher) advance() {
	t, p := f.table, f.pass
	p.update()
	switch p.state {
	case asking:
		return
	case interrupted:
		f.broken = p
	case finished:
		t.coverage.claim(p.covered)
		if p.current {
			t.fetched = true
			t.coverage.lacksForgotten = t.coverage.lacksForgotten && !(p.whole && p.holes == t.coverage.holes)
		}
		f.answered, t.unsaved, t.refused = true, true, false
		if t.fetched && !t.coverage.incomplete() {
			t.settled, f.inRound = true, 0
		}
	}
	f.pass = nil
}

func (f *fetcher) onPage(from identity.Node, page *wire.ValuesPage) {
	if p := f.pass; p != nil && p.holder == from {
		p.onPage(page)
	}
}
