package transport

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/hearsay/hearsay/identity"
)

func TestPlainTopicMeetsAStockPeer(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	name, key := strings.Repeat("n", identity.MaxNameBytes), identity.NewKey()
	h := stockHost(t, key)
	stock, err := pubsub.NewGossipSub(ctx, h, pubsub.WithFloodPublish(true))
	must(t, err)
	theirs, err := stock.Join(name)
	must(t, err)
	sub, err := theirs.Subscribe()
	must(t, err)
	a := start(t, Config{Peers: []string{addrOf(h)}})
	eventually(t, "they are connected", func() bool { return a.conns.connected(h.ID()) })
	ours, err := a.JoinPlain(name)
	must(t, err)
	eventually(t, "each sees the other", func() bool { return ours.PeerCount() == 1 && len(theirs.ListPeers()) == 1 })

	refused(t, ours.Publish(ctx, make([]byte, MaxPlainBytes+1)), strconv.Itoa(MaxPlainBytes))
	must(t, ours.Publish(ctx, make([]byte, MaxPlainBytes)))
	if m, err := sub.Next(ctx); err != nil || len(m.Data) != MaxPlainBytes || m.GetFrom() != a.self {
		t.Fatalf("the stock peer got another message, or %v", err)
	}
	must(t, theirs.Publish(ctx, []byte("hello")))
	sent, err := sub.Next(ctx)
	must(t, err)
	got, err := ours.Next(ctx)
	if err != nil || string(got.Data) != "hello" || got.ID != sent.ID || got.Node != key.Node() || got.Author != h.ID().String() {
		t.Fatalf("got %.100q by %s, %v", got.Data, got.Author, err)
	}

	_, err = a.JoinPlain(name)
	refused(t, err, "already joined")
	_, err = prepare(t, Config{Host: h}).JoinPlain(name)
	refused(t, err, "already serves")
	must(t, errors.Join(ours.Close(), ours.Close()))
	if _, err := ours.Next(ctx); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close, got %v", err)
	}
	ours, err = a.JoinPlain(name)
	must(t, errors.Join(err, a.Close()))
	if _, err := ours.Next(ctx); !errors.Is(err, ErrClosed) {
		t.Errorf("after the transport's Close, got %v", err)
	}
}

// stockTopic joins a stock GossipSub peer to the topic t.
func stockTopic(t *testing.T, h Host) (*pubsub.Topic, *pubsub.Subscription) {
	t.Helper()
	stock, err := pubsub.NewGossipSub(t.Context(), h, pubsub.WithFloodPublish(true))
	must(t, err)
	topic, err := stock.Join("t")
	must(t, err)
	sub, err := topic.Subscribe()
	must(t, err)
	return topic, sub
}

// bothWays waits until a message has crossed in each direction.
func bothWays(t *testing.T, ours *PlainTopic, theirs *pubsub.Topic, sub *pubsub.Subscription) {
	t.Helper()
	mark := identity.NewKey().Node().String()
	var in, out bool
	eventually(t, "messages cross both ways", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		must(t, errors.Join(ours.Publish(t.Context(), []byte("out"+mark)), theirs.Publish(t.Context(), []byte("in"+mark))))
		var readers sync.WaitGroup
		readers.Go(func() {
			for m, err := ours.Next(ctx); err == nil; m, err = ours.Next(ctx) {
				in = in || string(m.Data) == "in"+mark
			}
		})
		for m, err := sub.Next(ctx); err == nil; m, err = sub.Next(ctx) {
			out = out || string(m.Data) == "out"+mark
		}
		readers.Wait()
		return in && out
	})
}

func TestPlainTopicRecoversWhenTheStockPeerLosesPower(t *testing.T) {
	t.Parallel()
	a, key := start(t, Config{}), identity.NewKey()
	ours, err := a.JoinPlain("t")
	must(t, err)
	for range 2 {
		h, between := stockHost(t, key), newProxy(t, a)
		theirs, sub := stockTopic(t, h)
		must(t, h.Connect(t.Context(), addrInfo(t, between.addr)))
		eventually(t, "any old connection is gone", func() bool { return len(a.host.Network().ConnsToPeer(h.ID())) == 1 })
		bothWays(t, ours, theirs, sub)
		between.darken()
		must(t, h.Close())
	}
}

// The stock peer hears our topics on the new connection, and forgets them when the old one ends.
func TestPlainTopicRecoversWhenWeAreKilled(t *testing.T) {
	t.Parallel()
	for name, listen := range map[string]string{"tcp": anyTCP, "quic": anyQUIC} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, err := libp2p.New(quiet, libp2p.ListenAddrStrings(listen))
			must(t, err)
			t.Cleanup(func() { _ = h.Close() })
			theirs, sub := stockTopic(t, h)
			key := identity.NewKey()
			for range 2 {
				between := newProxy(t, prepare(t, Config{Host: h}))
				old := h.Network().Conns()
				a := start(t, Config{Key: key, Peers: []string{between.addr}})
				ours, err := a.JoinPlain("t")
				must(t, err)
				for _, conn := range old {
					eventually(t, "the peer has heard from us anew", func() bool { return heardOnNewConn(h, conn) })
					must(t, conn.Close()) // as its idle timeout would
				}
				bothWays(t, ours, theirs, sub)
				between.darken()
				must(t, a.Close())
			}
		})
	}
}

// heardOnNewConn reports whether h has a GossipSub stream from old's peer on another connection.
func heardOnNewConn(h Host, old network.Conn) bool {
	return slices.ContainsFunc(h.Network().ConnsToPeer(old.RemotePeer()), func(conn network.Conn) bool {
		return conn != old && slices.ContainsFunc(conn.GetStreams(), func(s network.Stream) bool {
			return slices.Contains(pubsub.GossipSubDefaultProtocols, s.Protocol())
		})
	})
}

func addrInfo(t *testing.T, addr string) peer.AddrInfo {
	t.Helper()
	info, err := peer.AddrInfoFromString(addr)
	must(t, err)
	return *info
}

func TestPlainDropsAreCounted(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	reader, err := a.JoinPlain("t")
	must(t, err)
	must(t, reader.Publish(t.Context(), nil))
	if _, out := reader.Dropped(); out != 1 {
		t.Errorf("a message to nobody made %d drops", out)
	}
	writer, err := start(t, Config{Peers: a.Addrs()}).JoinPlain("t")
	must(t, err)
	eventually(t, "the unread topic overflows", func() bool {
		for range 50 {
			must(t, writer.Publish(t.Context(), nil))
		}
		in, _ := reader.Dropped()
		return in > 0
	})
}

func TestPeersTopicsAreBounded(t *testing.T) {
	filter := topicFilter{joined: map[string]bool{"ours": true}, heard: map[string]bool{}}
	var subs []*pb.RPC_SubOpts
	for i := range maxHeardTopics + 10 {
		subs = append(subs, &pb.RPC_SubOpts{Topicid: new(strconv.Itoa(i)), Subscribe: new(true)})
	}
	kept, err := filter.FilterIncomingSubscriptions("", append(subs, &pb.RPC_SubOpts{Topicid: new("ours"), Subscribe: new(true)}))
	if err != nil || len(kept) != maxHeardTopics+1 || kept[maxHeardTopics].GetTopicid() != "ours" {
		t.Errorf("kept %d, %v", len(kept), err)
	}
}
