package main

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p"
	gossipsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/hearsay/hearsay/internal/tools/bench"
)

// deepQueue is longer than any run's backlog, so that nothing is dropped.
const deepQueue = 1 << 18

var (
	gossipStock    = gossipContender("GossipSub as it comes", false, 1)
	gossipLossless = gossipContender("GossipSub, lossless", true, 1)
	gossipBatched  = gossipContender("GossipSub, batched", true, 128)
)

func gossipContender(name string, lossless bool, batch int) bench.Contender {
	return bench.Contender{Name: name, Lossy: !lossless, Unordered: true,
		Start: func(ctx context.Context, w bench.Workload, deliver func(int, []byte)) (bench.System, error) {
			g := &gossipNetwork{workload: w, batchBytes: batch * w.Size, pending: make([][]byte, w.Nodes)}
			ctx, g.cancel = context.WithCancel(ctx)
			if err := g.start(ctx, lossless, deliver); err != nil {
				return nil, errors.Join(err, g.Close())
			}
			return g, nil
		}}
}

// gossipNetwork is go-libp2p-pubsub on the same links as Hearsay, with signed messages and the default mesh.
type gossipNetwork struct {
	loopback
	workload   bench.Workload
	batchBytes int
	cancel     context.CancelFunc
	hosts      []host.Host
	topics     []*gossipsub.Topic
	pending    [][]byte
	readers    sync.WaitGroup
}

func (g *gossipNetwork) start(ctx context.Context, lossless bool, deliver func(int, []byte)) error {
	var options []gossipsub.Option
	var subOptions []gossipsub.SubOpt
	if lossless {
		options = append(options, gossipsub.WithPeerOutboundQueueSize(deepQueue), gossipsub.WithValidateQueueSize(deepQueue), gossipsub.WithValidateThrottle(deepQueue))
		subOptions = append(subOptions, gossipsub.WithBufferSize(deepQueue))
	}
	for i := range g.workload.Nodes {
		h, err := libp2p.New(libp2p.Transport(tcp.NewTCPTransport), libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.DisableRelay(), libp2p.DisableMetrics())
		if err != nil {
			return err
		}
		g.hosts = append(g.hosts, h)
		router, err := gossipsub.NewGossipSub(ctx, h, options...)
		if err != nil {
			return err
		}
		topic, err := router.Join(bench.TopicName(0))
		if err != nil {
			return err
		}
		sub, err := topic.Subscribe(subOptions...)
		if err != nil {
			return err
		}
		g.topics = append(g.topics, topic)
		g.readers.Go(func() {
			for message, err := sub.Next(ctx); err == nil; message, err = sub.Next(ctx) {
				if message.ReceivedFrom != h.ID() {
					for payload := range slices.Chunk(message.Data, g.workload.Size) {
						deliver(i, payload)
					}
				}
			}
		})
	}
	for from, dials := range g.workload.Dials() {
		for _, to := range dials {
			if err := g.hosts[from].Connect(ctx, peer.AddrInfo{ID: g.hosts[to].ID(), Addrs: g.hosts[to].Addrs()}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *gossipNetwork) Publish(ctx context.Context, node, _ int, payload []byte) error {
	if g.pending[node] == nil {
		g.pending[node] = make([]byte, 0, g.batchBytes)
	}
	g.pending[node] = append(g.pending[node], payload...)
	if len(g.pending[node]) < g.batchBytes {
		return nil
	}
	return g.Flush(ctx, node)
}

func (g *gossipNetwork) Flush(ctx context.Context, node int) error {
	data := g.pending[node]
	g.pending[node] = nil
	if data == nil {
		return nil
	}
	return g.topics[node].Publish(ctx, data)
}

func (g *gossipNetwork) Close() (err error) {
	g.cancel()
	g.readers.Wait()
	for _, h := range g.hosts {
		err = errors.Join(err, h.Close())
	}
	return err
}
