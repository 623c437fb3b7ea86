package transport

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/hearsay/hearsay/identity"
)

func TestCloseInMidDialLeavesNothing(t *testing.T) {
	before := goleak.IgnoreCurrent()
	mute, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = mute.Close() }()
	where, err := manet.FromNetAddr(mute.Addr())
	must(t, err)
	for range 5 {
		peers := []string{withID(where, idOf(identity.NewKey().Node()))}
		a := start(t, Config{Relays: peers, Discover: true, DHT: true, RelayService: true})
		dialled, err := mute.Accept()
		must(t, err)
		_, err = a.JoinPlain("plain")
		must(t, errors.Join(err, a.Close(), a.Close(), dialled.Close()))
		a.Gossip([]byte("late"))
		if !errors.Is(a.AddPeer(peers[0]), ErrClosed) || !errors.Is(a.Start(a), ErrClosed) || a.GossipDropped() != 1 {
			t.Error("a closed transport took work")
		}
	}
	goleak.VerifyNone(t, before)
}

func TestNoGlobalMetrics(t *testing.T) {
	a := start(t, Config{RelayService: true, DHT: true})
	linked(t, a, start(t, Config{Relays: a.Addrs()}))
	families, err := prometheus.DefaultGatherer.Gather()
	must(t, err)
	for _, family := range families {
		if name := family.GetName(); !strings.HasPrefix(name, "go_") && !strings.HasPrefix(name, "process_") {
			t.Errorf("%s is in the global registry", name)
		}
	}
}

func TestUsersHostIsUsedAndLeftAsFound(t *testing.T) {
	t.Parallel()
	eitherOrder(t, func(t *testing.T, keyA, keyB identity.Key) {
		h := stockHost(t, keyA)
		protocols := len(h.Mux().Protocols())
		b := start(t, Config{Key: keyB, Peers: []string{addrOf(h)}})
		eventually(t, "b says that the host lacks our protocol", func() bool { return strings.Contains(b.status(keyA.Node()).LastError, "does not speak") })
		conn := b.conns.best(h.ID())
		for range 2 {
			a := start(t, Config{Host: h})
			refused(t, prepare(t, Config{Host: h}).Start(a), "already serves")
			linked(t, a, b)
			gossips(t, a, b)
			gossips(t, b, a)
			must(t, a.Close())
			if got := h.Mux().Protocols(); len(got) != protocols || h.ConnManager().IsProtected(b.self, "") {
				t.Errorf("the host was left with %v, or with b protected", got)
			}
			eventually(t, "b's stream ends", func() bool { return b.stream(a) == nil })
		}
		if conn.IsClosed() {
			t.Error("the host's connection was closed")
		}
	})
}

func TestKeyOfNeedsEd25519(t *testing.T) {
	t.Parallel()
	key := identity.NewKey()
	h := stockHost(t, key)
	if got, err := KeyOf(h); err != nil || got.Seed() != key.Seed() || h.ID().String() != key.Node().String() {
		t.Errorf("got %v, %v", got, err)
	}
	other, _, err := crypto.GenerateSecp256k1Key(nil)
	must(t, err)
	h, err = libp2p.New(quiet, libp2p.Identity(other), libp2p.NoListenAddrs)
	must(t, err)
	defer func() { _ = h.Close() }()
	_, err = KeyOf(h)
	refused(t, err, "GenerateEd25519Key")
}

func TestNoisePeerCanConnect(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	key := identity.NewKey()
	must(t, stockHost(t, key, libp2p.Security(noise.ID, noise.New)).Connect(t.Context(), peer.AddrInfo{ID: a.self, Addrs: a.host.Addrs()}))
	eventually(t, "a lists it", func() bool { return a.status(key.Node()).Connected })
	if a.status(key.Node()).Neighbour {
		t.Error("a peer without our protocol is a neighbour")
	}
}

func TestTrafficCountsStreamBytes(t *testing.T) {
	t.Parallel()
	const size, slack = 1 << 20, 32 << 10
	a := start(t, Config{})
	between := newProxy(t, a)
	b := start(t, Config{Peers: []string{between.addr}})
	linked(t, a, b)
	_, err := io.Copy(b.stream(a), strings.NewReader(strings.Repeat("x", size)))
	must(t, err)
	eventually(t, "a has read it", func() bool { in, _ := a.Traffic(); return in >= size })
	aIn, aOut := a.Traffic()
	bIn, bOut := b.Traffic()
	if slices.Max([]uint64{aIn - size, bOut - size, aOut, bIn}) > slack || aOut == 0 || uint64(between.carried.Load()) < aIn {
		t.Errorf("a counts %d in and %d out, b %d and %d, the proxy %d", aIn, aOut, bIn, bOut, between.carried.Load())
	}
}
