package transport

import (
	"bytes"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/network"
)

func TestAdvertsAreForwardedOnlyOnceAccepted(t *testing.T) {
	t.Parallel()
	b := prepare(t, Config{})
	b.gossiped = func(advert []byte) (bool, error) { return !bytes.HasPrefix(advert, []byte("stale")), nil }
	a, c := start(t, Config{Peers: b.run().Addrs()}), start(t, Config{Peers: b.Addrs()})
	gossips(t, a, c)

	largest := "largest" + strings.Repeat(".", MaxAdvertBytes-len("largest"))
	a.Gossip([]byte("stale"))
	a.Gossip([]byte("over" + largest[3:]))
	a.Gossip([]byte(largest))
	eventually(t, "the largest advert arrives", func() bool { return c.heard(largest) })
	if !b.heard("stale") || c.heard("stale") || b.heard("over") || a.heard("") {
		t.Error("an advert went where it should not, or came back to its sender")
	}
	if a.GossipDropped() != 1 {
		t.Errorf("a counts %d drops", a.GossipDropped())
	}
}

func TestGossipNeverBlocksAndCountsDrops(t *testing.T) {
	t.Parallel()
	for size, room := range map[int]int{1: gossipQueue, MaxAdvertBytes: gossipQueueBytes / MaxAdvertBytes} {
		a := prepare(t, Config{NoListen: true})
		for range room + 5 {
			a.Gossip(make([]byte, size))
		}
		if a.GossipDropped() != 5 {
			t.Errorf("adverts of %d bytes: %d drops", size, a.GossipDropped())
		}
	}
}

// Left alone, GossipSub forgets the peer's subscription at the first reset, and the peer at the fifth.
func TestGossipOutlivesItsStreams(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	b := start(t, Config{Peers: a.Addrs()})
	gossips(t, a, b)
	outbound := func() network.Stream {
		for _, s := range a.conns.best(b.self).GetStreams() {
			if s.Protocol() == a.gossip.protocol && s.Stat().Direction == network.DirOutbound {
				return s
			}
		}
		return nil
	}
	for range 5 {
		old := outbound()
		must(t, old.Reset())
		eventually(t, "the stream is reopened", func() bool { return outbound() != nil && outbound() != old })
	}
	gossips(t, b, a)
	gossips(t, a, b)
}
