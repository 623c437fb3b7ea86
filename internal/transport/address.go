package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/hearsay/hearsay/identity"
)

// ErrBadAddress is wrapped by every error about an address that cannot be used.
var ErrBadAddress = errors.New("bad address")

const (
	addressForms = "/ip4/127.0.0.1/tcp/4001, /ip4/127.0.0.1/udp/4001/quic-v1 or /ip4/127.0.0.1/tcp/4002/ws"
	noZones      = "IPv6 zones are not supported, since libp2p dials no link-local address; use an IPv4 address, or an IPv6 one that needs no zone"
	whereToFind  = "`hearsay status` on that node shows its addresses in full"
	maxAddrText  = 1024
)

func badAddress(text, why string, args ...any) error {
	return fmt.Errorf("%w %.200q: %s", ErrBadAddress, text, fmt.Sprintf(why, args...))
}

// CheckListen says why addr cannot be listened on. It binds nothing.
func CheckListen(addr string) error {
	_, err := parseListen(addr)
	return err
}

// ParsePeer returns the node that addr leads to, or says why addr cannot be dialled.
func ParsePeer(addr string) (identity.Node, error) {
	to, err := parsePeer(addr)
	if err != nil {
		return identity.Node{}, err
	}
	return to.node, checkDialable(addr, to.addr)
}

// parseMultiaddr reads text, which should end in suffix.
func parseMultiaddr(text, suffix string) (ma.Multiaddr, error) {
	clean := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(clean) > maxAddrText {
		return nil, badAddress(text, "it is %d bytes and the limit is %d; give one address at a time", len(clean), maxAddrText)
	}
	if !strings.HasPrefix(clean, "/") {
		return nil, badAddress(text, "write it as a multiaddr, such as %.200q", asMultiaddr(clean)+suffix)
	}
	addr, err := ma.NewMultiaddr(clean)
	if err != nil {
		// The library repeats the whole text before the cause.
		cause := strings.TrimPrefix(err.Error(), fmt.Sprintf("failed to parse multiaddr %q: ", clean))
		return nil, badAddress(text, "%.200q; write it like /ip4/127.0.0.1/tcp/4001%s", cause, suffix)
	}
	return addr, nil
}

// asMultiaddr guesses what was meant by a URL, or a host and port.
func asMultiaddr(text string) string {
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		switch u.Scheme {
		case "ws":
			return asMultiaddr(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))) + "/ws"
		case "wss":
			return asMultiaddr(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))) + "/tls/ws"
		}
		text = u.Host
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", "4001"
	}
	switch ip := net.ParseIP(host); {
	case host == "" || host == "localhost":
		return "/ip4/127.0.0.1/tcp/" + port
	case ip == nil:
		return "/dns/" + host + "/tcp/" + port
	case ip.To4() != nil:
		return "/ip4/" + host + "/tcp/" + port
	default:
		return "/ip6/" + host + "/tcp/" + port
	}
}

func parseListen(text string) (ma.Multiaddr, error) {
	addr, err := parseMultiaddr(text, "")
	switch {
	case err != nil:
		return nil, err
	case has(addr, ma.P_P2P):
		return nil, badAddress(text, "a listen address names no node; remove /p2p/ and what follows, or give it as a peer")
	case has(addr, ma.P_IP6ZONE):
		return nil, badAddress(text, noZones)
	case !isTCP(addr) && !isQUIC(addr) && !isWebSocket(addr):
		return nil, badAddress(text, "a node listens on TCP or QUIC, or on WebSocket; write it like %s", addressForms)
	case !has(addr, ma.P_IP4) && !has(addr, ma.P_IP6):
		return nil, badAddress(text, "a node listens on an IP address, not a name; use /ip4/127.0.0.1, or /ip4/0.0.0.0 for every interface")
	}
	return addr, nil
}

// peerAddress is one way to a node. addr lacks the final /p2p/ID.
type peerAddress struct {
	node identity.Node
	addr ma.Multiaddr
}

func parsePeer(text string) (peerAddress, error) {
	full, err := parseMultiaddr(text, "/p2p/ID")
	if err != nil {
		return peerAddress{}, fmt.Errorf("%w; %s", err, whereToFind)
	}
	addr, id := peer.SplitAddr(full)
	if id == "" {
		return peerAddress{}, badAddress(text, "it must end in /p2p/ and the node's id; %s", whereToFind)
	}
	if len(addr) == 0 {
		return peerAddress{}, badAddress(text, "it names a node but not where it is; %s", whereToFind)
	}
	node, ok := nodeOf(id)
	if !ok {
		return peerAddress{}, badAddress(text, "its id is not that of an Ed25519 key, which starts 12D3KooW; give that peer an Ed25519 key")
	}
	return peerAddress{node, addr}, nil
}

