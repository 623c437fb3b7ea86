package transport

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"google.golang.org/protobuf/proto"
)

// gossipHost is the host as the advert GossipSub sees it: its peers are our
// neighbours, on the connections that our streams use. So GossipSub never dials,
// never greets a stranger, and works over a limited relay, which it would skip.
type gossipHost struct {
	*guardedHost
	bus      event.Bus
	arrivals event.Emitter
	hello    []byte // a frame that subscribes to the topic

	mu       sync.Mutex
	outbound map[peer.ID]*gossipStream
}

func newGossipHost(t *Transport, topic string) (*gossipHost, error) {
	rpc, err := proto.Marshal(&pb.RPC{Subscriptions: []*pb.RPC_SubOpts{{Topicid: &topic, Subscribe: new(true)}}})
	if err != nil {
		return nil, err
	}
	h := &gossipHost{
		guardedHost: t.guarded,
		bus:         eventbus.NewBus(),
		hello:       append(binary.AppendUvarint(nil, uint64(len(rpc))), rpc...),
		outbound:    map[peer.ID]*gossipStream{},
	}
	h.arrivals, err = h.bus.Emitter(new(event.EvtPeerProtocolsUpdated))
	return h, err
}

func (h *gossipHost) EventBus() event.Bus              { return h.bus }
func (h *gossipHost) Network() network.Network         { return neighbours{h.Host.Network(), h.t} }
func (h *gossipHost) ConnManager() connmgr.ConnManager { return connmgr.NullConnMgr{} }

func (h *gossipHost) NewStream(ctx context.Context, id peer.ID, _ ...protocol.ID) (network.Stream, error) {
	session := h.t.sessionWith(id)
	if session == nil {
		return nil, network.ErrNoConn
	}
	raw, err := h.open(ctx, session.conn, h.t.gossip.protocol)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	if ctx.Err() != nil { // too late for withdraw to find it
		h.mu.Unlock()
		reset(raw)
		return nil, ctx.Err()
	}
	defer h.mu.Unlock()
	s := &gossipStream{Stream: raw, host: h}
	h.outbound[id] = s
	return s, nil
}

// remind mends two ways in which GossipSub loses a peer that is still connected.
// It stops reopening a stream after four tries, so we tell it of the peer again.
// And when its outbound stream ends it forgets what the peer subscribed to, even
// if the peer has just said so on a new connection; so with resubscribe, we say
// it to the peer again.
func (h *gossipHost) remind(id peer.ID, resubscribe bool) {
	h.mu.Lock()
	s := h.outbound[id]
	h.mu.Unlock()
	if s == nil {
		_ = h.arrivals.Emit(event.EvtPeerProtocolsUpdated{Peer: id, Added: []protocol.ID{h.t.gossip.protocol}})
	} else if resubscribe && s.writing.TryLock() {
		defer s.writing.Unlock()
		_ = s.SetWriteDeadline(time.Now().Add(openTimeout))
		if _, err := s.Stream.Write(h.hello); err != nil {
			_ = s.Reset()
		}
	}
}

// gossipStream lets remind put a frame between GossipSub's, each of which is one Write.
type gossipStream struct {
	network.Stream
	host    *gossipHost
	writing sync.Mutex
}

func (s *gossipStream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.Stream.Write(p)
}

// Reset is how GossipSub ends every outbound stream, sooner or later.
func (s *gossipStream) Reset() error {
	id := s.Conn().RemotePeer()
	s.host.mu.Lock()
	if s.host.outbound[id] == s {
		delete(s.host.outbound, id)
	}
	s.host.mu.Unlock()
	return s.Stream.Reset()
}

// neighbours is a network in which only neighbours are connected.
type neighbours struct {
	network.Network
	t *Transport
}

func (n neighbours) Connectedness(id peer.ID) network.Connectedness {
	if s := n.t.sessionWith(id); s != nil && !s.conn.IsClosed() {
		return network.Connected
	}
	return network.NotConnected
}
