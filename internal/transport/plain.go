package transport

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/logging"
)

// MaxPlainBytes is the largest payload of a plain message: a stock peer's limit
// of 1 MiB, less room for author, topic and signature.
const MaxPlainBytes = pubsub.DefaultMaxMessageSize - 1024

const (
	plainQueue     = 1024
	maxPlainTopics = 256
	maxHeardTopics = 4096
)

// PlainMessage is a message from a plain GossipSub topic. Its signature has been checked.
type PlainMessage struct {
	Data []byte
	// ID is GossipSub's default: the author's peer ID and sequence number, as raw
	// bytes. Every Go peer gives a message the same ID.
	ID string
	// Author is a libp2p peer ID. Node is the same, or zero if its key is not Ed25519.
	Author string
	Node   identity.Node
}

// PlainTopic is a topic of stock GossipSub, which may lose and reorder messages.
type PlainTopic struct {
	plain  *plainRouter
	topic  *pubsub.Topic
	sub    *pubsub.Subscription
	ctx    context.Context
	cancel context.CancelFunc
}

// plainRouter is a second GossipSub, with the public protocol IDs and signing policy.
type plainRouter struct {
	mu     sync.Mutex // taken before the filter's
	router *pubsub.PubSub
	host   atomic.Pointer[gossipHost]
	filter topicFilter
	drops  dropCounter
}

// JoinPlain joins the stock GossipSub topic called name, among whichever
// connected peers speak that protocol.
func (t *Transport) JoinPlain(name string) (*PlainTopic, error) {
	if name == "" || len(name) > identity.MaxNameBytes {
		return nil, fmt.Errorf("plain topic name %.80q: it must be 1 to %d bytes", name, identity.MaxNameBytes)
	}
	p := &t.plain
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if err := p.start(t); err != nil {
		return nil, fmt.Errorf("start plain GossipSub: %w", err)
	}
	if err := p.filter.join(name); err != nil {
		return nil, err
	}
	topic, err := p.router.Join(name)
	var sub *pubsub.Subscription
	if err == nil {
		sub, err = topic.Subscribe(pubsub.WithBufferSize(plainQueue), pubsub.WithMessageFilter(func(m *pubsub.Message) bool { return m.GetFrom() != t.self }))
	}
	if err != nil {
		p.filter.leave(name)
		return nil, fmt.Errorf("join plain topic %q: %w", name, err)
	}
	joined := &PlainTopic{plain: p, topic: topic, sub: sub}
	joined.ctx, joined.cancel = context.WithCancel(t.ctx)
	return joined, nil
}

func (p *plainRouter) start(t *Transport) (err error) {
	if p.router != nil {
		return nil
	}
	if err := t.guarded.checkUnserved(pubsub.GossipSubDefaultProtocols...); err != nil {
		return err
	}
	p.filter.joined, p.filter.heard = map[string]bool{}, map[string]bool{}
	host, err := newGossipHost(t.guarded, &t.conns, gossipRules{
		speaks: pubsub.GossipSubDefaultProtocols,
		connTo: func(id peer.ID) network.Conn {
			if conn := t.conns.best(id); conn != nil && !conn.Stat().Limited && t.admission.welcome(id) {
				return conn
			}
			return nil
		},
		topics:      p.filter.topics,
		connManager: t.host.ConnManager(),
	})
	if err != nil {
		return err
	}
	p.host.Store(host)
	p.router, err = pubsub.NewGossipSub(t.ctx, host,
		pubsub.WithLogger(logging.Library("pubsub")),
		pubsub.WithGossipSubParams(meshParams()),
		pubsub.WithFloodPublish(true),
		pubsub.WithSubscriptionFilter(&p.filter),
		pubsub.WithPeerOutboundQueueSize(plainQueue),
		pubsub.WithValidateQueueSize(plainQueue),
		pubsub.WithValidateWorkers(1), // more would reorder what one peer sends
		pubsub.WithRawTracer(&p.drops),
	)
	return err
}

// Publish signs a copy of data and queues it for every peer of the topic. With
// no such peer it is counted as dropped.
func (p *PlainTopic) Publish(ctx context.Context, data []byte) error {
	if len(data) > MaxPlainBytes {
		return fmt.Errorf("the payload is %d bytes and a plain GossipSub message holds at most %d; split it", len(data), MaxPlainBytes)
	}
	if p.ctx.Err() != nil {
		return ErrClosed
	}
	if p.PeerCount() == 0 {
		p.plain.drops.outbound.Add(1)
		return nil
	}
	return p.topic.Publish(ctx, bytes.Clone(data))
}

// Next waits for a message by another author. It returns ErrClosed once the
// topic or the Transport is closed.
func (p *PlainTopic) Next(ctx context.Context) (PlainMessage, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	m, err := p.sub.Next(ctx)
	if p.ctx.Err() != nil {
		return PlainMessage{}, ErrClosed
	}
	if err != nil {
		return PlainMessage{}, err
	}
	node, _ := nodeOf(m.GetFrom())
	// GossipSub keeps the original, to forward.
	return PlainMessage{Data: bytes.Clone(m.Data), ID: pubsub.DefaultMsgIdFn(m.Message), Author: m.GetFrom().String(), Node: node}, nil
}

// PeerCount returns how many connected peers have joined the topic.
func (p *PlainTopic) PeerCount() int { return len(p.topic.ListPeers()) }

// Dropped counts, over all of the node's plain topics, the received messages
// that met a full queue, and the copies to send that met one or had no peer.
func (p *PlainTopic) Dropped() (in, out uint64) {
	return p.plain.drops.inbound.Load(), p.plain.drops.outbound.Load()
}

// Close leaves the topic. It may be called again.
func (p *PlainTopic) Close() error {
	p.plain.mu.Lock()
	defer p.plain.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil
	}
	p.cancel()
	p.sub.Cancel()
	p.plain.filter.leave(p.topic.String())
	_ = p.topic.Close() // fails only if the Transport is closing too
	return nil
}

// topicFilter bounds GossipSub's table of what peers subscribe to. It lets in
// some topics that we have not joined, as a peer names each of them only once.
type topicFilter struct {
	mu            sync.Mutex
	joined, heard map[string]bool
}

func (f *topicFilter) join(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.joined[name] {
		return fmt.Errorf("plain topic %q is already joined; bridge each topic once", name)
	}
	if len(f.joined) >= maxPlainTopics {
		return fmt.Errorf("cannot join plain topic %q: the limit is %d topics; leave one first", name, maxPlainTopics)
	}
	f.joined[name] = true
	return nil
}

func (f *topicFilter) leave(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.joined, name)
}

func (f *topicFilter) topics() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.joined))
}

func (*topicFilter) CanSubscribe(string) bool { return true }

func (f *topicFilter) FilterIncomingSubscriptions(_ peer.ID, subs []*pb.RPC_SubOpts) ([]*pb.RPC_SubOpts, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(subs), func(sub *pb.RPC_SubOpts) bool {
		name := sub.GetTopicid()
		if len(f.heard) < maxHeardTopics && len(name) <= identity.MaxNameBytes {
			f.heard[name] = true
		}
		return sub.GetSubscribe() && !f.joined[name] && !f.heard[name]
	}), nil
}
