package transport

import "testing"

func TestListsSkipTheNodesOwnAddress(t *testing.T) {
	t.Parallel()
	other, earlier := start(t, Config{}), prepare(t, Config{})
	own := earlier.Addrs()
	must(t, earlier.Close())

	alone := Config{Key: earlier.cfg.Key, Peers: own}
	if alone.HasPeers() {
		t.Error("a node would wait for itself")
	}
	n := start(t, Config{Key: alone.Key, Peers: append(other.Addrs(), own...), Relays: own})
	linked(t, n, other)
	if peers := n.Peers(); len(peers) != 1 {
		t.Errorf("got %+v", peers)
	}
	refusedAddress(t, n.AddPeer(own[0]), "own address")
}

func TestSetPeersReplacesOnlyTheList(t *testing.T) {
	t.Parallel()
	stays, goes, comes, added := start(t, Config{}), start(t, Config{}), start(t, Config{}), start(t, Config{})
	n := start(t, Config{Peers: []string{stays.addr(), goes.addr()}})
	must(t, n.AddPeer(added.addr()))
	for _, peer := range []*node{stays, goes, added} {
		linked(t, n, peer)
	}

	if _, err := n.SetPeers([]string{comes.addr(), "nonsense"}); err == nil || !n.status(goes.id).Configured || n.status(comes.id).Configured {
		t.Fatalf("a bad list gave %v, and left %+v", err, n.Peers())
	}
	if removed, err := n.SetPeers([]string{stays.addr(), comes.addr()}); err != nil || len(removed) != 1 || removed[0] != goes.id {
		t.Fatalf("removed %v, with error %v", removed, err)
	}
	linked(t, n, comes)
	eventually(t, "the unlisted peer has gone", func() bool { return n.status(goes.id) == PeerStatus{} })
	for _, peer := range []*node{stays, added} {
		if status := n.status(peer.id); !status.Configured || !status.Neighbour || n.count(peer) != 1 {
			t.Errorf("got %+v after %d sessions", status, n.count(peer))
		}
	}
}
