package transport

import (
	"bytes"
	"context"
	"io"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/hearsay/hearsay/internal/process/task"
)

// A throttled stream sends throttleBytes, waits until they have crossed, and then
// rests throttleFactor times as long. So it takes a tenth of a link at most.
const (
	throttleBytes  = 4 << 10
	throttleFactor = 9
)

// gossipStream is GossipSub's stream to a peer. It outlives the real streams
// that carry it, and ends when the peer has no connection or refuses the protocol.
type gossipStream struct {
	network.Stream // the first real one, which names the peer and the protocol
	host           *gossipHost
	id             peer.ID
	ctx            context.Context
	cancel         context.CancelFunc
	frames         chan []byte
	resendTopics   task.Signal // the peer may have forgotten our topics

	// Only run uses these, once it has begun.
	backoff       backoff
	sentSinceRest int // bytes
}

func newGossipStream(ctx context.Context, h *gossipHost, id peer.ID) *gossipStream {
	s := &gossipStream{host: h, id: id, frames: make(chan []byte), resendTopics: task.NewSignal()}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// Write takes one whole frame, as GossipSub gives it. While it waits, GossipSub's queue fills and counts its drops.
func (s *gossipStream) Write(frame []byte) (int, error) {
	select {
	case s.frames <- bytes.Clone(frame):
		return len(frame), nil
	case <-s.ctx.Done():
		return 0, network.ErrReset
	}
}

// Read is how GossipSub waits for the end.
func (s *gossipStream) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, io.EOF
}

func (s *gossipStream) Close() error { s.cancel(); return nil }
func (s *gossipStream) Reset() error { return s.Close() }

// SetWriteDeadline ignores GossipSub's 30 seconds, which a slow link can miss.
func (*gossipStream) SetWriteDeadline(time.Time) error { return nil }

// open tries for a real stream for as long as the peer is connected.
func (s *gossipStream) open() (network.Stream, error) {
	h := s.host
	for h.conns.connected(s.id) {
		if conn := h.connTo(s.id); conn != nil {
			if raw, err := h.open(s.ctx, conn, h.speaks...); err == nil || unsupported(err) {
				return raw, err
			}
		}
		if !task.Sleep(s.ctx, s.backoff.next()) {
			break
		}
	}
	return nil, network.ErrNoConn
}

func (s *gossipStream) run() {
	for raw := s.Stream; ; {
		began := time.Now()
		s.carry(raw)
		if time.Since(began) > maxBackoff {
			s.backoff.reset()
		}
		if !task.Sleep(s.ctx, s.backoff.next()) {
			return
		}
		var err error
		raw, err = s.open()
		if err != nil {
			return
		}
		s.resendTopics.Raise()
	}
}

// carry writes frames to raw until it fails, or the peer turns up on a better connection.
func (s *gossipStream) carry(raw network.Stream) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = raw.Read(make([]byte, 1)) // a peer writes nothing here
	}()
	stop := context.AfterFunc(s.ctx, func() { interrupt(raw) })
	defer func() {
		stop()
		interrupt(raw)
		reset(raw)
		<-ended
	}()
	for {
		var frame []byte
		var err error
		select {
		case <-ended:
			return
		case frame = <-s.frames:
		case <-s.resendTopics:
			if conn := s.host.connTo(s.id); conn != nil && conn != raw.Conn() {
				return
			}
			frame, err = s.host.subscriptions()
		}
		if err != nil || s.send(raw, frame) != nil {
			return
		}
	}
}

func (s *gossipStream) send(raw network.Stream, frame []byte) error {
	if !s.host.throttled {
		_, err := raw.Write(frame)
		return err
	}
	for piece := range slices.Chunk(frame, throttleBytes) {
		if _, err := raw.Write(piece); err != nil {
			return err
		}
		s.sentSinceRest += len(piece)
		if s.sentSinceRest >= throttleBytes {
			s.sentSinceRest = 0
			// The ping queues behind what we wrote. If it fails, so does the next write.
			crossing, _ := ping(s.ctx, raw.Conn())
			task.Sleep(s.ctx, throttleFactor*crossing)
		}
	}
	return nil
}
