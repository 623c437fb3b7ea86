package netmap_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/parttest"
)

func TestABusyNodeAsksOneNeighbourAtATimeForAnAdvert(t *testing.T) {
	f := newFixture(t)
	peers := []parttest.Peer{ann, bob, cat, "dan"}
	for _, p := range peers {
		f.Connect(p).Adverts.Synced = true
	}
	var asked []identity.Node
	f.OnSend = func(to identity.Node, frame wire.Frame) {
		if _, ok := frame.(*wire.Want); ok {
			asked = append(asked, to)
		}
	}
	expect := func(after time.Duration, want ...parttest.Peer) {
		t.Helper()
		f.Pass(after)
		f.Map.Links.Tick(0)
		f.Settle()
		if !slices.Equal(asked, parttest.Nodes(want...)) {
			t.Fatalf("asked %v, want %v", asked, want)
		}
	}
	advert := parttest.Peer("eve").Advert(1, ann)
	for _, p := range peers {
		f.Map.Receive(f.Map.Links.Get(p.Node()), &wire.Offer{Listings: []wire.Listing{directory.ListingOf(advert)}})
	}
	expect(0, ann)
	f.Disconnect(bob)
	expect(2*time.Second, ann, cat)
	f.Map.Adverts.Learn(cat.Node(), advert)
	expect(2*time.Second, ann, cat)
}
