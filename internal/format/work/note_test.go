package work_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/messages"
)

const now = 1e18

var job = work.Ref{Publisher: ann, Seq: 4}

// fullNote has every field.
func fullNote() *work.Note {
	return &work.Note{
		Session: 1, Number: 2, YourSession: 3, YourNumber: 4, WantsAnswer: true, More: true,
		Done:  work.Set{ann: {{First: 1, Last: 3}, {First: 6, Last: 9}}, ben: {{First: 2, Last: 2}}},
		Tries: map[work.Ref]work.Tries{job: {Version: 5, Failed: 6, Proven: true, Reason: "no such account", Alone: work.OnNode, NotBefore: now + 7}},
		Report: &work.Report{
			Held:  []work.Lock{{Ref: work.Ref{Publisher: ben, Seq: 1}}},
			Offer: []work.Lock{{Ref: work.Ref{Publisher: cat, Seq: 8}}, {Ref: job, Key: 9}, {Ref: work.Ref{Publisher: cat, Seq: 2}}},
			Want:  2, Working: true, Idle: true,
			Seeks: work.Set{ann: {{First: 4, Last: 5}}}, Lacks: work.Set{ben: {{First: 3, Last: 3}}},
		},
		Ruling: &work.Ruling{Examined: 3, Granted: []uint32{0, 2}, Share: 1, Shares: 4, OthersWork: true, Sought: work.Set{cat: {{First: 1, Last: 1}}}, Lost: work.Set{ann: {{First: 4, Last: 4}}}},
	}
}

// encoded returns a note that has a session, a number, and what p has.
func encoded(p *pb.QueueNote) []byte {
	return slices.Concat(pb.Marshal(&pb.QueueNote{Session: 1, Number: 1}), pb.Marshal(p))
}

func TestEveryFieldOfANoteSurvives(t *testing.T) {
	if got, err := work.ParseNote(fullNote().Marshal(now), now); err != nil || !reflect.DeepEqual(got, fullNote()) {
		t.Errorf("it came back as %+v, %v", got, err)
	}
}

func TestAWaitNeedsNoClocksThatAgree(t *testing.T) {
	for sentAt, want := range map[int64]int64{now + 2: 105, now + 7: 0, now + 8: 0} {
		got, err := work.ParseNote(fullNote().Marshal(sentAt), 100)
		if err != nil || got.Tries[job].NotBefore != want {
			t.Errorf("sent at %d: %+v, %v; want it due at %d", sentAt, got, err, want)
		}
	}
}

func TestANoteMayReachEachLimitAndNotPassIt(t *testing.T) {
	locks := func(count int) []work.Lock { return slices.Repeat([]work.Lock{{Ref: job}}, count) }
	for name, c := range map[string]struct {
		most int
		fill func(n *work.Note, count int)
	}{
		"held":  {work.MaxHeld, func(n *work.Note, count int) { n.Report.Held = locks(count) }},
		"offer": {work.MaxOffer, func(n *work.Note, count int) { n.Report.Offer = locks(count) }},
		"done, over two publishers": {work.MaxNews, func(n *work.Note, count int) {
			n.Done = work.Set{ben: {job.Range()}}
			for i := range uint64(count - 1) {
				n.Done.Add(ann, seqs.Range{First: 2*i + 1, Last: 2*i + 1})
			}
		}},
		"tries": {work.MaxNews, func(n *work.Note, count int) {
			for _, ref := range refsOf(ann, seqs.Range{First: 1, Last: uint64(count)}) {
				n.Tries[ref] = work.Tries{Version: 1}
			}
		}},
		"an index": {work.MaxOffer, func(n *work.Note, count int) {
			n.Ruling.Examined, n.Ruling.Granted = count, []uint32{uint32(count - 1)}
		}},
	} {
		n := fullNote()
		c.fill(n, c.most)
		if got, err := work.ParseNote(n.Marshal(now), now); err != nil || !reflect.DeepEqual(got, n) {
			t.Errorf("%s: at the limit it changed, or was refused: %v", name, err)
		}
		c.fill(n, c.most+1)
		if _, err := work.ParseNote(n.Marshal(now), now); !errors.Is(err, messages.ErrMalformed) {
			t.Errorf("%s: past the limit: %v", name, err)
		}
	}
}

