package mux

import (
	"bufio"
	"io"
	"sync/atomic"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/memory"
	"github.com/hearsay/hearsay/internal/protocol/pace"
)

// A link reads through smallBuffer until its peer has said that it is no leaf, since a hub has thousands of those.
const bufferSize, smallBuffer = 32 << 10, 4 << 10

// Config is what a link's Reader and Writer are made from.
type Config struct {
	Peer identity.Node
	In   io.Reader
	Out  io.Writer
	// Parser verifies what comes, and Encode is wire.Encode with the node's key.
	Parser Parser
	Encode func(wire.Frame) wire.Encoded
	// Clock never goes back. Its zero is long ago.
	Clock  func() int64
	Shared *Shared
}

// Shared is what the links of one node share, and outlives each. The zero value is ready, and safe for concurrent use.
type Shared struct {
	Memory memory.Budget

	parts               partStore
	compressed, resumed atomic.Uint64
}

// Saved returns the bytes that the node's links did not have to send: because they compressed them, and because they resumed.
func (s *Shared) Saved() (compressed, resumed uint64) { return s.compressed.Load(), s.resumed.Load() }

// Open returns the two halves of a link, which may run on different goroutines. The Reader must be closed.
func Open(cfg Config) (*Reader, *Writer) {
	flow := &flow{window: pace.NewWindow(linkLimits)}
	reader := &Reader{
		source: cfg.In, in: bufio.NewReaderSize(cfg.In, smallBuffer), parser: cfg.Parser, clock: cfg.Clock, flow: flow,
		assembler: assembler{open: map[uint64]*arrival{}, kept: cfg.Shared.parts.take(cfg.Peer)},
		keep:      func(parts []*part) { cfg.Shared.parts.put(cfg.Peer, parts, int(cfg.Shared.Memory.Stalled())) },
	}
	return reader, &Writer{
		out: cfg.Out, encode: cfg.Encode, clock: cfg.Clock, flow: flow, shared: cfg.Shared,
		queue: queue{lanes: map[wire.Lane]*lane{}},
	}
}
