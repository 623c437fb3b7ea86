package mux

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/wire"
	"github.com/hearsay/hearsay/messages"
)

// assembler puts bundles together from their slices.
type assembler struct {
	open map[uint64]*arrival
	// promised is the size of their bodies.
	promised int
	// kept are the parts that this stream's Hello named, until they are resumed.
	kept []*part
}

type arrival struct {
	part
	head     []byte
	deflated bool
	topic    identity.Topic
}

func breach(format string, args ...any) error {
	return wire.Misbehaved(fmt.Errorf("%w: %s", messages.ErrMalformed, fmt.Sprintf(format, args...)))
}

// add returns the bundle that s completes. If it completes none, it returns the topic that is arriving.
func (a *assembler) add(s *wire.Slice) (bundle []byte, topic identity.Topic, err error) {
	if s.Size > 0 {
		if err := a.begin(s); err != nil {
			return nil, topic, err
		}
	}
	b := a.open[s.Bundle]
	if b == nil {
		return nil, topic, breach("a slice of a bundle that is not open")
	}
	if len(b.data)+len(s.Data) > b.size {
		b.key = wire.PartKey{}
		return nil, topic, breach("a slice goes past the end of its bundle")
	}
	if b.data = append(b.data, s.Data...); len(b.data) < b.size {
		return nil, b.topic, nil
	}
	delete(a.open, s.Bundle)
	a.promised -= b.size
	if !b.deflated {
		return slices.Concat(b.head, b.data), topic, nil
	}
	if bundle, err = inflate(b.head, b.data); err != nil {
		return nil, topic, breach("a bundle does not inflate: %v", err)
	}
	if len(bundle) == 0 {
		return nil, topic, breach("a bundle holds no frame")
	}
	return bundle, topic, nil
}

func (a *assembler) begin(s *wire.Slice) error {
	if a.open[s.Bundle] != nil {
		return breach("a slice opens a bundle that is open")
	}
	if len(a.open) == MaxBundles || a.promised+s.Size > MaxBundleBytes {
		return breach("more than %d bundles, or %d bytes of them, are open", MaxBundles, MaxBundleBytes)
	}
	b := &arrival{part: part{key: s.Key, size: s.Size}, head: s.Head, deflated: s.Deflated, topic: s.Topic}
	if i := slices.IndexFunc(a.kept, func(p *part) bool { return p.key == s.Key }); i >= 0 {
		if p := a.kept[i]; p.size == s.Size && len(p.data) == s.Offset {
			b.data = p.data
		}
		a.kept = slices.Delete(a.kept, i, i+1)
	}
	if len(b.data) != s.Offset {
		return breach("a slice resumes a part that was not kept")
	}
	a.open[s.Bundle], a.promised = b, a.promised+s.Size
	return nil
}

// leftovers returns the parts that are worth keeping: this stream's, longest first, and then older ones.
func (a *assembler) leftovers() (parts []*part) {
	for _, id := range slices.Sorted(maps.Keys(a.open)) {
		b := a.open[id]
		twin := slices.ContainsFunc(parts, func(p *part) bool { return p.key == b.key })
		if b.key != (wire.PartKey{}) && len(b.data) > 0 && !twin {
			parts = append(parts, &b.part)
		}
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(len(b.data), len(a.data)) })
	return append(parts, a.kept...)
}