func TestAMalformedNoteIsRefused(t *testing.T) {
	offer := func(jobs *pb.Jobs) []byte { return encoded(&pb.QueueNote{Report: &pb.QueueReport{Offer: jobs}}) }
	granted := func(indexes ...uint32) []byte {
		return encoded(&pb.QueueNote{Ruling: &pb.QueueRuling{Examined: 3, Granted: indexes}})
	}
	tries := func(publisher []byte, seq uint64) []byte {
		return encoded(&pb.QueueNote{Tries: []*pb.Tries{{Publisher: publisher, Seq: seq}}})
	}
	one := [][]byte{ann[:]}
	for name, raw := range map[string][]byte{
		"nothing":                     nil,
		"not protobuf":                {0xff},
		"no session":                  pb.Marshal(&pb.QueueNote{Number: 1}),
		"no number":                   pb.Marshal(&pb.QueueNote{Session: 1}),
		"done from seq 0":             encoded(&pb.QueueNote{Done: []*pb.Covered{{Publisher: ann[:], Seqs: []*pb.Seqs{{Last: 1}}}}}),
		"tries of no publisher":       tries(nil, 1),
		"tries of seq 0":              tries(ann[:], 0),
		"tries of seq 2^63":           tries(ann[:], 1<<63),
		"a short publisher":           offer(&pb.Jobs{Publishers: [][]byte{ann[:31]}, Publisher: []uint32{0}, Seq: []uint64{1}}),
		"a publisher that is not one": offer(&pb.Jobs{Publishers: one, Publisher: []uint32{1}, Seq: []uint64{1}}),
		"too few publishers":          offer(&pb.Jobs{Publishers: one, Publisher: []uint32{0}, Seq: []uint64{1, 2}}),
		"too few keys":                offer(&pb.Jobs{Publishers: one, Publisher: []uint32{0, 0}, Seq: []uint64{1, 2}, Key: []uint64{1}}),
		"granted twice":               granted(1, 1),
		"granted out of order":        granted(2, 1),
		"granted and not examined":    granted(3),
	} {
		if _, err := work.ParseNote(raw, now); !errors.Is(err, messages.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhatIsTooLargeInANoteIsCutDown(t *testing.T) {
	reason := strings.Repeat("x", work.MaxReasonBytes-1)
	got, err := work.ParseNote(encoded(&pb.QueueNote{
		Tries:  []*pb.Tries{{Publisher: ann[:], Seq: job.Seq, Version: math.MaxUint64, Failed: math.MaxUint32, Alone: 256, Reason: []byte(reason + "é"), Wait: math.MaxInt64}},
		Report: &pb.QueueReport{Want: math.MaxUint32}, Ruling: &pb.QueueRuling{Examined: math.MaxUint32},
	}), now)
	if err != nil {
		t.Fatal(err)
	}
	want := work.Tries{Version: math.MaxInt64, Failed: math.MaxInt32 - 1, Alone: work.OnNode, Reason: reason, NotBefore: now + int64(work.MaxDelay)}
	if got.Tries[job] != want || got.Report.Want != work.MaxOffer || got.Ruling.Examined != work.MaxOffer {
		t.Errorf("got %+v, %+v and %+v", got.Tries[job], got.Report, got.Ruling)
	}
}

// FuzzParseNote holds that a member can pass on whatever it takes.
func FuzzParseNote(f *testing.F) {
	f.Add(fullNote().Marshal(now))
	f.Add(encoded(&pb.QueueNote{}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		got, err := work.ParseNote(raw, now)
		if err != nil {
			if !errors.Is(err, messages.ErrMalformed) {
				t.Fatalf("the error is of another kind: %v", err)
			}
			return
		}
		for ref := range got.Tries {
			if tried := (seqs.Set{{First: 1, Last: 1}}).With(ref.Range()); !tried.Has(ref.Seq) || !tried.Has(1) {
				t.Fatalf("no set can hold seq %d", ref.Seq)
			}
		}
		if again, err := work.ParseNote(got.Marshal(now), now); err != nil || !reflect.DeepEqual(again, got) {
			t.Fatalf("%+v came back as %+v, %v", got, again, err)
		}
	})
}
