package transport

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p"
	coreconnmgr "github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/pnet"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	tls "github.com/libp2p/go-libp2p/p2p/security/tls"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"
)

// Host is a libp2p host.
type Host = host.Host

// newHost builds a host that does not listen yet.
func newHost(t *Transport) (Host, error) {
	key, err := hostKey(t.cfg.Key)
	if err != nil {
		return nil, err
	}
	options := []libp2p.Option{
		libp2p.Identity(key),
		libp2p.UserAgent(newAgent()),
		libp2p.Transport(func(upgrader transport.Upgrader, resources network.ResourceManager) (*tcpTransport, error) {
			return newTCP(upgrader, resources, &t.usesCircuits)
		}),
		libp2p.Transport(t.cfg.newWebSocket),
		libp2p.MultiaddrResolver(t.cfg.resolver),
		// It acts only on a relayed connection, and one can be added at any time.
		libp2p.EnableHolePunching(),
		// The two are about as fast (see BenchmarkStream). Noise is what js-libp2p speaks.
		libp2p.Security(tls.ID, newClocklessTLS),
		libp2p.Security(noise.ID, noise.New),
		libp2p.WithFxOption(fx.Decorate(fx.Annotate(newUpgrader, fx.ParamTags(`name:"security"`)))),
		libp2p.ConnectionGater(gater{t}),
		libp2p.BandwidthReporter(&t.traffic),
		libp2p.AddrsFactory(t.advertised),
		libp2p.SwarmOpts(swarm.WithDialRanker(staggerDials), swarm.WithDialTimeout(handshakeTimeout), swarm.WithDialTimeoutLocal(handshakeTimeout)),
		// Redialling a peer that is down must not make libp2p give up on UDP or IPv6.
		libp2p.UDPBlackHoleSuccessCounter(nil),
		libp2p.IPv6BlackHoleSuccessCounter(nil),
		// The event bus registers its metrics even when they are disabled.
		libp2p.PrometheusRegisterer(prometheus.NewRegistry()),
		libp2p.DisableMetrics(),
	}
	// A hub cannot give each of its leaves a wide window. Theirs grow only while they limit the pace.
	if !t.cfg.Leaf {
		options = append(options, libp2p.Muxer(wideYamux, muxer{t: t, wide: true}))
	}
	options = append(options, libp2p.Muxer(yamux.ID, muxer{t: t}))
	if len(t.cfg.Secret) == 0 {
		options = append(options, libp2p.Transport(quic.NewTransport))
	} else {
		// A recorded handshake lets guesses be tested offline, so each should cost.
		psk, err := pbkdf2.Key(sha256.New, string(t.cfg.Secret), []byte("hearsay/1/network-secret"), 50_000, 32)
		if err != nil {
			return nil, fmt.Errorf("derive a key from the network secret: %w", err)
		}
		options = append(options, libp2p.PrivateNetwork(psk))
	}

	var undo closers
	t.book, err = newAddressBook(gater{t}.mayDialLearnt)
	if err != nil {
		return nil, err
	}
	undo.add(t.book.Close)
	resources, err := newResourceManager(t.cfg.files, t.limits)
	if err != nil {
		return nil, undo.closeAll(err)
	}
	undo.add(resources.Close)
	// These count only the connections that are not protected, as a neighbour's is.
	connManager, err := connmgr.NewConnManager(maxNeighbours+64, 2*maxNeighbours)
	if err != nil {
		return nil, undo.closeAll(err)
	}
	undo.add(connManager.Close)
	h, err := libp2p.New(append(options, libp2p.Peerstore(t.book), libp2p.ResourceManager(resources), libp2p.ConnectionManager(connManager))...)
	if err != nil {
		return nil, undo.closeAll(fmt.Errorf("start libp2p: %w", err))
	}
	return h, nil
}

// newUpgrader replaces libp2p's, which has no option for the time that an inbound handshake may take.
func newUpgrader(security []sec.SecureTransport, muxers []upgrader.StreamMuxer, psk pnet.PSK, resources network.ResourceManager, gate coreconnmgr.ConnectionGater) (transport.Upgrader, error) {
	return upgrader.New(security, muxers, psk, resources, gate, upgrader.WithAcceptTimeout(handshakeTimeout))
}

// staggerDials gives each rank of address a head start over the next. libp2p
// moves on sooner when every dial so far has failed. A shorter one would double
// the handshakes of a node that is already short of processor time.
func staggerDials(addrs []ma.Multiaddr) []network.AddrDelay {
	const headStart = time.Second
	slices.SortStableFunc(addrs, func(a, b ma.Multiaddr) int { return rank(a) - rank(b) })
	delays := make([]network.AddrDelay, len(addrs))
	for i, addr := range addrs {
		delays[i] = network.AddrDelay{Addr: addr, Delay: time.Duration(rank(addr)-rank(addrs[0])) * headStart}
	}
	return delays
}
