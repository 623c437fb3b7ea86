package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
)

// dial makes one attempt to connect to id, whatever libp2p remembers of earlier ones.
func (t *Transport) dial(ctx context.Context, id peer.ID, addrs []ma.Multiaddr) error {
	if t.isShunned(id) {
		return errShunned
	}
	stops := []peer.AddrInfo{{ID: id, Addrs: addrs}}
	onlyRelayed := !slices.ContainsFunc(addrs, func(addr ma.Multiaddr) bool { return !relayed(addr) })
	for _, addr := range addrs {
		if relay, ok := relayIn(addr); ok {
			stops = append(stops, relay)
			// libp2p gives the dial of a relay five seconds. Ours goes on, and serves the next attempt.
			if onlyRelayed && !t.connected(relay.ID) {
				t.spawn(func() { _ = t.dial(ctx, relay.ID, relay.Addrs) })
			}
		}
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
	_, err := t.host.Network().DialPeer(network.WithAllowLimitedConn(ctx, "a relayed neighbour"), id)
	return explainDial(err)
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
	if strings.Contains(text, "failed to negotiate security protocol") { // libp2p has no type for it
		text += "; check that a node listens there, and that both have the same network secret or none"
	}
	// Part of a cause can be the peer's own words.
	return errors.New(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text[:min(len(text), 1000)]))
}

// checkDialable says why this node cannot dial addr. A user's host may have any transport.
func (t *Transport) checkDialable(text string, addr ma.Multiaddr) error {
	if t.cfg.Host != nil {
		return nil
	}
	if err := checkDialable(text, addr); err != nil {
		return err
	}
	return t.checkSecret(text, addr)
}
