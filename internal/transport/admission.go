package transport

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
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
	if !s.holds(id, now) && len(s) >= maxShunned {
		byEnd := func(a, b peer.ID) int { return s[a].Compare(s[b]) }
		delete(s, slices.MinFunc(slices.Collect(maps.Keys(s)), byEnd))
	}
	s[id] = now.Add(shunTime)
}

func (s shunList) holds(id peer.ID, now time.Time) bool { return s[id].After(now) }

// admission says which peers we deal with: those that are allowed, and not shunned just now.
type admission struct {
	allow map[peer.ID]bool // empty allows all

	mu      sync.Mutex // taken after the Transport's
	shunned shunList
}

func (a *admission) allowed(id peer.ID) bool { return len(a.allow) == 0 || a.allow[id] }

func (a *admission) isShunned(id peer.ID) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.shunned.holds(id, time.Now())
}

// welcome reports whether id may speak any of our protocols.
func (a *admission) welcome(id peer.ID) bool { return a.allowed(id) && !a.isShunned(id) }

func (a *admission) shun(id peer.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shunned.add(id, time.Now())
}

// shunAndDisconnect shuns a peer that broke the protocol, and disconnects it.
func (t *Transport) shunAndDisconnect(id peer.ID, cause error) {
	t.log.Warn("shunning a peer", "peer", id, "for", shunTime, "err", cause)
	t.admission.shun(id)
	t.tasks.Go(func() { _ = t.host.Network().ClosePeer(id) })
}

// gater refuses a connection as soon as the handshake shows who it is, before
// the peer can open a stream or learn our addresses and protocols.
type gater struct{ t *Transport }

func (g gater) InterceptPeerDial(id peer.ID) bool                             { return g.mayConnect(id) }
func (gater) InterceptAccept(network.ConnMultiaddrs) bool                     { return true }
func (gater) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }

func (g gater) InterceptSecured(_ network.Direction, id peer.ID, _ network.ConnMultiaddrs) bool {
	return g.mayConnect(id)
}

// InterceptAddrDial sees names once resolved, and so catches a learnt one that leads to loopback.
func (g gater) InterceptAddrDial(id peer.ID, addr ma.Multiaddr) bool {
	return !loopback(addr) || !g.t.discovery.offMachine.Load() || g.named(id)
}

// mayDialLearnt reports whether libp2p may dial an address that it came by itself.
func (g gater) mayDialLearnt(id peer.ID, addr ma.Multiaddr) bool {
	t := g.t
	if id == t.self || t.cfg.DHT {
		return true
	}
	// Hole punching replaces a relayed connection by one to a public address.
	if !t.started.Load() || relayed(addr) || !manet.IsPublicAddr(addr) {
		return false
	}
	conn := t.conns.best(id)
	return conn != nil && relayed(conn.RemoteMultiaddr())
}

// mayConnect is true for a welcome peer, and for a relay that the user named.
func (g gater) mayConnect(id peer.ID) bool {
	t := g.t
	if t.ctx.Err() != nil || !t.started.Load() || t.admission.isShunned(id) {
		return false
	}
	return t.admission.allowed(id) || g.named(id)
}

func (g gater) named(id peer.ID) bool {
	g.t.mu.Lock()
	defer g.t.mu.Unlock()
	return g.t.kept.names(id)
}
