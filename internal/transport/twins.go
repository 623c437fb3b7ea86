package transport

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/network"
)

// twinCode closes the connection of a twin: a second running node with a neighbour's key.
const twinCode network.ConnErrorCode = 0x4801

const twinRemedy = "stop the one that runs on a copied data directory, and start it on an empty one"

var errTwin = errors.New("the peer is connected to another running node with this node's ID; " + twinRemedy)

// newAgent returns what a node calls itself in libp2p's identify. It differs at each
// start, so that peers can tell two connections of one node from those of twins.
func newAgent() string { return "hearsay (" + rand.Text()[:13] + ")" }

// twins keeps the first of two nodes with one key, and sends the second away. Left
// alone they would take the one stream from each other for ever.
type twins struct {
	mu     sync.Mutex // taken after the Transport's
	agents map[network.Conn]string
	// hasTwin holds the connections that have had a twin.
	hasTwin map[network.Conn]bool
}

// identified notes who is on conn, and looks into any other connection that has its key and another agent.
func (c *connections) identified(conn network.Conn, agent string) {
	w := &c.twins
	conns := c.network.ConnsToPeer(conn.RemotePeer()) // oldest first
	w.mu.Lock()
	defer w.mu.Unlock()
	_, known := w.agents[conn]
	at := slices.Index(conns, conn)
	if known || at < 0 || conn.IsClosed() {
		return
	}
	w.agents[conn] = agent
	for i, other := range conns {
		if theirs, ok := w.agents[other]; ok && theirs != agent {
			c.tasks.Go(func() { c.refuseIfTwin(conns[min(i, at)], conns[max(i, at)]) })
		}
	}
}

// refuseIfTwin closes second if first still answers. If it does not, the node has only restarted.
func (c *connections) refuseIfTwin(first, second network.Conn) {
	ctx, cancel := context.WithTimeout(c.tasks.Context(), openTimeout)
	defer cancel()
	if _, err := ping(ctx, first); err != nil || first.IsClosed() {
		return
	}
	w := &c.twins
	w.mu.Lock()
	_, open := w.agents[first]
	firstTime := open && !w.hasTwin[first]
	if firstTime {
		w.hasTwin[first] = true
	}
	w.mu.Unlock()
	if firstTime {
		c.log.Error("refusing the second of two running nodes with one ID; "+twinRemedy,
			"peer", first.RemotePeer(), "first", first.RemoteMultiaddr(), "second", second.RemoteMultiaddr())
	}
	_ = second.CloseWithError(twinCode)
}

// mayBeTwin reports whether conn must not carry the stream: its key is contested, and
// it is not known to be the first node's. A twin that redials thus disturbs nobody.
func (w *twins) mayBeTwin(conn network.Conn) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for first := range w.hasTwin {
		if agent, known := w.agents[conn]; first.RemotePeer() == conn.RemotePeer() && (!known || agent != w.agents[first]) {
			return true
		}
	}
	return false
}

func (w *twins) forget(conn network.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.agents, conn)
	delete(w.hasTwin, conn)
}

// refusedAsTwin reports whether the peer closed conn, which may be nil, with twinCode.
func refusedAsTwin(ctx context.Context, conn network.Conn) bool {
	if conn == nil || !conn.IsClosed() {
		return false
	}
	s, err := conn.NewStream(ctx) // a closed connection gives its reason no other way
	if err == nil {
		reset(s)
	}
	return errors.Is(err, &network.ConnError{Remote: true, ErrorCode: twinCode})
}
