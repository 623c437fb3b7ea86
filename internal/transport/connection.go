package transport

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/hearsay/hearsay/internal/process/task"
)

// answerTimeout is the least time that a probed connection has to answer.
const answerTimeout = time.Second

// connections picks the connection to use to each peer, and closes those that are dead or a twin's.
type connections struct {
	network network.Network
	tasks   *task.Group
	log     *slog.Logger
	twins   twins

	ownHost     bool // false on a user's host, where only a neighbour's connections are ours to close
	isNeighbour func(peer.ID) bool
	changed     func(peer.ID)
}

// watch calls changed for each connected peer now, and again whenever one connects,
// disconnects or says which protocols it speaks, until release is closed.
func (c *connections) watch(bus event.Bus, release *closers) error {
	// A peer on a host of its own may begin to speak our protocol at any time.
	identified, err := bus.Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return fmt.Errorf("watch libp2p's events: %w", err)
	}
	release.add(identified.Close)
	c.tasks.Go(func() {
		for e := range identified.Out() {
			done := e.(event.EvtPeerIdentificationCompleted)
			if c.ownHost {
				c.identified(done.Conn, done.AgentVersion)
			}
			c.changed(done.Peer)
		}
	})
	notifee := &network.NotifyBundle{
		ConnectedF: func(_ network.Network, conn network.Conn) {
			if c.ownHost || c.isNeighbour(conn.RemotePeer()) {
				c.probeOlder(conn)
			}
			c.changed(conn.RemotePeer())
		},
		DisconnectedF: func(_ network.Network, conn network.Conn) {
			c.twins.forget(conn)
			c.changed(conn.RemotePeer())
		},
	}
	c.network.Notify(notifee)
	release.add(func() error {
		c.network.StopNotify(notifee)
		return nil
	})
	for _, id := range c.network.Peers() {
		c.changed(id)
	}
	return nil
}

// probeOlder tests the connections that came before conn. A second connection
// means that both sides dialled, or that the peer restarted and the first is dead.
func (c *connections) probeOlder(conn network.Conn) {
	conns := c.network.ConnsToPeer(conn.RemotePeer())
	older := conns[:max(slices.Index(conns, conn), 0)]
	if len(older) == 0 {
		return
	}
	c.tasks.Go(func() {
		// The new connection shows how slow the way to the peer is, so that a slow one is not taken for dead.
		rtt, err := ping(c.tasks.Context(), conn)
		if err != nil {
			return
		}
		for _, old := range older {
			slowest := rtt
			if session := yamuxOf(old); session != nil {
				slowest = max(rtt, session.RTT()) // it may take another way
			}
			c.tasks.Go(func() { c.closeIfSilent(old, max(answerTimeout, 10*slowest)) })
		}
	})
}

// closeIfSilent closes conn unless something arrives on it in time.
func (c *connections) closeIfSilent(conn network.Conn, within time.Duration) {
	ctx, cancel := context.WithTimeout(c.tasks.Context(), within)
	defer cancel()
	before := arrivals(conn)
	if _, err := ping(ctx, conn); err != nil && c.tasks.Context().Err() == nil && arrivals(conn) == before {
		c.log.Debug("closing a connection that does not answer", "peer", conn.RemotePeer(), "addr", conn.RemoteMultiaddr())
		_ = conn.Close()
	}
}

// best returns the newest direct connection to id, else the newest relayed one, else nil.
func (c *connections) best(id peer.ID) (best network.Conn) {
	for _, conn := range c.network.ConnsToPeer(id) { // oldest first
		if !conn.IsClosed() && !c.twins.mayBeTwin(conn) && (best == nil || relayed(best.RemoteMultiaddr()) || !relayed(conn.RemoteMultiaddr())) {
			best = conn
		}
	}
	return best
}

func (c *connections) connected(id peer.ID) bool { return c.best(id) != nil }
