package transport

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/openfiles"
)

// resourceManager is libp2p's, which refuses connections without a word, and
// would let those that come in take every file from those that we dial.
type resourceManager struct {
	network.ResourceManager
	files  int
	limits *limits.Tally
}

// newResourceManager sets limits that depend on the machine only for its files, and
// that let every full neighbour and a quarter of the leaves come from one address. libp2p's own allow eight.
func newResourceManager(files int, tally *limits.Tally) (network.ResourceManager, error) {
	const conns, streams = 4 * maxNeighbours, 16 * maxNeighbours
	const perAddress = maxNeighbours + maxLeaves/4
	// A leaf has our stream, and for a moment one of identify each way. yamux reserves a window for each, used or not.
	const leafStreams, reserved = 3 * maxLeaves, 256 << 10
	perProtocol := rcmgr.ResourceLimits{Streams: streams + maxLeaves, StreamsInbound: streams + maxLeaves, StreamsOutbound: streams + maxLeaves}
	fixed := rcmgr.PartialLimitConfig{
		System: rcmgr.ResourceLimits{
			Conns: conns + maxLeaves, ConnsInbound: conns*3/4 + maxLeaves, ConnsOutbound: conns, FD: rcmgr.LimitVal(files),
			Streams: 4*streams + leafStreams, StreamsInbound: 3*streams + leafStreams, StreamsOutbound: 4*streams + leafStreams,
			Memory: 1<<30 + 128<<20 + leafStreams*reserved,
		},
		// These bound the handshakes in progress. A peer that is turned away dials again.
		Transient: rcmgr.ResourceLimits{
			Conns: conns / 2, ConnsInbound: conns / 4, ConnsOutbound: conns / 2, FD: rcmgr.LimitVal(files / 2),
			Streams: streams / 2, StreamsInbound: streams / 4, StreamsOutbound: streams / 2,
		},
		ProtocolDefault: perProtocol,
		ServiceDefault:  perProtocol,
		// All of a node's circuits are streams to one relay.
		ProtocolPeerDefault: rcmgr.ResourceLimits{StreamsInbound: maxNeighbours, StreamsOutbound: maxNeighbours, Streams: 2 * maxNeighbours},
		ServicePeerDefault:  rcmgr.ResourceLimits{StreamsInbound: maxNeighbours, StreamsOutbound: maxNeighbours, Streams: 2 * maxNeighbours},
	}.Build(rcmgr.DefaultLimits.Scale(1<<30, conns))

	arrivals := rate.Limit{RPS: 128, Burst: maxNeighbours}
	stock, err := rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(fixed),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: perAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: perAddress}}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}, {Prefix: netip.MustParsePrefix("::1/128")}},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: arrivals}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 56, Limit: arrivals}},
				GracePeriod:      time.Minute,
			},
		}))
	if err != nil {
		return nil, err
	}
	return &resourceManager{stock, files, tally}, nil
}

func (r *resourceManager) OpenConnection(direction network.Direction, needsFile bool, addr ma.Multiaddr) (scope network.ConnManagementScope, err error) {
	if needsFile && direction == network.DirInbound && r.filesInUse() >= inboundFiles(r.files) {
		err = network.ErrResourceLimitExceeded
	} else {
		scope, err = r.ResourceManager.OpenConnection(direction, needsFile, addr)
	}
	if errors.Is(err, network.ErrResourceLimitExceeded) {
		remedy := "find what opens so many, or spread the peers over more nodes"
		if needsFile && r.files < openfiles.MostPeers {
			remedy = openfiles.Remedy
		}
		why := "the node has all the connections to peers that it has room for; " + remedy
		r.limits.Note(limits.Connections, why)
		err = fmt.Errorf("%w: %s", network.ErrResourceLimitExceeded, why)
	}
	return scope, err
}

// inboundFiles is the part of files that connections which come in may take.
func inboundFiles(files int) int { return files * 3 / 4 }

func (r *resourceManager) filesInUse() (files int) {
	_ = r.ViewSystem(func(system network.ResourceScope) error {
		files = system.Stat().NumFD
		return nil
	})
	return files
}
