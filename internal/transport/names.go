package transport

import (
	"context"
	"fmt"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// maxDNSAddrDepth is how many /dnsaddr records may lead one to the next, as in libp2p.
const maxDNSAddrDepth = 4

// resolver looks up the names in addresses, and explains those that fail.
type resolver struct{ dns network.MultiaddrDNSResolver }

// resolve returns what the name in addr, an address of id, stands for. One with no name stands for itself.
func (r resolver) resolve(ctx context.Context, id peer.ID, addr ma.Multiaddr) (found []ma.Multiaddr, err error) {
	remedy := "check its spelling and this machine's DNS"
	switch addr[0].Code() {
	case ma.P_DNSADDR:
		remedy = fmt.Sprintf("check that _dnsaddr.%s has a TXT record that ends in /p2p/%s", addr[0].Value(), id)
		found, err = r.dns.ResolveDNSAddr(ctx, id, addr, maxDNSAddrDepth, maxPeerAddrs)
	case ma.P_DNS, ma.P_DNS4, ma.P_DNS6:
		found, err = r.dns.ResolveDNSComponent(ctx, addr, maxPeerAddrs)
	default:
		return []ma.Multiaddr{addr}, nil
	}
	for i, full := range found {
		found[i], _ = peer.SplitAddr(full)
	}
	found = slices.DeleteFunc(found, func(addr ma.Multiaddr) bool { return len(addr) == 0 })
	if err != nil {
		return nil, fmt.Errorf("the name %s does not resolve (%w); %s", addr[0].Value(), err, remedy)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the name %s does not resolve to a /%s address; %s", addr[0].Value(), addr[0].Protocol().Name, remedy)
	}
	return found, nil
}

// circuitsThrough returns the addresses of a circuit through relay. It looks up
// each /dnsaddr, which libp2p cannot do once that is part of a circuit's address.
// The error is that of a name that was left out.
func (r resolver) circuitsThrough(ctx context.Context, relay peer.AddrInfo) (circuits []ma.Multiaddr, failure error) {
	suffix := ma.StringCast("/p2p/" + relay.ID.String() + "/p2p-circuit")
	for _, addr := range relay.Addrs {
		ways := []ma.Multiaddr{addr}
		if addr[0].Code() == ma.P_DNSADDR {
			var err error
			ways, err = r.resolve(ctx, relay.ID, addr)
			if err != nil {
				failure = err
			}
		}
		for _, way := range ways {
			if !relayed(way) {
				circuits = append(circuits, way.Encapsulate(suffix))
			}
		}
	}
	return circuits, failure
}

// unresolved returns why a name among stops does not resolve, or nil. libp2p only logs that.
func (r resolver) unresolved(ctx context.Context, stops []peer.AddrInfo) error {
	for _, stop := range stops {
		for _, addr := range stop.Addrs {
			if relayed(addr) || proxied(addr) {
				continue
			}
			if _, err := r.resolve(ctx, stop.ID, addr); err != nil {
				return err
			}
		}
	}
	return nil
}
