package transport

import (
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/metrics"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
)

// Traffic returns the bytes read from and written to libp2p streams since New:
// those of every protocol (ours, GossipSub, identify, ping, DHT, relay), with
// their negotiation. It leaves out what lies beneath streams: handshakes,
// encryption, and the headers of yamux, QUIC, TCP and IP. Relayed bytes count
// twice, once more as the circuit's. On a user's host it counts only the streams
// that were handed to Serve.
func (t *Transport) Traffic() (in, out uint64) {
	return t.traffic.in.Load(), t.traffic.out.Load()
}

// meter keeps two exact totals. libp2p's own counter lags by a second and has a
// process-wide goroutine.
type meter struct {
	metrics.Reporter // nil: a host only logs, and never asks
	in, out          atomic.Uint64
}

func (m *meter) LogRecvMessage(n int64)                         { m.in.Add(uint64(max(n, 0))) }
func (m *meter) LogSentMessage(n int64)                         { m.out.Add(uint64(max(n, 0))) }
func (*meter) LogRecvMessageStream(int64, protocol.ID, peer.ID) {}
func (*meter) LogSentMessageStream(int64, protocol.ID, peer.ID) {}
