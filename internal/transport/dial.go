package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"
)

// dial makes one attempt to connect to id, whatever libp2p remembers of earlier ones.
func (t *Transport) dial(ctx context.Context, id peer.ID, addrs []ma.Multiaddr) (network.Conn, error) {
	if t.admission.isShunned(id) {
		return nil, errShunned
	}
	stops := []peer.AddrInfo{{ID: id}}
	onlyRelayed := !slices.ContainsFunc(addrs, func(addr ma.Multiaddr) bool { return !relayed(addr) })
	for _, addr := range addrs {
		ways := []ma.Multiaddr{addr}
		if relay, ok := relayIn(addr); ok {
			ways, _ = t.resolver.circuitsThrough(ctx, relay) // if the dial then fails, unresolved reports the name
			stops = append(stops, relay)
			// libp2p gives the dial of a relay five seconds. Ours goes on, and serves the next attempt.
			if onlyRelayed && !t.conns.connected(relay.ID) {
				t.tasks.Go(func() { _, _ = t.dial(ctx, relay.ID, relay.Addrs) })
			}
		}
		stops[0].Addrs = append(stops[0].Addrs, ways...)
	}
	for _, stop := range stops {
		if t.book != nil {
			defer t.book.lend(stop)()
		} else {
			t.host.Peerstore().AddAddrs(stop.ID, stop.Addrs, peerstore.TempAddrTTL)
		}
		if s, ok := t.host.Network().(*swarm.Swarm); ok {
			s.Backoff().Clear(stop.ID)
		}
	}
	conn, err := t.host.Network().DialPeer(network.WithAllowLimitedConn(ctx, "a relayed neighbour"), id)
	if errors.Is(err, swarm.ErrNoGoodAddresses) || errors.Is(err, swarm.ErrNoAddresses) {
		err = cmp.Or(t.resolver.unresolved(ctx, stops), err)
	}
	return conn, explainDial(err)
}

const (
	clockRemedy     = "QUIC fails while one node's clock is over an hour behind the time at which the other started; set the clocks, or use TCP"
	webSocketRemedy = "if that port speaks WebSocket, add /ws after it; otherwise "
	secretRemedy    = "check that a node listens there, and that both have the same network secret or none"
)

// dialRemedies go by words, as libp2p has no types for these failures. The first that fits is given.
var dialRemedies = []struct {
	words  *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`CRYPTO_ERROR.*(not yet valid|bad certificate)`), clockRemedy},
	// An HTTP server's refusal reads as a message of 72 bytes. Noise from another secret can too.
	{regexp.MustCompile(`negotiate security protocol: message did not have trailing newline`), webSocketRemedy + secretRemedy},
	{regexp.MustCompile(`malformed HTTP`), "that port does not speak WebSocket; if the node there listens on plain TCP, leave /ws out of the address"},
	{regexp.MustCompile(`failed to negotiate security protocol`), secretRemedy},
	{regexp.MustCompile(`x509: certificate has expired or is not yet valid`), "check this machine's clock, or renew the certificate"},
	{regexp.MustCompile(`x509: certificate signed by unknown authority`), "add its authority to those that this machine trusts"},
	{regexp.MustCompile(`x509: `), "dial the name that the certificate is for, as in /dns4/NAME/tcp/443/tls/ws"},
	{regexp.MustCompile(`websocket: bad handshake|does not look like a TLS handshake`), "check that the address has /tls and /ws if and only if the server does, and that any proxy passes WebSocket upgrades"},
}

// explainHangUp says why a peer closed conn, which may be nil, as soon as it was made.
func explainHangUp(conn network.Conn) error {
	// In QUIC a dialler is done before the listener has seen its certificate.
	if packets := (*quic.Conn)(nil); conn != nil && conn.As(&packets) {
		if refusal, ok := errors.AsType[*quic.TransportError](context.Cause(packets.Context())); ok && refusal.ErrorCode.IsCryptoError() {
			return errors.New("the peer refused this node's certificate; " + clockRemedy)
		}
	}
	return errHungUp
}

// explainDial turns libp2p's list of failures into one line.
func explainDial(err error) error {
	failed, ok := errors.AsType[*swarm.DialError](err)
	if !ok || len(failed.DialErrors) == 0 {
		return err
	}
	if other, ok := errors.AsType[sec.ErrPeerIDMismatch](err); ok {
		return fmt.Errorf("the node at that address is %s; put that after /p2p/ if it is the one you mean", other.Actual)
	}
	var causes []string
	for _, attempt := range failed.DialErrors {
		causes = append(causes, strings.Join(strings.Fields(attempt.Cause.Error()), " "))
	}
	slices.Sort(causes)
	text := strings.Join(slices.Compact(causes), "; ")
	text = text[:min(len(text), 1000)]
	for _, known := range dialRemedies {
		if known.words.MatchString(text) {
			text += "; " + known.remedy
			break
		}
	}
	// Part of a cause can be the peer's own words.
	return errors.New(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text))
}
