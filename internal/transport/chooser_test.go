package transport

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// world answers a chooser's dials at once, in made-up time.
type world struct {
	chooser
	now   time.Time
	leads map[peer.ID]lead
	peers map[peer.ID]peerState
	down  map[peer.ID]bool
	dials int
}

func newWorld(nodes, preferred int) *world {
	w := &world{
		chooser: chooser{random: rand.New(rand.NewPCG(1, 2)), attempts: map[peer.ID]*attempt{}},
		now:     time.Unix(1e9, 0), leads: map[peer.ID]lead{}, peers: map[peer.ID]peerState{}, down: map[peer.ID]bool{},
	}
	for i := range nodes {
		w.leads[peer.ID(strconv.Itoa(i))] = lead{[]ma.Multiaddr{ma.StringCast(anyTCP)}, i < preferred}
	}
	return w
}

func (w *world) pass(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(dialPatience / 2) {
		for w.answer(w.choose(w.now, w.leads, w.peers)) {
		}
	}
}

func (w *world) answer(dials map[peer.ID]lead) (some bool) {
	for id := range dials {
		w.dials++
		w.dialled(w.now, id, w.down[id])
		if !w.down[id] {
			w.peers[id] = peerState{neighbour: true, dialled: true, offLimits: true}
		}
	}
	return len(dials) > 0
}

func (w *world) expect(t *testing.T, when string, neighbours int) {
	t.Helper()
	if len(w.peers) != neighbours {
		t.Errorf("%s: %d neighbours, want %d", when, len(w.peers), neighbours)
	}
}

func TestChooserReplacesTheLostAndRejoinsThem(t *testing.T) {
	w := newWorld(100, 0)
	w.pass(time.Minute)
	w.expect(t, "at first", wantNeighbours)
	for id := range w.peers {
		w.down[id] = true
		delete(w.leads, id) // their adverts lapse too
	}
	clear(w.peers)
	w.pass(dialPatience / 2)
	w.expect(t, "just after a partition", wantNeighbours)
	w.dials = 0
	w.pass(10 * time.Minute)
	if most := maxLost * 50; w.dials > most {
		t.Errorf("%d dials, want at most %d", w.dials, most)
	}
	clear(w.down)
	w.pass(time.Minute)
	w.expect(t, "once it heals", wantNeighbours+maxLost)

	clear(w.leads)
	for id := range w.peers {
		w.down[id] = true
	}
	clear(w.peers)
	w.pass(time.Minute)
	if len(w.attempts) != maxLost {
		t.Errorf("it remembers %d nodes", len(w.attempts))
	}
}

func TestChooserBoundsThePreferred(t *testing.T) {
	w := newWorld(100, 30)
	w.pass(time.Minute)
	preferred := 0
	for id := range w.peers {
		if w.leads[id].preferred {
			preferred++
		}
	}
	if preferred != wantPreferred || len(w.peers) > wantNeighbours+wantPreferred {
		t.Errorf("%d neighbours, %d preferred", len(w.peers), preferred)
	}
}

func TestChooserDialsSomeItselfAndRespectsRemoval(t *testing.T) {
	w := newWorld(wantDialled, 0)
	for i := range 20 {
		w.peers[peer.ID("in"+strconv.Itoa(i))] = peerState{neighbour: true, offLimits: true}
	}
	w.pass(time.Minute)
	w.expect(t, "when surrounded", 20+wantDialled)
	id := slices.Min(slices.Collect(maps.Keys(w.leads)))
	w.removed(w.now, id)
	delete(w.peers, id)
	w.pass(removedPause - time.Second)
	w.expect(t, "after a removal", 20+wantDialled-1)
}
