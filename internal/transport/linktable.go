package transport

import (
	"fmt"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// linkTable turns libp2p's news of connections and streams into a link for each peer.
type linkTable struct {
	t    *Transport
	byID map[peer.ID]*link // under t.mu
}

// watch gives every connected peer a link, now and from now on.
func (lt *linkTable) watch() error {
	t := lt.t
	// A peer on a host of its own may begin to speak our protocol at any time.
	identified, err := t.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return fmt.Errorf("watch libp2p's events: %w", err)
	}
	t.release.add(identified.Close)
	t.tasks.spawn(func() {
		for e := range identified.Out() {
			done := e.(event.EvtPeerIdentificationCompleted)
			if t.cfg.Host == nil { // a user's connections are not ours to close
				t.conns.identified(done.Conn, done.AgentVersion)
			}
			lt.changed(done.Peer)
		}
	})

	t.guarded.SetStreamHandler(t.protocol, lt.accept)
	notifee := &network.NotifyBundle{
		ConnectedF: func(_ network.Network, conn network.Conn) {
			if t.cfg.Host == nil || lt.sessionWith(conn.RemotePeer()) != nil { // any other is not ours to judge
				t.conns.doubtOlder(conn)
			}
			lt.changed(conn.RemotePeer())
		},
		DisconnectedF: func(_ network.Network, conn network.Conn) {
			t.conns.twins.forget(conn)
			lt.changed(conn.RemotePeer())
		},
	}
	t.host.Network().Notify(notifee)
	t.release.add(func() error {
		t.host.Network().StopNotify(notifee)
		return nil
	})
	for _, id := range t.host.Network().Peers() {
		lt.changed(id)
	}
	return nil
}

// changed wakes whatever cares about the connections to id, and returns its link, if it has one.
func (lt *linkTable) changed(id peer.ID) *link {
	t := lt.t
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
	l := lt.byID[id]
	if l != nil {
		l.wake.raise()
	} else if node, ok := nodeOf(id); ok && t.admission.allowed(id) && t.ctx.Err() == nil && t.conns.connected(id) {
		l = newLink(t, id, node)
		lt.byID[id] = l
		t.tasks.spawn(l.run)
	}
	return l
}

// accept takes a stream that a peer opened. The peer opens one only when it has
// none, so it replaces whatever we have.
func (lt *linkTable) accept(s network.Stream) {
	t := lt.t
	if l := lt.changed(s.Conn().RemotePeer()); l != nil && !l.opens && !t.conns.twins.mayBeTwin(s.Conn()) {
		select {
		case l.offers <- s:
			return
		case <-l.gone:
		}
	}
	_ = s.Reset()
}

func (lt *linkTable) sessionWith(id peer.ID) *session {
	t := lt.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := lt.byID[id]; l != nil {
		return l.session
	}
	return nil
}
