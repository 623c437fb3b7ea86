// Package seqs represents sets of one publisher's events as ranges of their sequence numbers (seqs).
package seqs

import (
	"slices"
	"sort"
)

// Range is the seqs from First to Last inclusive. First is at least 1. The range is empty if Last < First.
type Range struct{ First, Last uint64 }

// Len returns how many seqs are in the range.
func (r Range) Len() uint64 { return r.Last + 1 - min(r.First, r.Last+1) }

// Set is a list of ranges in ascending order. None is empty, and no two overlap or are adjacent.
// Its methods never modify it.
type Set []Range

// firstReaching returns the index of the first range whose Last is at least seq, or len(s).
func (s Set) firstReaching(seq uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].Last >= seq })
}

// Len returns how many seqs are in the set.
func (s Set) Len() (count uint64) {
	for _, r := range s {
		count += r.Len()
	}
	return count
}

// Has reports whether seq is in the set.
func (s Set) Has(seq uint64) bool {
	i := s.firstReaching(seq)
	return i < len(s) && s[i].First <= seq
}

// With returns the union of the set and ranges.
func (s Set) With(ranges ...Range) Set {
	s = slices.Clone(s)
	for _, r := range ranges {
		if r.Len() == 0 {
			continue
		}
		i := s.firstReaching(r.First - 1)
		j := i
		for ; j < len(s) && s[j].First-1 <= r.Last; j++ {
			r = Range{min(r.First, s[j].First), max(r.Last, s[j].Last)}
		}
		s = slices.Replace(s, i, j, r)
	}
	return s
}

// Within returns the part of the set that lies in bounds.
func (s Set) Within(bounds Range) (part Set) {
	for _, r := range s[s.firstReaching(bounds.First):] {
		r = Range{max(r.First, bounds.First), min(r.Last, bounds.Last)}
		if r.Len() == 0 {
			break
		}
		part = append(part, r)
	}
	return part
}

// Without returns the part of the set that is not in other.
func (s Set) Without(other Set) (rest Set) {
	for _, r := range s {
		for _, cut := range other.Within(r) {
			if cut.First > r.First {
				rest = append(rest, Range{r.First, cut.First - 1})
			}
			r.First = cut.Last + 1
		}
		if r.Len() > 0 {
			rest = append(rest, r)
		}
	}
	return rest
}

// Latest returns the last count ranges.
func (s Set) Latest(count int) Set { return s[max(len(s)-count, 0):] }
