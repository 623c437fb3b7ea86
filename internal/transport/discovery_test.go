package transport

import (
	"log/slog"
	"testing"

	"github.com/ipfs/go-datastore"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hearsay/hearsay/identity"
)

func whole(nodes []*node) bool {
	reached := []*node{nodes[0]}
	seen := map[*node]bool{nodes[0]: true}
	for i := 0; i < len(reached); i++ {
		for _, other := range nodes {
			if !seen[other] && reached[i].stream(other) != nil {
				seen[other], reached = true, append(reached, other)
			}
		}
	}
	return len(reached) == len(nodes)
}

func TestTwentyNodesOutliveTheFirst(t *testing.T) {
	first := start(t, Config{Discover: true})
	known := []Candidate{{Node: first.id, Addrs: first.Addrs()}}
	var rest []*node
	for range 19 {
		n := start(t, Config{Discover: true, Peers: first.Addrs()})
		linked(t, first, n)
		rest, known = append(rest, n), append(known, Candidate{Node: n.id, Addrs: n.Addrs()})
	}
	must(t, first.Close())
	for _, n := range rest {
		n.Suggest(known)
	}
	for _, n := range rest {
		eventually(t, "it has enough neighbours", func() (enough bool) {
			n.locked(func() { enough = len(n.streams) >= wantNeighbours })
			return enough
		})
	}
	eventually(t, "the network is whole", func() bool { return whole(rest) })
	gossips(t, rest[0], rest[18])
}

// The node is never started, so nothing is dialled.
func TestLoopbackFromAfarIsNotDialled(t *testing.T) {
	t.Parallel()
	a := prepare(t, Config{Discover: true})
	other := identity.NewKey().Node()
	local := parseLead(idOf(other), []string{"/ip4/127.0.0.1/tcp/1", "/ip6/::1/tcp/1/p2p/" + other.String(), "/dns/localhost/tcp/1", "/ip4/127.0.0.1/tcp/0", "junk", a.addr()})
	if got := a.discovery.reachable(local); len(got) != 3 {
		t.Errorf("on one machine, got %v", got)
	}
	a.Suggest([]Candidate{{Node: identity.NewKey().Node(), Addrs: []string{"/ip4/192.0.2.1/tcp/1"}}})
	if got := a.discovery.reachable(local); len(got) != 0 || (gater{a.Transport}).InterceptAddrDial(idOf(other), local[0]) {
		t.Errorf("in a wider network, got %v", got)
	}
	must(t, a.AddPeer(withID(local[0], idOf(other))))
	if !(gater{a.Transport}).InterceptAddrDial(idOf(other), ma.StringCast("/ip4/127.0.0.1/tcp/1")) {
		t.Error("an address that the user gave is refused")
	}
}

func TestDHTFindsATopicsMembers(t *testing.T) {
	t.Parallel()
	topic, _, err := identity.NamedTopic("chat")
	must(t, err)
	hub := start(t, Config{DHT: true})
	member := start(t, Config{DHT: true, Peers: hub.Addrs()})
	// Lookups never lead to a client, so only its own search can join these two.
	seeker := start(t, Config{DHT: true, NoListen: true, Peers: hub.Addrs()})
	member.SetTopics([]identity.Topic{topic})
	seeker.SetTopics([]identity.Topic{topic, topic})
	found := func() map[bool]int {
		seeker.discovery.mu.Lock()
		defer seeker.discovery.mu.Unlock()
		counts := map[bool]int{}
		for id, l := range seeker.discovery.merged {
			counts[id == member.self && l.preferred]++
		}
		return counts
	}
	eventually(t, "the member, and no other node, is found", func() bool { counts := found(); return counts[true] == 1 && counts[false] == 0 })
	linked(t, member, seeker)
	seeker.SetTopics(nil)
	eventually(t, "it is no longer sought", func() bool { return len(found()) == 0 })
}

func TestMemberRecordsAreBounded(t *testing.T) {
	ctx, records := t.Context(), newMemberRecords(slog.New(slog.DiscardHandler), 2)
	held := func(name string) bool {
		batch, err := records.Batch(ctx)
		must(t, err)
		must(t, batch.Put(ctx, datastore.NewKey(name), nil))
		must(t, batch.Commit(ctx))
		found, _ := records.Has(ctx, datastore.NewKey(name))
		return found
	}
	if !held("a") || !held("b") || !held("a") || held("c") {
		t.Error("the limit is not two")
	}
	must(t, records.Delete(ctx, datastore.NewKey("a")))
	if !held("c") {
		t.Error("a deletion made no room")
	}
}
