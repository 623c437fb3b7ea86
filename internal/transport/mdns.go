package transport

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
)

// lanPeers holds the nodes that mDNS has found.
type lanPeers struct {
	t     *Transport
	mu    sync.Mutex
	leads map[peer.ID]lead
	order []peer.ID // oldest first
}

func (t *Transport) startMDNS() error {
	if !t.listensBeyondLoopback() {
		return errors.New("mDNS needs an address that the local network can reach; listen on one, such as /ip4/0.0.0.0/tcp/0")
	}
	// A service name has at most 15 characters, which a network's name may not fit in.
	sum := sha256.Sum256([]byte(t.cfg.Network))
	service := mdns.NewMdnsService(t.host, fmt.Sprintf("_hearsay-%x._udp", sum[:3]), &lanPeers{t: t, leads: map[peer.ID]lead{}})
	t.release.add(service.Close)
	if err := service.Start(); err != nil {
		return fmt.Errorf("start mDNS: %w; it needs an interface that is up and can multicast", err)
	}
	return nil
}

func (p *lanPeers) HandlePeerFound(found peer.AddrInfo) {
	if _, ok := nodeOf(found.ID); !ok || !p.t.allowed(found.ID) {
		return
	}
	addrs := slices.DeleteFunc(found.Addrs, loopback)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.order = append(slices.DeleteFunc(p.order, func(id peer.ID) bool { return id == found.ID }), found.ID)
	p.leads[found.ID] = lead{addrs: addrs[:min(len(addrs), maxPeerAddrs)]}
	if len(p.order) > maxLeads {
		delete(p.leads, p.order[0])
		p.order = p.order[1:]
	}
	p.t.discovery.offer(fromMDNS, maps.Clone(p.leads))
}
