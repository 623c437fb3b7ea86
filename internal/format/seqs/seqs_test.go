package seqs

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

func bitsOf(t *testing.T, s Set) (mask uint64) {
	t.Helper()
	for i, r := range s {
		if r.Len() == 0 || i > 0 && r.First <= s[i-1].Last+1 {
			t.Fatalf("%v is no set", s)
		}
		mask |= (1<<r.Len() - 1) << r.First
	}
	return mask
}

func TestSetsAgreeWithBitmaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	anyRange := func() (Range, uint64) {
		r := Range{First: 1 + random.Uint64N(48)}
		r.Last = r.First - 1 + random.Uint64N(12) - random.Uint64N(min(r.First, 2))
		return r, (1<<r.Len() - 1) << r.First
	}
	anySet := func() (s Set, mask uint64) {
		for range random.IntN(6) {
			r, more := anyRange()
			s, mask = s.With(r), mask|more
		}
		return s, mask
	}
	for range 5000 {
		a, inA := anySet()
		b, inB := anySet()
		r, inR := anyRange()
		if bitsOf(t, a.With(b...)) != inA|inB || bitsOf(t, a.Without(b)) != inA&^inB || bitsOf(t, a.Within(r)) != inA&inR ||
			bitsOf(t, a) != inA || a.Len() != uint64(bits.OnesCount64(inA)) {
			t.Fatalf("with %v, %v and %v: union %v, difference %v, part %v", a, b, r, a.With(b...), a.Without(b), a.Within(r))
		}
	}
}
