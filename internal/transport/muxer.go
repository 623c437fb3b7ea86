package transport

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
)

// wideYamux is yamux between two nodes that both let a write take long, and so
// can be given large windows. libp2p's stock settings close a connection whose
// write blocks for ten seconds, and only a small window keeps them from that.
const wideYamux = "/hearsay/yamux/1.0.0"

// A window is memory only while its stream is not read. The resource manager counts its
// growth but not its first size, so maxWideStreams bounds that. A neighbour opens fewer than ten.
const maxWideStreams = 16

// muxer is yamux with no deadline that a slow link can miss. Only silence closes a connection.
type muxer struct {
	t    *Transport
	wide bool
}

func (m muxer) NewConn(secured net.Conn, isServer bool, scope network.PeerScope) (network.MuxedConn, error) {
	config := *yamux.DefaultTransport
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = time.Hour
	config.MeasureRTTInterval = 10 * time.Minute
	// Credit returns half a window at a time, so the default budget's window holds twice the 7.5 MB that are in flight at
	// 100 Mbit/s and 600 ms. One that limits the pace doubles, but to grow from 4 MiB on that link already costs two seconds.
	window := uint32(m.t.cfg.Memory.Window())
	config.MaxStreamWindowSize = 2 * window
	// Each circuit is a stream, and there may be hundreds.
	if carriesCircuits := m.t.cfg.RelayService || m.t.relays[scope.Peer()] != nil; m.wide && !carriesCircuits {
		config.InitialStreamWindowSize, config.MaxIncomingStreams = window, maxWideStreams
	}
	socket := &timedSocket{Conn: secured, began: time.Now()}
	muxed, err := config.NewConn(socket, isServer, scope)
	if err != nil {
		return nil, err
	}
	conn := &watchedConn{MuxedConn: muxed, socket: socket}
	m.t.tasks.Go(func() { conn.watch(m.t.ctx, m.t.cfg.timing.silence) })
	return conn, nil
}

// timedSocket notes when a byte last arrived.
type timedSocket struct {
	net.Conn
	began time.Time
	heard atomic.Int64 // time since began
}

func (s *timedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.heard.Store(int64(time.Since(s.began)))
	}
	return n, err
}

func (s *timedSocket) silence() time.Duration {
	return time.Since(s.began) - time.Duration(s.heard.Load())
}

// watchedConn is a yamux connection that closes itself after a silence. yamux's
// own keep-alive wants its ping answered in time, however much else arrives.
type watchedConn struct {
	network.MuxedConn
	socket *timedSocket
}

func (c *watchedConn) watch(ctx context.Context, limit time.Duration) {
	session := yamuxOf(c)
	for {
		select {
		case <-ctx.Done():
			return
		case <-session.CloseChan():
			return
		case <-time.After(limit/2 - c.socket.silence()):
		}
		if c.socket.silence() < limit/2 {
			continue
		}
		// The second half counts from the ping, so that a process that was suspended pings before it closes anything.
		heard := c.socket.heard.Load()
		asking, cancel := context.WithTimeout(ctx, limit/2)
		_, err := pingYamux(asking, session)
		cancel()
		if err != nil && ctx.Err() == nil && c.socket.heard.Load() == heard {
			_ = c.Close()
			return
		}
	}
}

// CloseWithError tells the peer why only if that is quick. yamux would wait for the write in progress.
func (c *watchedConn) CloseWithError(code network.ConnErrorCode) error {
	stuck := time.AfterFunc(time.Second, func() { _ = c.socket.Close() })
	defer stuck.Stop()
	return c.MuxedConn.CloseWithError(code)
}

func (c *watchedConn) As(target any) bool {
	if socket, ok := target.(**timedSocket); ok {
		*socket = c.socket
		return true
	}
	return c.MuxedConn.As(target)
}
