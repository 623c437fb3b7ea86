package transport

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	interfacePoll = time.Second
	mdnsPrefix    = "dnsaddr="
)

// lanPeers holds the nodes that mDNS has found.
type lanPeers struct {
	t     *Transport
	mu    sync.Mutex
	leads map[peer.ID]lead
	order []peer.ID // oldest first
}

func startMDNS(t *Transport) error {
	if !listensBeyondLoopback(t.host) {
		return errors.New("mDNS needs an address that the local network can reach; listen on one, such as /ip4/0.0.0.0/tcp/0")
	}
	t.tasks.Go((&lanPeers{t: t, leads: map[peer.ID]lead{}}).run)
	return nil
}

// run speaks libp2p's mDNS, and starts anew whenever the interfaces change.
// libp2p's own service reads them once, and cannot be closed on one without IPv6.
func (p *lanPeers) run() {
	// A service name has at most 15 characters, which a network's name may not fit in.
	sum := sha256.Sum256([]byte(p.t.cfg.Network))
	service := fmt.Sprintf("_hearsay-%x._udp", sum[:3])
	for p.t.ctx.Err() == nil {
		began := describeInterfaces()
		ctx, cancel := context.WithCancel(p.t.ctx)
		var browsers sync.WaitGroup
		server, err := p.announce(service)
		if err != nil {
			p.t.log.Warn("mDNS is waiting for an interface that is up and can multicast", "err", err)
		}
		for _, family := range []zeroconf.IPType{zeroconf.IPv4, zeroconf.IPv6} {
			browsers.Go(func() { p.browse(ctx, service, family) })
		}
		for ctx.Err() == nil && describeInterfaces() == began {
			task.Sleep(ctx, interfacePoll)
		}
		cancel()
		browsers.Wait()
		if err == nil {
			server.Shutdown()
		}
	}
}

func (p *lanPeers) announce(service string) (*zeroconf.Server, error) {
	// The host's own list of these can be a minute old.
	addrs, err := manet.ResolveUnspecifiedAddresses(slices.DeleteFunc(p.t.host.Network().ListenAddresses(), relayed), nil)
	if err != nil {
		return nil, err
	}
	var records, ips []string
	for _, addr := range addrs {
		if ip, err := manet.ToIP(addr); err == nil && !ip.IsLoopback() && !manet.IsIP6LinkLocal(addr) {
			records, ips = append(records, mdnsPrefix+withID(addr, p.t.self)), append(ips, ip.String())
		}
	}
	if len(ips) == 0 {
		return nil, errors.New("no interface has an address")
	}
	// Peers read only the TXT records, but mDNS wants a host, a port and an address too.
	name := strings.ToLower(rand.Text() + rand.Text())
	return zeroconf.RegisterProxy(name, service, "local", 4001, name, ips[:1], records, nil)
}

// browse returns when ctx ends, or at once if no interface has that family.
func (p *lanPeers) browse(ctx context.Context, service string, family zeroconf.IPType) {
	entries, ended := make(chan *zeroconf.ServiceEntry), make(chan error)
	go func() { ended <- zeroconf.Browse(ctx, service, "local", entries, zeroconf.SelectIPTraffic(family)) }()
	for open := entries; ; {
		select {
		case <-ended:
			return
		case entry, ok := <-open:
			if !ok {
				open = nil
				continue
			}
			for _, found := range peersIn(entry.Text) {
				p.add(found)
			}
		}
	}
}

func peersIn(records []string) []peer.AddrInfo {
	var addrs []ma.Multiaddr
	for _, record := range records {
		if text, ok := strings.CutPrefix(record, mdnsPrefix); ok {
			if addr, err := ma.NewMultiaddr(text); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	found, _ := peer.AddrInfosFromP2pAddrs(addrs...) // none, if one names no peer
	return found
}

// describeInterfaces returns a text that changes when one that mDNS could use comes, goes or is readdressed.
func describeInterfaces() string {
	var text strings.Builder
	all, _ := net.Interfaces() // an error is a state like any other
	for _, i := range all {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagMulticast != 0 {
			fmt.Fprintln(&text, i.Index, i.Flags)
		}
	}
	addrs, _ := net.InterfaceAddrs()
	fmt.Fprint(&text, addrs)
	return text.String()
}

func (p *lanPeers) add(found peer.AddrInfo) {
	if _, ok := nodeOf(found.ID); !ok || found.ID == p.t.self || !p.t.admission.allowed(found.ID) {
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
