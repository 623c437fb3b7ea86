package transport

import (
	"net"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	madns "github.com/multiformats/go-multiaddr-dns"

	"github.com/hearsay/hearsay/identity"
)

// mockDNS knows node.test, which is loopback, and the /dnsaddr relay.test, which holds records.
func mockDNS(t *testing.T, records ...string) network.MultiaddrDNSResolver {
	t.Helper()
	mock := &madns.MockResolver{IP: map[string][]net.IPAddr{"node.test": {{IP: net.IPv4(127, 0, 0, 1)}}}, TXT: map[string][]string{}}
	for _, record := range records {
		mock.TXT["_dnsaddr.relay.test"] = append(mock.TXT["_dnsaddr.relay.test"], "dnsaddr="+record)
	}
	resolver, err := madns.NewResolver(madns.WithDefaultResolver(mock))
	must(t, err)
	return swarm.ResolverFromMaDNS{Resolver: resolver}
}

func byName(addr string) string { return strings.Replace(addr, "/ip4/127.0.0.1", "/dns4/node.test", 1) }

func TestNameThatDoesNotResolveIsNamed(t *testing.T) {
	t.Parallel()
	a := start(t, Config{resolver: mockDNS(t)})
	relay := "/p2p/" + identity.NewKey().Node().String() + "/p2p-circuit"
	for _, addr := range []string{
		"/dns4/gone.test/tcp/1", "/dns/gone.test/udp/1/quic-v1", "/dnsaddr/gone.test", "/dns4/gone.test/tcp/1" + relay, "/dnsaddr/gone.test" + relay,
	} {
		other := identity.NewKey().Node()
		must(t, a.AddPeer(addr+"/p2p/"+other.String()))
		eventually(t, "the dial fails", func() bool { return a.status(other).LastError != "" })
		if got := a.status(other).LastError; !strings.Contains(got, "gone.test does not resolve") {
			t.Errorf("%s gave %q", addr, got)
		}
		a.RemovePeer(other)
	}
}

func TestRelayGivenByDNSAddr(t *testing.T) {
	t.Parallel()
	hub := start(t, Config{RelayService: true, Network: "other"})
	dns := mockDNS(t, byName(hub.addr()), "/ip4/127.0.0.1/tcp/1/p2p/"+identity.NewKey().Node().String())
	given := "/dnsaddr/relay.test/p2p/" + hub.id.String()
	a := start(t, Config{NoListen: true, Relays: []string{given}, resolver: dns})
	circuit := "/p2p-circuit/p2p/" + a.id.String()
	if got := reserved(t, a); got != byName(hub.addr())+circuit || len(a.Addrs()) != 1 {
		t.Fatalf("a announces %v", a.Addrs())
	}
	for _, addr := range []string{a.addr(), given + circuit} {
		b := start(t, Config{NoListen: true, Peers: []string{addr}, resolver: dns})
		linked(t, a, b)
		for _, got := range []PeerStatus{a.status(hub.id), b.status(hub.id)} {
			if !got.CircuitRelay || got.Neighbour || got.LastError != "" {
				t.Errorf("the relay is shown as %+v", got)
			}
		}
	}
}
