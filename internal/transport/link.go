package transport

import (
	"bytes"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
)

// protocolRetry is how long we leave a peer that lacks our protocol, in case it gains
// the protocol and its notice of that is lost.
const protocolRetry = time.Minute

// link keeps one session going with a peer for as long as any connection to it
// lives. Sessions start and end on its goroutine alone, so they cannot overlap.
type link struct {
	t      *Transport
	id     peer.ID
	node   identity.Node
	opens  bool // we open the stream, and the peer accepts it
	wake   task.Signal
	offers chan network.Stream
	gone   chan struct{}

	session *session // written by run, under t.mu

	backoff       backoff
	tried         network.Conn // where we last opened a stream
	due           time.Time    // when we may do so there again
	lacksProtocol bool         // the peer lacked our protocol then
}

func newLink(t *Transport, id peer.ID, node identity.Node) *link {
	self := t.cfg.Key.Node()
	return &link{
		t: t, id: id, node: node,
		opens:  bytes.Compare(self[:], node[:]) < 0,
		wake:   task.NewSignal(),
		offers: make(chan network.Stream),
		gone:   make(chan struct{}),
	}
}

func (l *link) run() {
	defer close(l.gone)
	defer l.end()
	for !l.removeIfIdle() {
		var retry <-chan time.Time
		if conn := l.connToOpenOn(); conn != nil {
			if conn != l.tried {
				l.backoff.reset()
			} else if wait := time.Until(l.due); wait > 0 {
				retry = time.After(wait)
			}
			if retry == nil {
				l.open(conn)
				continue
			}
		}
		var ended <-chan struct{}
		if l.session != nil {
			ended = l.session.done
		}
		select {
		case <-l.t.ctx.Done():
		case <-retry:
		case <-l.wake:
			if l.lacksProtocol && l.peerSpeaksOurProtocol() {
				l.due = time.Time{}
			}
		case s := <-l.offers:
			l.begin(s)
		case <-ended:
			if time.Since(l.session.began) > maxBackoff {
				l.backoff.reset()
			}
			l.due = time.Now().Add(l.backoff.next())
			if l.session.refused {
				l.due = time.Now().Add(maxBackoff)
			}
			l.end()
		}
	}
}

// removeIfIdle removes the link if it has nothing left to do.
func (l *link) removeIfIdle() bool {
	l.t.mu.Lock()
	defer l.t.mu.Unlock()
	if l.t.ctx.Err() == nil && (l.session != nil || l.t.conns.connected(l.id)) {
		return false
	}
	delete(l.t.links, l.id)
	return true
}

// connToOpenOn returns the connection on which we should open a stream, or nil.
func (l *link) connToOpenOn() network.Conn {
	conn := l.t.conns.best(l.id)
	if !l.opens || conn == nil {
		return nil
	}
	if l.session == nil || relayed(l.session.conn.RemoteMultiaddr()) && !relayed(conn.RemoteMultiaddr()) {
		return conn
	}
	return nil
}

func (l *link) open(conn network.Conn) {
	s, err := l.t.guarded.open(l.t.ctx, conn, l.t.protocol)
	l.tried, l.lacksProtocol = conn, unsupported(err)
	switch {
	case l.lacksProtocol:
		l.due = time.Now().Add(protocolRetry)
	case err != nil:
		l.t.log.Debug("cannot open a stream", "peer", l.id, "err", err)
		l.due = time.Now().Add(l.backoff.next())
	default:
		l.due = time.Now().Add(minBackoff)
		l.begin(s)
	}
}

func (l *link) begin(s network.Stream) {
	l.end()
	l.t.mu.Lock()
	l.session = newSession(l, s)
	l.t.mu.Unlock()
	go l.session.run() // end waits for it
}

// end returns once the handler has let go of the peer.
func (l *link) end() {
	if l.session == nil {
		return
	}
	l.session.cancel()
	<-l.session.done
	l.t.mu.Lock()
	l.session.leavePlace()
	l.session = nil
	l.t.mu.Unlock()
}

// peerSpeaksOurProtocol reports what the peer last said of itself.
func (l *link) peerSpeaksOurProtocol() bool {
	found, err := l.t.host.Peerstore().FirstSupportedProtocol(l.id, l.t.protocol)
	return err == nil && found != ""
}
