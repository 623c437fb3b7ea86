package transport

import (
	"context"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"
)

const (
	beat = time.Second
	// Other than by the dialler of a QUIC connection, pings only show a round-trip time, so they come less often.
	slowPingBeats = 10
)

// pulse does a session's periodic work. Its pings find a peer that restarted:
// the new process answers with a TCP reset or a QUIC stateless reset, but only
// when sent something, and for QUIC more than the handler's own pings may hold.
func (s *session) pulse() {
	pinger := pinger{conn: s.conn}
	defer pinger.close()
	eager := s.conn.Stat().Direction == network.DirOutbound && !isTCP(s.conn.RemoteMultiaddr())
	for n := 0; ; n++ {
		s.link.t.gossip.tend(s.link.id, n)
		if eager || n%slowPingBeats == 0 || s.unanswered.Load() > 0 {
			if rtt, err := pinger.ping(s.ctx); err == nil {
				s.rtt.Store(int64(max(rtt, 1)))
				s.unanswered.Store(0)
			} else {
				s.unanswered.Add(1)
			}
		}
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(beat - time.Duration(time.Now().UnixNano())%beat): // all sessions beat together, for one wake-up
		}
	}
}

// pinger speaks libp2p's ping on one connection, and keeps its stream while that works.
type pinger struct {
	conn   network.Conn
	stream network.Stream
}

func (p *pinger) ping(ctx context.Context) (rtt time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	// A peer ends a ping stream after half a minute, which is no failure.
	if p.stream != nil {
		if rtt, err = p.echo(ctx); err == nil || ctx.Err() != nil {
			return rtt, err
		}
	}
	// A late ping says only that the connection is busy, so it must not be what closes it.
	if p.stream, err = negotiate(ctx, p.conn, ping.ID); err != nil {
		p.close()
		return 0, err
	}
	return p.echo(ctx)
}

func (p *pinger) echo(ctx context.Context) (time.Duration, error) {
	var payload [ping.PingSize]byte
	began := time.Now()
	err := during(ctx, p.stream, func() error {
		if _, err := p.stream.Write(payload[:]); err != nil {
			return err
		}
		_, err := io.ReadFull(p.stream, payload[:])
		return err
	})
	if err != nil {
		p.close()
	}
	return time.Since(began), err
}

func (p *pinger) close() {
	if p.stream != nil {
		_ = p.stream.Reset()
		p.stream = nil
	}
}
