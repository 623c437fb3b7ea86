package mux

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// assembler puts bundles together from their slices.
type assembler struct {
	open map[uint64]*arrival
	// promised is the size of their bodies.
	promised int
	// kept are the parts that this stream's Hello named, until they are resumed.
	kept     []*part
	inflated uint64
}

// arrival is a bundle that has begun to arrive.
type arrival struct {
	key  wire.PartKey
	size int
	// buffer holds the head, and from bodyAt what has come of the body.
	buffer   []byte
	bodyAt   int
	deflated bool
	topic    identity.Topic
}

func (b *arrival) body() []byte { return b.buffer[b.bodyAt:] }

func (b *arrival) part() *part { return &part{key: b.key, data: b.body()} }

func breach(format string, args ...any) error {
	return wire.Misbehaved(fmt.Errorf("%w: %s", messages.ErrMalformed, fmt.Sprintf(format, args...)))
}

// add returns the bundle that s completes. If it completes none, it returns what has come so far.
func (a *assembler) add(s *wire.Slice) (bundle []byte, sofar *wire.Arriving, err error) {
	if s.Size > 0 {
		if err := a.begin(s); err != nil {
			return nil, nil, err
		}
	}
	b := a.open[s.Bundle]
	if b == nil {
		return nil, nil, breach("a slice of a bundle that is not open")
	}
	if len(b.body())+len(s.Data) > b.size {
		return nil, nil, breach("a slice goes past the end of its bundle")
	}
	if b.buffer = append(b.buffer, s.Data...); len(b.body()) < b.size {
		return nil, &wire.Arriving{Topic: b.topic, Key: b.key, Size: b.size, Deflated: b.deflated, Start: slices.Clip(b.body())}, nil
	}
	delete(a.open, s.Bundle)
	a.promised -= b.size
	if !b.deflated {
		return b.buffer, nil, nil
	}
	if bundle, err = inflate(b.buffer[:b.bodyAt], b.body()); err != nil {
		return nil, nil, breach("a bundle does not inflate: %v", err)
	}
	if a.inflated += uint64(len(bundle)); len(bundle) == 0 {
		return nil, nil, breach("a bundle holds no frame")
	}
	return bundle, nil, nil
}

func (a *assembler) begin(s *wire.Slice) error {
	var held []*part
	if old := a.open[s.Bundle]; old != nil {
		delete(a.open, s.Bundle)
		held, a.promised = append(held, old.part()), a.promised-old.size
	}
	if len(a.open) == MaxBundles || a.promised+s.Size > MaxBundleBytes {
		return breach("more than %d bundles, or %d bytes of them, are open", MaxBundles, MaxBundleBytes)
	}
	if i := slices.IndexFunc(a.kept, func(p *part) bool { return p.key == s.Key }); i >= 0 {
		held = append(held, a.kept[i])
		a.kept = slices.Delete(a.kept, i, i+1)
	}
	var start []byte
	if s.Offset > 0 {
		i := slices.IndexFunc(held, func(p *part) bool { return p.key == s.Key && len(p.data) == s.Offset })
		if i < 0 {
			return breach("a slice resumes a part that was not kept")
		}
		start = held[i].data
	}
	b := &arrival{key: s.Key, size: s.Size, bodyAt: len(s.Head), deflated: s.Deflated, topic: s.Topic}
	room := max(min(s.Size, maxCommitted-a.promised), len(start))
	b.buffer = append(append(make([]byte, 0, len(s.Head)+room), s.Head...), start...)
	a.open[s.Bundle], a.promised = b, a.promised+s.Size
	return nil
}

// leftovers returns the parts that are worth keeping: this stream's, longest first, and then older ones.
func (a *assembler) leftovers() (parts []*part) {
	for _, id := range slices.Sorted(maps.Keys(a.open)) {
		b := a.open[id]
		if b.key != (wire.PartKey{}) && len(b.body()) > 0 {
			parts = append(parts, b.part())
		}
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(len(b.data), len(a.data)) })
	seen := map[wire.PartKey]bool{}
	return slices.DeleteFunc(append(parts, a.kept...), func(p *part) bool {
		twin := seen[p.key]
		seen[p.key] = true
		return twin
	})
}
