package transport

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// answerTimeout is the least time that a doubted connection has to answer.
const answerTimeout = time.Second

// connections picks the connection to use to each peer, and closes those that are dead or a twin's.
type connections struct {
	network network.Network
	tasks   *tasks
	log     *slog.Logger
	twins   twins
}

// doubtOlder tests the connections that came before conn. A second connection
// means that both sides dialled, or that the peer restarted and the first is dead.
func (c *connections) doubtOlder(conn network.Conn) {
	conns := c.network.ConnsToPeer(conn.RemotePeer())
	older := conns[:max(slices.Index(conns, conn), 0)]
	if len(older) == 0 {
		return
	}
	c.tasks.spawn(func() {
		// The new connection shows how slow the way to the peer is, so that a slow one is not taken for dead.
		rtt, err := ping(c.tasks.ctx, conn)
		if err != nil {
			return
		}
		for _, old := range older {
			slowest := rtt
			if session := yamuxOf(old); session != nil {
				slowest = max(rtt, session.RTT()) // it may take another way
			}
			c.tasks.spawn(func() { c.doubt(old, max(answerTimeout, 10*slowest)) })
		}
	})
}

// doubt closes conn unless something arrives on it in time.
func (c *connections) doubt(conn network.Conn, within time.Duration) {
	ctx, cancel := context.WithTimeout(c.tasks.ctx, within)
	defer cancel()
	before := arrivals(conn)
	if _, err := ping(ctx, conn); err != nil && c.tasks.ctx.Err() == nil && arrivals(conn) == before {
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
