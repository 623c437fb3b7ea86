package transport

import (
	"context"
	"encoding/binary"
	"sync"

	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"google.golang.org/protobuf/proto"
)

// gossipRules are what differs between our two GossipSubs.
type gossipRules struct {
	speaks []protocol.ID
	// connTo returns the connection to use, or nil if id is no peer just now.
	connTo func(id peer.ID) network.Conn
	// topics returns those that we have joined.
	topics func() []string
	// connManager is told which peers GossipSub needs.
	connManager connmgr.ConnManager
	// throttled says that the messages also travel another way, and must leave room for it.
	throttled bool
}

// gossipHost is the host as a GossipSub sees it. It never dials, and it works around a
// fault: when its stream to a peer ends, GossipSub forgets what the peer
// subscribed to, even if the peer has just said so on a new connection, and
// nothing asks again. So ours is given streams that last while the peer is
// connected, and the peer's is told our topics again whenever it opens a stream.
type gossipHost struct {
	*guardedHost
	gossipRules
	conns    *connections
	bus      event.Bus
	arrivals event.Emitter

	mu       sync.Mutex
	outbound map[peer.ID]*gossipStream
}

func newGossipHost(guarded *guardedHost, conns *connections, rules gossipRules) (h *gossipHost, err error) {
	h = &gossipHost{guardedHost: guarded, gossipRules: rules, conns: conns, bus: eventbus.NewBus(), outbound: map[peer.ID]*gossipStream{}}
	h.arrivals, err = h.bus.Emitter(new(event.EvtPeerProtocolsUpdated))
	return h, err
}

func (h *gossipHost) EventBus() event.Bus              { return h.bus }
func (h *gossipHost) Network() network.Network         { return gossipNetwork{h.Host.Network(), h} }
func (h *gossipHost) ConnManager() connmgr.ConnManager { return h.connManager }

// introduce tells GossipSub that id may be a peer. One that it knows is ignored.
func (h *gossipHost) introduce(id peer.ID) {
	_ = h.arrivals.Emit(event.EvtPeerProtocolsUpdated{Peer: id, Added: h.speaks})
}

func (h *gossipHost) SetStreamHandler(id protocol.ID, handler network.StreamHandler) {
	h.guardedHost.SetStreamHandler(id, func(inbound network.Stream) {
		from := inbound.Conn().RemotePeer()
		h.mu.Lock()
		if s := h.outbound[from]; s != nil {
			s.resendTopics.Raise()
		}
		h.mu.Unlock()
		h.introduce(from)
		handler(inbound)
	})
}

func (h *gossipHost) NewStream(ctx context.Context, id peer.ID, _ ...protocol.ID) (network.Stream, error) {
	if !h.tasks.Enter() {
		return nil, ErrClosed
	}
	s := newGossipStream(ctx, h, id)
	h.mu.Lock()
	h.outbound[id] = s
	h.mu.Unlock()
	finish := func() {
		defer h.tasks.Leave()
		s.cancel()
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.outbound[id] == s {
			delete(h.outbound, id)
		}
	}
	var err error
	s.Stream, err = s.open()
	if err != nil {
		finish()
		return nil, err
	}
	go func() {
		defer finish()
		s.run()
	}()
	return s, nil
}

// subscriptions returns a frame that subscribes to all of our topics.
func (h *gossipHost) subscriptions() ([]byte, error) {
	var rpc pb.RPC
	for _, topic := range h.topics() {
		rpc.Subscriptions = append(rpc.Subscriptions, &pb.RPC_SubOpts{Topicid: &topic, Subscribe: new(true)})
	}
	return proto.MarshalOptions{}.MarshalAppend(binary.AppendUvarint(nil, uint64(proto.Size(&rpc))), &rpc)
}

// gossipNetwork is a network in which only a GossipSub's peers are connected.
type gossipNetwork struct {
	network.Network
	host *gossipHost
}

func (n gossipNetwork) Connectedness(id peer.ID) network.Connectedness {
	if n.host.connTo(id) != nil {
		return network.Connected
	}
	return network.NotConnected
}
