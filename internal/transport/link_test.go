package transport

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
)

func TestNeighboursShareAStream(t *testing.T) {
	t.Parallel()
	for name, listen := range map[string]string{"tcp": anyTCP, "quic": anyQUIC} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eitherOrder(t, func(t *testing.T, keyA, keyB identity.Key) {
				a := start(t, Config{Key: keyA, Listen: []string{listen}})
				b := start(t, Config{Key: keyB, NoListen: true, Peers: a.Addrs()})
				linked(t, a, b)
				gossips(t, a, b)
				gossips(t, b, a)
				eventually(t, "both know the round trip", func() bool { return a.status(b.id).RTT > 0 && b.status(a.id).RTT > 0 })
				got := b.status(a.id)
				if want := (PeerStatus{ID: a.id, Addr: a.addr(), Connected: true, Neighbour: true, Configured: true, RTT: got.RTT}); got != want {
					t.Errorf("got %+v, want %+v", got, want)
				}
				if a.status(b.id).Configured || len(b.Addrs()) != 0 {
					t.Errorf("a has %+v, and b listens on %v", a.Peers(), b.Addrs())
				}
				if !a.host.ConnManager().IsProtected(b.self, "") {
					t.Error("the connection manager may trim a neighbour")
				}
			})
		})
	}
}

func TestSimultaneousDialsLeaveOneStream(t *testing.T) {
	t.Parallel()
	for range 10 {
		a, b := start(t, Config{}), start(t, Config{})
		toA, toB := a.addr(), b.addr()
		must(t, errors.Join(a.AddPeer(toB), b.AddPeer(toA)))
		linked(t, a, b)
		gossips(t, a, b)
		gossips(t, b, a)
		must(t, errors.Join(a.Close(), b.Close()))
	}
}

func TestStreamIsReopenedOnTheSameConnection(t *testing.T) {
	t.Parallel()
	eitherOrder(t, func(t *testing.T, keyA, keyB identity.Key) {
		a := start(t, Config{Key: keyA})
		b := start(t, Config{Key: keyB, Peers: []string{a.addr()}})
		linked(t, a, b)
		conn := a.conns.best(b.self)
		for round := 2; round <= 4; round++ {
			must(t, a.stream(b).Close())
			eventually(t, "another stream is up", func() bool { return a.count(b) == round && b.count(a) == round })
		}
		if conn.IsClosed() {
			t.Error("a working connection was closed")
		}
	})
}

func TestCloseInterruptsReadsAndWrites(t *testing.T) {
	t.Parallel()
	for _, listen := range []string{anyTCP, anyQUIC} {
		release := make(chan struct{})
		defer close(release)
		a := prepare(t, Config{Listen: []string{listen}})
		b := prepare(t, Config{Peers: a.Addrs()})
		a.serve = func(io.ReadWriteCloser) error { <-release; return nil }
		b.serve = a.serve
		linked(t, a.run(), b.run())

		stream, results := a.stream(b), make(chan error)
		go func() { _, err := stream.Read(make([]byte, 1)); results <- err }()
		go func() { _, err := stream.Write(make([]byte, 32<<20)); results <- err }()
		must(t, stream.Close())
		for range 2 {
			if err := <-results; !errors.Is(err, net.ErrClosed) {
				t.Errorf("%s: got %v", listen, err)
			}
		}
	}
}

func TestMisbehavingPeerIsShunned(t *testing.T) {
	t.Parallel()
	breach := fmt.Errorf("forged: %w", engine.ErrMisbehaved)
	for _, by := range []string{"stream", "gossip"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			a := prepare(t, Config{})
			if by == "stream" {
				a.serve = func(io.ReadWriteCloser) error { return breach }
			} else {
				a.gossiped = func([]byte) (bool, error) { return true, breach }
			}
			b := start(t, Config{Peers: []string{a.run().addr()}})
			if by == "gossip" {
				gossips(t, b, a)
			}
			eventually(t, "b is refused again and again", func() bool { return b.failed() >= 3 && !a.status(b.id).Connected })
			if a.count(b) != 1 {
				t.Errorf("b was served %d times", a.count(b))
			}
			a.admission.mu.Lock()
			clear(a.admission.shunned)
			a.admission.mu.Unlock()
			eventually(t, "b is let back", func() bool { return a.count(b) == 2 })
		})
	}
}

func TestPlacesAreLimitedAndHeldForConfiguredPeers(t *testing.T) {
	t.Parallel()
	late := prepare(t, Config{})
	hub := prepare(t, Config{Peers: []string{late.addr()}})
	hub.places.mostFull = 2
	first := start(t, Config{Peers: []string{hub.run().addr()}})
	linked(t, hub, first)
	second := start(t, Config{Peers: []string{hub.addr()}})
	eventually(t, "the second is refused twice", func() bool { return second.failed() >= 2 })
	linked(t, hub, late.run())
	if hub.count(second) != 0 {
		t.Error("the hub went past its limit")
	}
	must(t, first.Close())
	linked(t, hub, second)
}