// checkDialable says why a host of our own making cannot dial addr.
func checkDialable(text string, addr ma.Multiaddr) error {
	if relayed(addr) {
		relay, ok := relayIn(addr)
		if !ok {
			return badAddress(text, "write a relayed address as the relay's address, ending in /p2p/RELAY, then /p2p-circuit/p2p/ID")
		}
		addr = relay.Addrs[0]
	}
	switch {
	case len(addr) == 1 && addr[0].Code() == ma.P_DNSADDR:
		return nil
	case has(addr, ma.P_IP6ZONE):
		return badAddress(text, noZones)
	case !isTCP(addr) && !isQUIC(addr) && !isWebSocket(addr):
		return badAddress(text, "a node dials TCP or QUIC, or WebSocket; start it like %s", addressForms)
	case manet.IsIPUnspecified(addr):
		return badAddress(text, "%s is for listening and leads nowhere; %s", addr[0].Value(), whereToFind)
	case addr[1].Value() == "0":
		return badAddress(text, "port 0 is for listening and leads nowhere; %s", whereToFind)
	}
	return nil
}

// relayIn returns the relay that a circuit address goes through.
func relayIn(addr ma.Multiaddr) (peer.AddrInfo, bool) {
	before, last := ma.SplitLast(addr)
	if last == nil || last.Code() != ma.P_CIRCUIT {
		return peer.AddrInfo{}, false
	}
	where, id := peer.SplitAddr(before)
	return peer.AddrInfo{ID: id, Addrs: []ma.Multiaddr{where}}, id != "" && len(where) > 0
}

func has(addr ma.Multiaddr, code int) bool {
	return slices.ContainsFunc(addr, func(c ma.Component) bool { return c.Code() == code })
}

func relayed(addr ma.Multiaddr) bool { return has(addr, ma.P_CIRCUIT) }

func loopback(addr ma.Multiaddr) bool {
	return manet.IsIPLoopback(addr) || len(addr) > 0 && isHost(addr[0]) && strings.EqualFold(addr[0].Value(), "localhost")
}

func beyondLoopback(addrs []ma.Multiaddr) bool {
	return slices.ContainsFunc(addrs, func(addr ma.Multiaddr) bool { return !loopback(addr) })
}

func isTCP(addr ma.Multiaddr) bool {
	return len(addr) == 2 && isHost(addr[0]) && addr[1].Code() == ma.P_TCP
}

func isQUIC(addr ma.Multiaddr) bool {
	return len(addr) == 3 && isHost(addr[0]) && addr[1].Code() == ma.P_UDP && addr[2].Code() == ma.P_QUIC_V1
}

// isWebSocket takes /ws, /tls/ws, /tls/sni/NAME/ws and /wss.
func isWebSocket(addr ma.Multiaddr) bool {
	if len(addr) < 3 || !isTCP(addr[:2]) {
		return false
	}
	return slices.ContainsFunc([][]int{{ma.P_WS}, {ma.P_TLS, ma.P_WS}, {ma.P_TLS, ma.P_SNI, ma.P_WS}, {ma.P_WSS}}, func(codes []int) bool {
		return slices.EqualFunc(addr[2:], codes, func(c ma.Component, code int) bool { return c.Code() == code })
	})
}

func needsCertificate(addr ma.Multiaddr) bool { return has(addr, ma.P_TLS) || has(addr, ma.P_WSS) }

func isHost(c ma.Component) bool {
	return slices.Contains([]int{ma.P_IP4, ma.P_IP6, ma.P_DNS, ma.P_DNS4, ma.P_DNS6}, c.Code())
}

// rank orders addresses from the most wanted: TCP carries more than QUIC or
// WebSocket for the same processor time, and any of them beats a relay.
func rank(addr ma.Multiaddr) int {
	switch {
	case relayed(addr):
		return 2
	case has(addr, ma.P_TCP) && !isWebSocket(addr):
		return 0
	default:
		return 1
	}
}

func withID(addr ma.Multiaddr, id peer.ID) string { return addr.String() + "/p2p/" + id.String() }
