package transport

import (
	"io"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

func TestStrangersLearnNothing(t *testing.T) {
	t.Parallel()
	friend := identity.NewKey()
	allow, secret := []identity.Node{friend.Node()}, []byte("open sesame")
	for name, c := range map[string]struct {
		member, friend, stranger Config
	}{
		"allow-list over TCP":  {member: Config{Allow: allow, Listen: []string{anyTCP}}},
		"allow-list over QUIC": {member: Config{Allow: allow, Listen: []string{anyQUIC}}},
		"no secret":            {member: Config{Secret: secret}, friend: Config{Secret: secret}},
		"wrong secret":         {Config{Secret: secret}, Config{Secret: secret}, Config{Secret: []byte("open barley")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			member := start(t, c.member)
			c.friend.Key, c.friend.Peers, c.stranger.Peers = friend, member.Addrs(), member.Addrs()
			stranger := start(t, c.stranger)
			gossips(t, member, start(t, c.friend))
			eventually(t, "the stranger is told why", func() bool {
				why := stranger.status(member.id).LastError
				return strings.Contains(why, "allow-list") || strings.Contains(why, "secret")
			})
			protocols, _ := stranger.host.Peerstore().GetProtocols(member.self)
			if stranger.count(member) > 0 || stranger.heard("") || len(protocols) > 0 || len(member.Peers()) != 1 {
				t.Errorf("the stranger got in, or learnt %v", protocols)
			}
		})
	}
}

func TestAllowListHoldsOnAUsersHost(t *testing.T) {
	t.Parallel()
	opens, accepts := orderedKeys()
	friend := prepare(t, Config{})
	member := start(t, Config{Host: stockHost(t, accepts), Allow: []identity.Node{friend.id}, Peers: []string{friend.run().addr()}, DHT: true})
	stranger := start(t, Config{Key: opens, Peers: member.Addrs()})
	eventually(t, "the stranger reaches the host", func() bool { return stranger.connected(member.self) })
	gossips(t, member, friend)
	for _, id := range []protocol.ID{member.protocol, member.gossip.protocol, "/hearsay/hearsay/kad/1.0.0"} {
		if s, err := open(t.Context(), stranger.bestConn(member.self), id); err == nil {
			must(t, s.SetDeadline(time.Now().Add(patience)))
			said, err := io.ReadAll(s)
			if len(said) > 0 || err == nil || !strings.Contains(err.Error(), "reset") {
				t.Errorf("%s gave %q, %v", id, said, err)
			}
		}
	}
	if stranger.count(member) > 0 || stranger.heard("") {
		t.Error("the stranger got in")
	}
}

func TestNetworksStayApart(t *testing.T) {
	t.Parallel()
	a := start(t, Config{Network: "staging"})
	b := start(t, Config{Peers: a.Addrs()})
	eventually(t, "b is told why", func() bool { return strings.Contains(b.status(a.id).LastError, "network name") })
	gossips(t, a, start(t, Config{Network: "staging", Peers: a.Addrs()}))
	if b.count(a) > 0 || b.heard("") || b.failed() > 0 {
		t.Error("b joined, or made a fuss")
	}
}

func TestManyNodesMayComeFromOneAddress(t *testing.T) {
	resources, err := newResourceManager(openfiles.MostPeers, limits.New(slog.Default(), time.Now))
	must(t, err)
	defer func() { _ = resources.Close() }()
	for _, from := range []string{"/ip4/192.0.2.1/tcp/1", "/ip6/2001:db8::1/tcp/1"} {
		for i := range 100 { // all in mid-handshake; only accounted for, never sent
			scope, err := resources.OpenConnection(network.DirInbound, true, ma.StringCast(from))
			if err != nil {
				t.Fatalf("connection %d from %s: %v", i, from, err)
			}
			defer scope.Done()
		}
	}
}

func TestShunListIsBoundedAndForgives(t *testing.T) {
	list, now := shunList{}, time.Now()
	for i := range maxShunned + 1 {
		list.add(peer.ID(strconv.Itoa(i)), now.Add(time.Duration(i)))
	}
	if len(list) != maxShunned || list.holds("0", now) || !list.holds("1", now) || list.holds("1", now.Add(shunTime+1)) {
		t.Errorf("the list holds %d, or the wrong ones", len(list))
	}
}
