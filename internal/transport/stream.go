package transport

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
)

// open returns a stream on conn, with the first of protocols that the peer
// agrees to. Host.NewStream would wait for identify, might dial, and prefers the
// connection with most streams, which after a peer's restart is the dead one.
func open(ctx context.Context, conn network.Conn, protocols ...protocol.ID) (network.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	s, err := conn.NewStream(network.WithAllowLimitedConn(ctx, "a relayed neighbour"))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { interrupt(s) })
	agreed, err := multistream.SelectOneOf(protocols, s)
	if !stop() {
		err = ctx.Err()
	}
	if err == nil {
		err = s.SetProtocol(agreed)
	}
	if err != nil {
		reset(s)
		return nil, err
	}
	return s, nil
}

// unsupported reports whether open failed because the peer speaks none of the protocols.
func unsupported(err error) bool { return errors.Is(err, multistream.ErrNotSupported[protocol.ID]{}) }

// interrupt fails the reads and writes on s, present and future. Unlike a reset, it never blocks.
func interrupt(s network.Stream) { _ = s.SetDeadline(time.Unix(1, 0)) }

// reset ends s. The notice to the peer queues behind the connection's other
// writes, so on a slow link it is left to go when it can, or to end with the connection.
func reset(s network.Stream) { resetWith(s, network.StreamNoError) }

func resetWith(s network.Stream, code network.StreamErrorCode) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_ = s.ResetWithError(code)
	}()
	select {
	case <-sent:
	case <-time.After(100 * time.Millisecond):
	}
}
