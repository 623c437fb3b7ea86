package transport

import (
	"context"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// tcpTransport is libp2p's TCP, which can begin at any time to dial from the
// port that it listens on. Hole punching needs that. Other nodes do without,
// since two that dial each other at once from those ports fail their handshake.
type tcpTransport struct {
	*tcp.TcpTransport                   // dials from any port
	sharing           *tcp.TcpTransport // dials from its listener's
	usesCircuits      *atomic.Bool
}

func newTCP(upgrader transport.Upgrader, resources network.ResourceManager, usesCircuits *atomic.Bool) (*tcpTransport, error) {
	timeout := tcp.WithConnectionTimeout(connectTimeout)
	plain, err := tcp.NewTCPTransport(upgrader, resources, nil, timeout, tcp.DisableReuseport())
	if err != nil {
		return nil, err
	}
	sharing, err := tcp.NewTCPTransport(upgrader, resources, nil, timeout)
	return &tcpTransport{plain, sharing, usesCircuits}, err
}

func (t *tcpTransport) Listen(addr ma.Multiaddr) (transport.Listener, error) {
	if loopback(addr) { // no NAT leads to loopback, so it needs no hole punching
		return t.TcpTransport.Listen(addr)
	}
	// A bind with SO_REUSEPORT would quietly split the port's connections with another node.
	probe, err := manet.Listen(addr)
	if err != nil {
		return nil, err
	}
	if err := probe.Close(); err != nil {
		return nil, err
	}
	return t.sharing.Listen(probe.Multiaddr())
}

func (t *tcpTransport) Dial(ctx context.Context, addr ma.Multiaddr, id peer.ID) (transport.CapableConn, error) {
	return t.DialWithUpdates(ctx, addr, id, nil)
}

func (t *tcpTransport) DialWithUpdates(ctx context.Context, addr ma.Multiaddr, id peer.ID, updates chan<- transport.DialUpdate) (transport.CapableConn, error) {
	if punching, _, _ := network.GetSimultaneousConnect(ctx); punching || t.usesCircuits.Load() {
		return t.sharing.DialWithUpdates(ctx, addr, id, updates)
	}
	return t.TcpTransport.DialWithUpdates(ctx, addr, id, updates)
}
