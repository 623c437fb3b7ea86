package work

import (
	"bytes"
	"maps"
	"math"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
)

// Set is some events of one topic. It has no entry that is empty. Use maps.Clone to copy one.
type Set map[identity.Engine]seqs.Set

func (s Set) put(publisher identity.Engine, events seqs.Set) {
	if len(events) == 0 {
		delete(s, publisher)
	} else {
		s[publisher] = events
	}
}

// Add adds events.
func (s Set) Add(publisher identity.Engine, ranges ...seqs.Range) {
	s.put(publisher, s[publisher].With(ranges...))
}

// AddAll adds all of another set.
func (s Set) AddAll(other Set) {
	for publisher, events := range other {
		s.Add(publisher, events...)
	}
}

// Remove takes out events.
func (s Set) Remove(publisher identity.Engine, events seqs.Set) {
	if had := s[publisher]; had != nil {
		s.put(publisher, had.Without(events))
	}
}

// Has reports whether a job is in the set.
func (s Set) Has(r Ref) bool { return s[r.Publisher].Has(r.Seq) }

// Missing returns those of some events that are not in the set.
func (s Set) Missing(publisher identity.Engine, events ...seqs.Range) seqs.Set {
	return seqs.Set(events).Without(s[publisher])
}

// Len counts the events. It stops at the highest uint64, which another member's word can pass.
func (s Set) Len() (count uint64) {
	for _, events := range s {
		count += min(events.Len(), math.MaxUint64-count)
	}
	return count
}

// Ranges counts the ranges, which is what the set costs.
func (s Set) Ranges() (count int) {
	for _, events := range s {
		count += len(events)
	}
	return count
}

// Publishers returns them in order.
func (s Set) Publishers() []identity.Engine {
	return slices.SortedFunc(maps.Keys(s), func(a, b identity.Engine) int { return bytes.Compare(a[:], b[:]) })
}

// Cut takes out the first ranges, up to so many, and returns them.
func (s Set) Cut(ranges int) Set {
	first := Set{}
	for _, publisher := range s.Publishers() {
		events := s[publisher]
		n := min(ranges, len(events))
		first.put(publisher, events[:n])
		s.put(publisher, events[n:])
		ranges -= n
	}
	return first
}

// First returns the first ranges, up to so many. That may be the set itself.
func (s Set) First(ranges int) Set {
	if s.Ranges() <= ranges {
		return s
	}
	return maps.Clone(s).Cut(ranges)
}

// Equal reports whether two sets have the same events.
func (s Set) Equal(other Set) bool { return maps.EqualFunc(s, other, slices.Equal) }

// Union changes neither set, and may return one of them.
func (s Set) Union(other Set) Set {
	if len(other) == 0 {
		return s
	}
	both := maps.Clone(other)
	both.AddAll(s)
	return both
}

// Intersection changes neither set. It returns nil for none.
func (s Set) Intersection(other Set) Set {
	if len(s) == 0 || len(other) == 0 {
		return nil
	}
	common := Set{}
	for publisher, events := range s {
		common.put(publisher, events.Without(events.Without(other[publisher])))
	}
	return common
}

// Proto encodes the set.
func (s Set) Proto() (list []*pb.Covered) {
	for _, publisher := range s.Publishers() {
		list = append(list, &pb.Covered{Publisher: publisher[:], Seqs: wire.SeqsProto(s[publisher])})
	}
	return list
}

// DecodeSet undoes Proto.
func DecodeSet(d *wire.Decoder, list []*pb.Covered) Set {
	s := Set{}
	for _, p := range list {
		s.put(d.Key(p.Publisher), d.Seqs(p.Seqs))
	}
	return s
}
