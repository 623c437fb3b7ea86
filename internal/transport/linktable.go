package transport

import (
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

// linkTable holds a link for each connected peer that is allowed. It is under the Transport's mu.
type linkTable map[peer.ID]*link

// connectionsChanged wakes whatever cares about the connections to id, and returns its link, if it has one.
func (t *Transport) connectionsChanged(id peer.ID) *link {
	if h := t.plain.host.Load(); h != nil {
		h.introduce(id)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if k := t.kept[id]; k != nil {
		k.wake.Raise()
	}
	if r := t.relays[id]; r != nil {
		r.wake.Raise()
	}
	t.discovery.wake.Raise()
	l := t.links[id]
	if l != nil {
		l.wake.Raise()
	} else if node, ok := nodeOf(id); ok && t.admission.allowed(id) && t.ctx.Err() == nil && t.conns.connected(id) {
		l = newLink(t, id, node)
		t.links[id] = l
		t.tasks.Go(l.run)
	}
	return l
}

// accept takes a stream that a peer opened. The peer opens one only when it has
// none, so it replaces whatever we have.
func (t *Transport) accept(s network.Stream) {
	l := t.connectionsChanged(s.Conn().RemotePeer())
	if l != nil && !l.opens && !t.conns.twins.mayBeTwin(s.Conn()) {
		select {
		case l.offers <- s:
			return
		case <-l.gone:
		}
	}
	_ = s.Reset()
}

func (t *Transport) sessionWith(id peer.ID) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.links[id]; l != nil {
		return l.session
	}
	return nil
}
