package transport

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/hearsay/hearsay/engine"
)

// longSilence is the silence after which a handler that closes its stream is
// taken to have given up on the connection.
const longSilence = 2 * time.Second

// session is one call of the handler's Serve, and the stream that it is given.
type session struct {
	link   *link
	raw    network.Stream
	conn   network.Conn
	began  time.Time
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}

	closing sync.Once
	closed  chan struct{}

	lastRead   atomic.Int64 // time since began, or 0 before the first byte
	failed     atomic.Bool  // the peer or the connection ended the stream
	rtt        atomic.Int64
	unanswered atomic.Int32 // pings in a row
}

func newSession(l *link, raw network.Stream) *session {
	s := &session{link: l, raw: raw, conn: raw.Conn(), began: time.Now(), done: make(chan struct{}), closed: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(l.t.ctx)
	return s
}

func (s *session) run() {
	defer close(s.done)
	defer s.cancel()
	t, id := s.link.t, s.link.id
	t.host.ConnManager().Protect(id, string(t.protocol))
	defer t.host.ConnManager().Unprotect(id, string(t.protocol))
	t.noteAfar(s.conn.RemoteMultiaddr())
	t.log.Debug("neighbour up", "peer", id, "addr", s.conn.RemoteMultiaddr())

	served := make(chan error, 1)
	go func() {
		served <- t.handler.Serve(s.ctx, s.link.node, s)
		_ = s.Close()
	}()
	t.spawn(s.pulse)

	select {
	case <-s.ctx.Done():
		_ = s.Close()
	case <-s.closed:
	}
	if s.ctx.Err() == nil && !s.failed.Load() { // the handler gave up
		if time.Since(s.began)-time.Duration(s.lastRead.Load()) >= longSilence {
			_ = s.conn.Close()
		} else {
			t.doubt(s.conn, answerTimeout)
		}
	}
	reset(s.raw)

	err := <-served
	t.log.Debug("neighbour down", "peer", id, "err", err)
	if errors.Is(err, engine.ErrMisbehaved) {
		t.shun(id, err)
	}
}

func (s *session) Read(p []byte) (int, error) {
	if s.isClosed() {
		return 0, net.ErrClosed
	}
	n, err := s.raw.Read(p)
	if n > 0 && s.lastRead.Swap(int64(max(time.Since(s.began), 1))) == 0 {
		s.link.t.heardFrom(s.link.id)
	}
	if s.link.t.cfg.Host != nil {
		s.link.t.traffic.LogRecvMessage(int64(n))
	}
	return n, s.explain(err)
}

func (s *session) Write(p []byte) (int, error) {
	if s.isClosed() {
		return 0, net.ErrClosed
	}
	n, err := s.raw.Write(p)
	if s.link.t.cfg.Host != nil {
		s.link.t.traffic.LogSentMessage(int64(n))
	}
	return n, s.explain(err)
}

// Close interrupts reads and writes and never blocks. What the peer has not yet read may be lost.
func (s *session) Close() error {
	s.closing.Do(func() {
		close(s.closed)
		interrupt(s.raw)
	})
	return nil
}

func (s *session) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	if s.isClosed() {
		return net.ErrClosed
	}
	s.failed.Store(true)
	return err
}
