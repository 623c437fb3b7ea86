package transport

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// answerTimeout is the least time that a doubted connection has to answer.
const answerTimeout = time.Second

// watchConnections gives every connected peer a link, now and from now on.
func (t *Transport) watchConnections() error {
	// A peer on a host of its own may begin to speak our protocol at any time.
	identified, err := t.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return fmt.Errorf("watch libp2p's events: %w", err)
	}
	t.release.add(identified.Close)
	t.spawn(func() {
		for e := range identified.Out() {
			done := e.(event.EvtPeerIdentificationCompleted)
			t.identified(done.Conn, done.AgentVersion)
			t.changed(done.Peer)
		}
	})

	t.guarded.SetStreamHandler(t.protocol, t.accept)
	notifee := &network.NotifyBundle{
		ConnectedF: func(_ network.Network, conn network.Conn) {
			t.doubtOlder(conn)
			t.changed(conn.RemotePeer())
		},
		DisconnectedF: func(_ network.Network, conn network.Conn) {
			t.twins.forget(conn)
			t.changed(conn.RemotePeer())
		},
	}
	t.host.Network().Notify(notifee)
	t.release.add(func() error {
		t.host.Network().StopNotify(notifee)
		return nil
	})
	for _, id := range t.host.Network().Peers() {
		t.changed(id)
	}
	return nil
}

// changed wakes whatever cares about the connections to id, and returns its link, if it has one.
func (t *Transport) changed(id peer.ID) *link {
	if h := t.plain.host.Load(); h != nil {
		h.introduce(id)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if k := t.kept[id]; k != nil {
		k.wake.raise()
	}
	if r := t.relays[id]; r != nil {
		r.wake.raise()
	}
	t.discovery.wake.raise()
	l := t.links[id]
	if l != nil {
		l.wake.raise()
	} else if node, ok := nodeOf(id); ok && t.allowed(id) && t.ctx.Err() == nil && t.connected(id) {
		l = newLink(t, id, node)
		t.links[id] = l
		t.tasks.Go(l.run)
	}
	return l
}

// doubtOlder tests the connections that came before conn. A second connection
// means that both sides dialled, or that the peer restarted and the first is dead.
func (t *Transport) doubtOlder(conn network.Conn) {
	if t.cfg.Host != nil && t.sessionWith(conn.RemotePeer()) == nil {
		return // not ours to judge
	}
	conns := t.host.Network().ConnsToPeer(conn.RemotePeer())
	older := conns[:max(slices.Index(conns, conn), 0)]
	if len(older) == 0 {
		return
	}
	t.spawn(func() {
		// The new connection shows how slow the way to the peer is, so that a slow one is not taken for dead.
		rtt, err := ping(t.ctx, conn)
		if err != nil {
			return
		}
		for _, old := range older {
			slowest := rtt
			if session := yamuxOf(old); session != nil {
				slowest = max(rtt, session.RTT()) // it may take another way
			}
			t.spawn(func() { t.doubt(old, max(answerTimeout, 10*slowest)) })
		}
	})
}

// doubt closes conn unless something arrives on it in time.
func (t *Transport) doubt(conn network.Conn, within time.Duration) {
	ctx, cancel := context.WithTimeout(t.ctx, within)
	defer cancel()
	before := arrivals(conn)
	if _, err := ping(ctx, conn); err != nil && t.ctx.Err() == nil && arrivals(conn) == before {
		t.log.Debug("closing a connection that does not answer", "peer", conn.RemotePeer(), "addr", conn.RemoteMultiaddr())
		_ = conn.Close()
	}
}

// bestConn returns the newest direct connection to id, else the newest relayed one, else nil.
func (t *Transport) bestConn(id peer.ID) (best network.Conn) {
	for _, conn := range t.host.Network().ConnsToPeer(id) { // oldest first
		if !conn.IsClosed() && !t.twins.mayBeTwin(conn) && (best == nil || relayed(best.RemoteMultiaddr()) || !relayed(conn.RemoteMultiaddr())) {
			best = conn
		}
	}
	return best
}

func (t *Transport) connected(id peer.ID) bool { return t.bestConn(id) != nil }
