package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/hearsay/hearsay/internal/process/task"
)

var errUnwelcome = errors.New("the peer is shunned or not on the allow-list")

// guardedHost is the host as our protocols see it. It keeps their streams from
// unwelcome peers, which a gater cannot do on a user's host or for a relay, and
// remembers their handlers, so that we can leave a user's host as we found it.
type guardedHost struct {
	Host
	tasks     *task.Group
	admission *admission

	mu        sync.Mutex
	protocols []protocol.ID
}

// checkUnserved refuses to take over protocols that something else on the host serves.
func (g *guardedHost) checkUnserved(protocols ...protocol.ID) error {
	for _, id := range g.Mux().Protocols() {
		if slices.Contains(protocols, id) {
			return fmt.Errorf("the libp2p host already serves %s; stop that service first, or use another host", id)
		}
	}
	return nil
}

func (g *guardedHost) SetStreamHandler(id protocol.ID, handler network.StreamHandler) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tasks.Context().Err() != nil {
		return // withdraw may have run already, and would not remove this handler
	}
	if !slices.Contains(g.protocols, id) {
		g.protocols = append(g.protocols, id)
	}
	g.Host.SetStreamHandler(id, func(s network.Stream) {
		if g.tasks.Context().Err() != nil || !g.admission.welcome(s.Conn().RemotePeer()) {
			_ = s.Reset()
			return
		}
		handler(s)
	})
}

func (g *guardedHost) NewStream(ctx context.Context, id peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	if !g.admission.welcome(id) {
		return nil, errUnwelcome
	}
	return g.Host.NewStream(ctx, id, protocols...)
}

// withdraw removes our handlers and ends our streams.
func (g *guardedHost) withdraw() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, id := range g.protocols {
		g.RemoveStreamHandler(id)
	}
	var resets sync.WaitGroup
	for _, conn := range g.Network().Conns() {
		for _, s := range conn.GetStreams() {
			if slices.Contains(g.protocols, s.Protocol()) {
				resets.Go(func() { reset(s) })
			}
		}
	}
	resets.Wait()
	return nil
}

// open is NewStream on a connection of the caller's choice.
func (g *guardedHost) open(ctx context.Context, conn network.Conn, protocols ...protocol.ID) (network.Stream, error) {
	if !g.admission.welcome(conn.RemotePeer()) {
		return nil, errUnwelcome
	}
	return open(ctx, conn, protocols...)
}
