package transport

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	libp2pping "github.com/libp2p/go-libp2p/p2p/protocol/ping"
	"github.com/libp2p/go-yamux/v5"
	"github.com/quic-go/quic-go"
)

// ping times one round trip on conn, in the cheapest way that conn has.
func ping(ctx context.Context, conn network.Conn) (time.Duration, error) {
	if session := yamuxOf(conn); session != nil {
		return pingYamux(ctx, session)
	}
	began := time.Now()
	s, err := open(ctx, conn, libp2pping.ID)
	rtt := time.Since(began)
	if err == nil {
		reset(s)
	} else if !unsupported(err) && (!errors.Is(err, network.ErrReset) || conn.IsClosed()) { // a refusal is an answer too
		return 0, err
	}
	return rtt, nil
}

// pingYamux costs 12 bytes each way, where a ping on a stream of its own costs hundreds.
func pingYamux(ctx context.Context, session *yamux.Session) (time.Duration, error) {
	var rtt time.Duration
	answered := make(chan error, 1)
	go func() { // it cannot be interrupted, and ends with the connection at the latest
		var err error
		rtt, err = session.Ping()
		answered <- err
	}()
	select {
	case err := <-answered:
		return rtt, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// yamuxOf returns nil if conn has another multiplexer.
func yamuxOf(conn interface{ As(target any) bool }) (session *yamux.Session) {
	conn.As(&session)
	return session
}

// arrivals returns a number that grows whenever anything arrives on conn. On a
// user's host it may be unable to tell, and then stays zero.
func arrivals(conn network.Conn) int64 {
	if socket := (*timedSocket)(nil); conn.As(&socket) {
		return socket.heard.Load()
	}
	if packets := (*quic.Conn)(nil); conn.As(&packets) {
		return int64(packets.ConnectionStats().PacketsReceived)
	}
	return 0
}
