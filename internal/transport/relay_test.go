package transport

import (
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hearsay/hearsay/identity"
)

func reserved(t *testing.T, n *node) string {
	t.Helper()
	var addr string
	eventually(t, "the relay holds a reservation", func() bool {
		addrs := n.Addrs()
		if len(addrs) > 0 {
			addr = addrs[len(addrs)-1]
		}
		return strings.Contains(addr, "/p2p-circuit/")
	})
	return addr
}

func TestRelayCarriesMoreThanLibp2psLimit(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	hub := start(t, Config{RelayService: true, Listen: []string{anyTCP}})
	between := newProxy(t, hub)
	a := start(t, Config{NoListen: true, Relays: []string{between.addr}})
	b := start(t, Config{NoListen: true, Peers: []string{reserved(t, a)}})
	linked(t, a, b)
	_, err := a.stream(b).Write(make([]byte, size))
	must(t, err)
	eventually(t, "b has read it", func() bool { in, _ := b.Traffic(); return in >= 2*size })
	if !b.status(a.id).Relayed || b.count(a) != 1 || b.conns.best(a.self).Stat().Limited {
		t.Errorf("got %+v after %d streams", b.status(a.id), b.count(a))
	}

	between.darken()
	between.cut()
	eventually(t, "the relayed address is withdrawn", func() bool { return len(a.Addrs()) == 0 })
	between.point(t, start(t, Config{RelayService: true, Listen: []string{anyTCP}, Key: hub.cfg.Key}))
	reserved(t, a)
}

func TestStockRelayWithLimitsCarriesStreamAndGossip(t *testing.T) {
	t.Parallel()
	eitherOrder(t, func(t *testing.T, keyA, keyB identity.Key) {
		hub := stockHost(t, identity.NewKey())
		service, err := relay.New(hub)
		must(t, err)
		defer func() { _ = service.Close() }()
		both := []identity.Node{keyA.Node(), keyB.Node()}
		a := start(t, Config{Key: keyA, Allow: both, Relays: []string{addrOf(hub)}})
		b := start(t, Config{Key: keyB, Allow: both, Peers: []string{reserved(t, a)}})
		linked(t, a, b)
		gossips(t, a, b)
		gossips(t, b, a)
		if !b.conns.best(a.self).Stat().Limited || a.failed() > 0 {
			t.Errorf("the connection is not limited, or a made a fuss: %+v", a.Peers())
		}

		direct := dialDirectly(t, b, a)
		eventually(t, "the stream moves to the direct connection", func() bool { return !a.status(b.id).Relayed && a.count(b) == 2 })
		must(t, direct.Close())
		eventually(t, "the stream moves back", func() bool { return a.status(b.id).Relayed && a.count(b) == 3 })
	})
}

func TestRelayThatRefusesIsExplained(t *testing.T) {
	t.Parallel()
	hub := start(t, Config{})
	a := start(t, Config{NoListen: true, Relays: []string{hub.addr()}})
	eventually(t, "a says why", func() bool { return strings.Contains(a.status(hub.id).LastError, "relay service") })
	if len(a.Addrs()) > 0 {
		t.Errorf("a advertises %v", a.Addrs())
	}
}

// dialDirectly connects directly in spite of a relayed connection, as hole punching does.
func dialDirectly(t *testing.T, from, to *node) network.Conn {
	t.Helper()
	direct, err := parsePeer(to.addr())
	must(t, err)
	defer from.book.lend(peer.AddrInfo{ID: to.self, Addrs: []ma.Multiaddr{direct.addr}})()
	conn, err := from.host.Network().DialPeer(network.WithForceDirectDial(t.Context(), "test"), to.self)
	must(t, err)
	return conn
}
