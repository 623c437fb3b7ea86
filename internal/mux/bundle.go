package mux

import (
	"crypto/sha256"
	"slices"

	"github.com/hearsay/hearsay/internal/wire"
)

// A sender may have MaxBundles open at once, with bodies of MaxBundleBytes in all.
const (
	MaxBundles     = 1024
	MaxBundleBytes = 2 * wire.MaxFrame
)

// bundle is the first frames of a lane, on their way in slices.
type bundle struct {
	// opening is what the first slice says, until it has been sent.
	opening *wire.Slice
	id      uint64
	body    []byte
	sent    int
	frames  int
}

// join returns frames as one head and one body. A lone frame keeps its own, which for a run can be resumed.
func join(frames []*waiting) wire.Encoded {
	if len(frames) == 1 {
		return frames[0].encoded
	}
	var pieces [][]byte
	for _, w := range frames {
		pieces = append(pieces, w.encoded.Head, w.encoded.Body)
	}
	return wire.Encoded{Body: slices.Concat(pieces...)}
}

func newBundle(id uint64, frames []*waiting, content wire.Encoded, deflated bool) *bundle {
	opening := &wire.Slice{Size: len(content.Body), Head: content.Head, Deflated: deflated}
	return &bundle{opening: opening, id: id, body: content.Body, frames: len(frames)}
}

// name lets the receiver keep part of the body, and goes on after the part that it has kept.
func (b *bundle) name(kept map[wire.PartKey]int) {
	sum := sha256.Sum256(b.body)
	b.opening.Key = wire.PartKey(sum[:])
	if length := kept[b.opening.Key]; length < len(b.body) {
		b.opening.Offset, b.sent = length, length
	}
	delete(kept, b.opening.Key)
}

// slice returns the next slice, of at most size bytes.
func (b *bundle) slice(size int) *wire.Slice {
	s := b.opening
	if s == nil {
		s = &wire.Slice{}
	}
	s.Bundle, s.Data = b.id, b.body[b.sent:min(b.sent+size, len(b.body))]
	b.opening, b.sent = nil, b.sent+len(s.Data)
	return s
}
