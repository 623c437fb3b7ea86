package transport

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"
	"github.com/multiformats/go-multistream"
)

const (
	openTimeout = 10 * time.Second
	// answerTimeout is how long a connection that we have reason to doubt may take to answer.
	answerTimeout = time.Second
)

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
			t.changed(e.(event.EvtPeerIdentificationCompleted).Peer)
		}
	})

	t.guarded.SetStreamHandler(t.protocol, t.accept)
	notifee := &network.NotifyBundle{
		ConnectedF: func(_ network.Network, conn network.Conn) {
			t.doubtOlder(conn)
			t.changed(conn.RemotePeer())
		},
		DisconnectedF: func(_ network.Network, conn network.Conn) { t.changed(conn.RemotePeer()) },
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
		// The new connection shows how slow the peer is, so that a busy one is not taken for dead.
		began := time.Now()
		if answers(t.ctx, conn, openTimeout) {
			for _, old := range older {
				t.doubt(old, max(answerTimeout, 10*time.Since(began)))
			}
		}
	})
}

// doubt closes conn unless it answers in time.
func (t *Transport) doubt(conn network.Conn, within time.Duration) {
	t.spawn(func() {
		if !answers(t.ctx, conn, within) && t.ctx.Err() == nil {
			t.log.Debug("closing a connection that does not answer", "peer", conn.RemotePeer(), "addr", conn.RemoteMultiaddr())
			_ = conn.Close()
		}
	})
}

// answers reports whether the peer reacts on conn. A refusal will do.
func answers(ctx context.Context, conn network.Conn, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, min(within, openTimeout))
	defer cancel()
	s, err := open(ctx, conn, ping.ID)
	if err == nil {
		reset(s)
	}
	return err == nil || ctx.Err() == nil && !conn.IsClosed()
}

// bestConn returns the newest direct connection to id, else the newest relayed one, else nil.
func (t *Transport) bestConn(id peer.ID) (best network.Conn) {
	for _, conn := range t.host.Network().ConnsToPeer(id) { // oldest first
		if !conn.IsClosed() && (best == nil || relayed(best.RemoteMultiaddr()) || !relayed(conn.RemoteMultiaddr())) {
			best = conn
		}
	}
	return best
}

func (t *Transport) connected(id peer.ID) bool { return t.bestConn(id) != nil }

// open returns a stream on conn that the peer has agreed to, after one round
// trip. Host.NewStream would wait for identify, might dial, and prefers the
// connection with most streams, which after a peer's restart is the dead one.
func open(ctx context.Context, conn network.Conn, id protocol.ID) (network.Stream, error) {
	s, err := negotiate(ctx, conn, id)
	if err != nil && s != nil {
		reset(s)
		return nil, err
	}
	return s, err
}

// negotiate is open, but leaves a stream that failed for its caller to end.
func negotiate(ctx context.Context, conn network.Conn, id protocol.ID) (network.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	s, err := conn.NewStream(network.WithAllowLimitedConn(ctx, "a relayed neighbour"))
	if err != nil {
		return nil, err
	}
	if err = s.SetProtocol(id); err == nil {
		err = during(ctx, s, func() error { return multistream.SelectProtoOrFail(id, s) })
	}
	return s, err
}

// during runs use, whose reads and writes on s fail once ctx ends.
func during(ctx context.Context, s network.Stream, use func() error) error {
	stop := context.AfterFunc(ctx, func() { interrupt(s) })
	err := use()
	if !stop() {
		return ctx.Err()
	}
	return err
}

// interrupt fails the reads and writes on s, present and future. Unlike a reset, it never blocks.
func interrupt(s network.Stream) { _ = s.SetDeadline(time.Unix(1, 0)) }

// reset ends s. The reset queues behind the connection's other writes, so a
// connection that cannot even take that is closed.
func reset(s network.Stream) {
	stuck := time.AfterFunc(answerTimeout, func() { _ = s.Conn().Close() })
	defer stuck.Stop()
	_ = s.Reset()
}
