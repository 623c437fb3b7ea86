package work_test

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/format/work"
)

var ann, ben, cat = identity.Engine{1}, identity.Engine{2}, identity.Engine{3}

const lastSeq = 24

// model is a set with an entry for each job.
type model map[work.Ref]bool

func refsOf(publisher identity.Engine, r seqs.Range) (refs []work.Ref) {
	for seq := r.First; seq <= r.Last; seq++ {
		refs = append(refs, work.Ref{Publisher: publisher, Seq: seq})
	}
	return refs
}

func (m model) add(publisher identity.Engine, r seqs.Range) {
	for _, ref := range refsOf(publisher, r) {
		m[ref] = true
	}
}

// cut takes out the first stretches of consecutive jobs, up to so many, and returns them.
func (m model) cut(ranges int) model {
	first := model{}
	for _, ref := range slices.SortedFunc(maps.Keys(m), work.Compare) {
		if !first[work.Ref{Publisher: ref.Publisher, Seq: ref.Seq - 1}] {
			ranges--
		}
		if ranges >= 0 {
			first[ref] = true
			delete(m, ref)
		}
	}
	return first
}

// set returns the one Set that has those jobs.
func (m model) set() (s work.Set, ranges int) {
	s = work.Set{}
	for _, ref := range slices.SortedFunc(maps.Keys(m), work.Compare) {
		if events := s[ref.Publisher]; m[work.Ref{Publisher: ref.Publisher, Seq: ref.Seq - 1}] {
			events[len(events)-1].Last = ref.Seq
		} else {
			s[ref.Publisher], ranges = append(events, ref.Range()), ranges+1
		}
	}
	return s, ranges
}

func (m model) check(t *rapid.T, s work.Set) {
	want, ranges := m.set()
	if !reflect.DeepEqual(s, want) || s.Len() != uint64(len(m)) || s.Ranges() != ranges {
		t.Fatalf("got %v, with %d jobs in %d ranges; want %v", s, s.Len(), s.Ranges(), want)
	}
}

func drawJobs(t *rapid.T) (identity.Engine, seqs.Range) {
	first := rapid.Uint64Range(1, lastSeq).Draw(t, "first")
	return rapid.SampledFrom([]identity.Engine{ann, ben, cat}).Draw(t, "publisher"), seqs.Range{First: first, Last: rapid.Uint64Range(first, lastSeq).Draw(t, "last")}
}

func TestASetAgreesWithAPlainModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, m, clone, cloned := work.Set{}, model{}, work.Set{}, model{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				publisher, r := drawJobs(t)
				s.Add(publisher, r)
				m.add(publisher, r)
			},
			"remove": func(t *rapid.T) {
				publisher, r := drawJobs(t)
				s.Remove(publisher, seqs.Set{r})
				for _, ref := range refsOf(publisher, r) {
					delete(m, ref)
				}
			},
			"cut": func(t *rapid.T) {
				ranges := rapid.IntRange(0, 4).Draw(t, "ranges")
				m.cut(ranges).check(t, s.Cut(ranges))
			},
			"clone": func(*rapid.T) { clone, cloned = maps.Clone(s), maps.Clone(m) },
			"add the clone": func(*rapid.T) {
				s.AddAll(clone)
				maps.Copy(m, cloned)
			},
			"look up": func(t *rapid.T) {
				publisher, r := drawJobs(t)
				missing := s.Missing(publisher, r)
				for _, ref := range refsOf(publisher, seqs.Range{First: 1, Last: lastSeq}) {
					if s.Has(ref) != m[ref] || missing.Has(ref.Seq) != (!m[ref] && r.First <= ref.Seq && ref.Seq <= r.Last) {
						t.Fatalf("at seq %d of %v: Has is %v, and of %v it misses %v", ref.Seq, s[publisher], s.Has(ref), r, missing)
					}
				}
			},
			"": func(t *rapid.T) {
				m.check(t, s)
				cloned.check(t, clone)
				var d wire.Decoder
				m.check(t, work.DecodeSet(&d, s.Proto()))
				if d.Err != nil {
					t.Fatal(d.Err)
				}
			},
		})
	})
}

// A member goes through a set job by job if Len says that it is small.
func TestTheLengthOfAHugeSetDoesNotWrap(t *testing.T) {
	all := seqs.Set{{First: 1, Last: math.MaxInt64}}
	if got := (work.Set{ann: all, ben: all, cat: {{First: 1, Last: 2}}}).Len(); got != math.MaxUint64 {
		t.Errorf("2^64 jobs count as %d", got)
	}
}
