package transport

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"sync/atomic"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/process/logging"
)

// MaxAdvertBytes is the size of the largest advert that Gossip spreads.
const MaxAdvertBytes = 512 << 10

const (
	gossipQueue      = 1024
	gossipQueueBytes = 8 << 20
	// libraryQueue is the length of GossipSub's queues: for validation, and to each peer.
	libraryQueue = 128
)

// gossip spreads adverts on one GossipSub topic.
type gossip struct {
	t        *Transport
	name     string
	protocol protocol.ID
	queue    chan []byte
	queued   atomic.Int64 // bytes
	drops    dropCounter

	// Set by start.
	host  *gossipHost
	topic *pubsub.Topic
}

func newGossip(t *Transport) *gossip {
	prefix := "/hearsay/" + t.cfg.Network
	return &gossip{t: t, name: prefix + "/adverts/1", protocol: protocol.ID(prefix + "/meshsub/1.2.0"), queue: make(chan []byte, gossipQueue)}
}

// Gossip spreads a copy of advert, at best effort. It never blocks. Bytes that
// this node spread within the last minute or two are not sent again.
func (t *Transport) Gossip(advert []byte) {
	if t.cfg.Leaf {
		return
	}
	g, size := t.gossip, int64(len(advert))
	queued := g.queued.Add(size)
	if size <= MaxAdvertBytes && queued <= gossipQueueBytes && t.ctx.Err() == nil {
		select {
		case g.queue <- bytes.Clone(advert):
			return
		default:
		}
	}
	g.queued.Add(-size)
	g.drops.outbound.Add(1)
}

// GossipDropped counts the copies of adverts, sent or received, that were too
// large or met a full queue.
func (t *Transport) GossipDropped() uint64 {
	return t.gossip.drops.outbound.Load() + t.gossip.drops.inbound.Load()
}

func (g *gossip) start() (err error) {
	if g.t.cfg.Leaf {
		return nil
	}
	g.host, err = newGossipHost(g.t.guarded, &g.t.conns, gossipRules{
		speaks:      []protocol.ID{g.protocol},
		connTo:      g.connTo,
		topics:      func() []string { return []string{g.name} },
		connManager: connmgr.NullConnMgr{}, // a session protects its own connection
		throttled:   true,
	})
	if err != nil {
		return err
	}
	router, err := pubsub.NewGossipSub(g.t.ctx, g.host,
		pubsub.WithLogger(logging.Library("pubsub")),
		pubsub.WithGossipSubParams(meshParams()),
		pubsub.WithGossipSubProtocols([]protocol.ID{g.protocol}, func(feature pubsub.GossipSubFeature, _ protocol.ID) bool {
			return pubsub.GossipSubDefaultFeatures(feature, pubsub.GossipSubID_v12)
		}),
		// A mesh takes a heartbeat to form, and our own adverts should not wait for it.
		pubsub.WithFloodPublish(true),
		// Adverts carry their own signatures.
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		pubsub.WithMessageIdFn(func(m *pb.Message) string {
			sum := sha256.Sum256(m.GetData())
			return string(sum[:])
		}),
		pubsub.WithSeenMessagesTTL(time.Minute),
		pubsub.WithSubscriptionFilter(pubsub.NewAllowlistSubscriptionFilter(g.name)),
		pubsub.WithMaxMessageSize(MaxAdvertBytes+64<<10),
		pubsub.WithPeerOutboundQueueSize(libraryQueue),
		pubsub.WithValidateQueueSize(libraryQueue),
		pubsub.WithValidateWorkers(1),
		pubsub.WithDefaultValidator(pubsub.ValidatorEx(g.validate), pubsub.WithValidatorInline(true)),
		pubsub.WithRawTracer(&g.drops),
	)
	if err != nil {
		return err
	}
	g.topic, err = router.Join(g.name)
	if err != nil {
		return err
	}
	// The validator has already delivered each advert, so we need no subscription.
	_, err = g.topic.Relay()
	if err != nil {
		return err
	}
	g.t.tasks.Go(g.publish)
	return nil
}

// introduce tells GossipSub, if it runs, of a neighbour that is a full node.
func (g *gossip) introduce(id peer.ID) {
	if g.host != nil {
		g.host.introduce(id)
	}
}

// meshParams are GossipSub's defaults, without peer exchange in either direction.
func meshParams() pubsub.GossipSubParams {
	params := pubsub.DefaultGossipSubParams()
	params.PrunePeers, params.Connectors = 0, 0
	return params
}

func (g *gossip) publish() {
	for {
		select {
		case <-g.t.ctx.Done():
			return
		case advert := <-g.queue:
			g.queued.Add(-int64(len(advert)))
			if g.topic.Publish(g.t.ctx, advert) != nil {
				g.drops.outbound.Add(1)
			}
		}
	}
}

func (g *gossip) validate(_ context.Context, from peer.ID, m *pubsub.Message) pubsub.ValidationResult {
	t := g.t
	if from == t.self {
		return pubsub.ValidationAccept
	}
	node, ok := nodeOf(from)
	if !ok || len(m.Data) > MaxAdvertBytes || !t.admission.welcome(from) || !t.tasks.Enter() {
		g.drops.inbound.Add(1)
		return pubsub.ValidationIgnore
	}
	defer t.tasks.Leave()
	forward, err := t.handler.Gossiped(node, m.Data)
	switch {
	case errors.Is(err, engine.ErrMisbehaved):
		t.shunAndDisconnect(from, err)
		return pubsub.ValidationReject
	case err != nil:
		t.log.Debug("refused an advert", "peer", from, "err", err)
	case forward:
		return pubsub.ValidationAccept
	}
	return pubsub.ValidationIgnore
}

// connTo makes the full nodes among our neighbours the peers, on the connections that our streams use.
// So GossipSub never greets a stranger or a leaf, and works over a limited relay, which it would skip.
func (g *gossip) connTo(id peer.ID) network.Conn {
	g.t.mu.Lock()
	defer g.t.mu.Unlock()
	if l := g.t.links[id]; l != nil && l.session != nil && l.session.full && !l.session.conn.IsClosed() {
		return l.session.conn
	}
	return nil
}
