package check

import (
	"slices"
	"sort"
)

// span is the seqs from first to last, both included.
type span struct{ first, last uint64 }

func (s span) len() uint64 { return s.last - s.first + 1 }

// spans is a set of seqs: sorted, with no two spans touching.
type spans []span

// from returns the index of the first span that reaches seq.
func (s spans) from(seq uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].last >= seq })
}

func (s spans) overlaps(x span) bool {
	i := s.from(x.first)
	return i < len(s) && s[i].first <= x.last
}

func (s *spans) add(x span) {
	i := s.from(x.first - 1)
	j := i
	for ; j < len(*s) && (*s)[j].first-1 <= x.last; j++ {
		x = span{min(x.first, (*s)[j].first), max(x.last, (*s)[j].last)}
	}
	*s = slices.Replace(*s, i, j, x)
}

// lacks returns the parts of x that are not in s.
func (s spans) lacks(x span) (lacking spans) {
	for _, have := range s[s.from(x.first):] {
		if have.first > x.last {
			break
		}
		if have.first > x.first {
			lacking = append(lacking, span{x.first, have.first - 1})
		}
		if have.last >= x.last {
			return lacking
		}
		x.first = have.last + 1
	}
	if x.first <= x.last {
		lacking = append(lacking, x)
	}
	return lacking
}
