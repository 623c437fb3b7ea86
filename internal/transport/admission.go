package transport

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

const (
	maxNeighbours = 256
	shunTime      = 10 * time.Second
	maxShunned    = 1024
)

var (
	errShunned = errors.New("the peer broke the protocol and is shunned for a few seconds")
	errFull    = fmt.Errorf("this node has its limit of %d neighbours; remove a peer, or join through another node", maxNeighbours)
)

// shunList holds when each shunned peer may return.
type shunList map[peer.ID]time.Time

// add shuns id. When the list is full it forgives the peer that has waited longest.
func (s shunList) add(id peer.ID, now time.Time) {
	maps.DeleteFunc(s, func(_ peer.ID, until time.Time) bool { return !until.After(now) })
	s[id] = now.Add(shunTime)
	if len(s) > maxShunned {
		oldest := id
		for other, until := range s {
			if other != id && (oldest == id || until.Before(s[oldest])) {
				oldest = other
			}
		}
		delete(s, oldest)
	}
}

func (s shunList) holds(id peer.ID, now time.Time) bool { return s[id].After(now) }

func (t *Transport) shun(id peer.ID, cause error) {
	t.log.Warn("shunning a peer", "peer", id, "for", shunTime, "err", cause)
	t.mu.Lock()
	t.shunned.add(id, time.Now())
	t.mu.Unlock()
	t.spawn(func() { _ = t.host.Network().ClosePeer(id) })
}

func (t *Transport) isShunned(id peer.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.shunned.holds(id, time.Now())
}

func (t *Transport) allowed(id peer.ID) bool { return len(t.allow) == 0 || t.allow[id] }

// welcome reports whether id may speak any of our protocols.
func (t *Transport) welcome(id peer.ID) bool { return t.allowed(id) && !t.isShunned(id) }

// mayConnect is welcome, and also true for a relay that the user named.
func (t *Transport) mayConnect(id peer.ID) bool {
	if t.ctx.Err() != nil || !t.started.Load() || t.isShunned(id) {
		return false
	}
	return t.allowed(id) || t.named(id)
}

// named reports whether the user gave an address of id, as a peer or as a relay.
func (t *Transport) named(id peer.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept[id] != nil {
		return true
	}
	for _, k := range t.kept {
		for _, addr := range k.addrs {
			if relay, ok := relayIn(addr); ok && relay.ID == id {
				return true
			}
		}
	}
	return false
}

// mayLearn reports whether libp2p may dial an address that it came by itself.
func (t *Transport) mayLearn(id peer.ID, addr ma.Multiaddr) bool {
	if id == t.self || t.cfg.DHT {
		return true
	}
	// Hole punching replaces a relayed connection by one to a public address.
	if !t.started.Load() || relayed(addr) || !manet.IsPublicAddr(addr) {
		return false
	}
	conn := t.bestConn(id)
	return conn != nil && relayed(conn.RemoteMultiaddr())
}

// hasRoomFor reports whether id can become a neighbour. Places are held for
// configured peers, so that others cannot crowd them out. The caller holds t.mu.
func (t *Transport) hasRoomFor(id peer.ID) bool {
	taken := 0
	for other, l := range t.links {
		if other != id && l.session != nil && t.kept[other] == nil {
			taken++
		}
	}
	for other := range t.kept {
		if l := t.links[other]; other != id && (t.kept[id] == nil || l != nil && l.session != nil) {
			taken++
		}
	}
	return taken < t.room
}

// gater refuses a connection as soon as the handshake shows who it is, before
// the peer can open a stream or learn our addresses and protocols.
type gater struct{ t *Transport }

func (g gater) InterceptPeerDial(id peer.ID) bool                             { return g.t.mayConnect(id) }
func (gater) InterceptAccept(network.ConnMultiaddrs) bool                     { return true }
func (gater) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }

func (g gater) InterceptSecured(_ network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	return g.t.mayConnect(id)
}

// InterceptAddrDial sees names once resolved, and so catches a learnt one that leads to loopback.
func (g gater) InterceptAddrDial(id peer.ID, addr ma.Multiaddr) bool {
	return !loopback(addr) || !g.t.afar.Load() || g.t.named(id)
}
