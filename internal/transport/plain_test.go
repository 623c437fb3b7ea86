package transport

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"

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
	eventually(t, "they are connected", func() bool { return a.connected(h.ID()) })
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
