package check_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/testnet/check"
)

func key(name string) identity.Engine { return sha256.Sum256([]byte(name)) }

func idOf(node string, seq uint64) [32]byte { return sha256.Sum256(fmt.Append(nil, node, seq)) }

// play records a script of steps, separated by semicolons. Each node has one reader at a time.
//
//	a pub 1 x        a publishes x, acknowledged as seq 1
//	a begin x, a ack 1 x, a refuse x
//	b start, b now, b close, b resume, b vanish
//	b get a 1 x      b is delivered a's seq 1, with payload x; "fake" gives it another ID
//	b gap a 1 2 2    first, last and count; "b lost 2" has no names
func play(h *check.History, script string) {
	nodes, readers, open := map[string]*check.Node{}, map[string]*check.Reader{}, map[string][]*check.Publish{}
	for step := range strings.SplitSeq(script, ";") {
		w := strings.Fields(step)
		name := w[0]
		number := func(i int) uint64 { n, _ := strconv.ParseUint(w[i], 10, 64); return n }
		latest := func(payload string) *check.Publish {
			list := open[name+payload]
			open[name+payload] = list[:len(list)-1]
			return list[len(list)-1]
		}
		if nodes[name] == nil {
			nodes[name] = h.Node(name, key(name))
		}
		switch node := nodes[name]; w[1] {
		case "pub":
			node.Begin("t", []byte(w[3])).Acknowledge(number(2), idOf(name, number(2)))
		case "begin":
			open[name+w[2]] = append(open[name+w[2]], node.Begin("t", []byte(w[2])))
		case "ack":
			latest(w[3]).Acknowledge(number(2), idOf(name, number(2)))
		case "refuse":
			latest(w[2]).Refuse()
		case "start":
			readers[name] = node.Reader("t", check.FromStart)
		case "now":
			readers[name] = node.Reader("t", check.FromNow)
		case "close":
			readers[name].Close()
		case "resume":
			readers[name] = readers[name].Resume()
		case "vanish":
			node.Vanish()
		case "unrecorded":
			h.AllowUnrecorded()
		case "get":
			readers[name].Deliver(key(w[2]), number(3), idOf(w[2], number(3)), []byte(w[4]))
		case "fake":
			readers[name].Deliver(key(w[2]), number(3), [32]byte{1}, []byte(w[4]))
		case "gap":
			readers[name].Gap(key(w[2]), number(3), number(4), number(5))
		case "lost":
			readers[name].Gap(identity.Engine{}, 0, 0, number(2))
		default:
			panic(step)
		}
	}
}

func kinds(err error) (list []check.Kind) {
	var violations check.Violations
	errors.As(err, &violations)
	for _, v := range violations {
		list = append(list, v.Kind)
	}
	return list
}

const (
	three = "a pub 1 x; a pub 2 y; a pub 3 z; r start; "
	// a asks, b answers, and c, which joins later, hears only the answer and comments.
	talk = "b start; a pub 1 q; b get a 1 q; c now; b pub 1 ans; c get b 1 ans; b close; c close; c pub 1 ok; r start; "
)

func TestSoundHistoriesPass(t *testing.T) {
	for name, script := range map[string]string{
		"in order":                    talk + "r get a 1 q; r get b 1 ans; r get c 1 ok",
		"a gap in the middle":         talk + "r get a 1 q; r gap b 1 1 1; r get c 1 ok",
		"a gap without names":         talk + "r lost 2; r get c 1 ok",
		"the same at the end":         three + "r get a 1 x; r lost 2",
		"concurrent events":           "a pub 1 x; b pub 1 y; r start; r get b 1 y; r get a 1 x",
		"received after it began":     "b start; a pub 1 x; b begin y; b get a 1 x; b ack 1 y; b close; r start; r get b 1 y; r get a 1 x",
		"delivered before it returns": "r start; a begin x; r get a 1 x; a ack 1 x",
		"unknown and delivered":       "r start; a begin x; r get a 1 x; a pub 2 y; r get a 2 y",
		"unknown and lost":            "r start; a begin x; a pub 1 y; r get a 1 y",
		"unknown and in a gap":        "r start; a begin x; a pub 2 y; r gap a 1 1 1; r get a 2 y",
		"equal payloads":              "r start; a begin x; a begin x; r get a 1 x; r get a 2 x; a ack 1 x; a ack 2 x",
		"a retry after a crash":       "r start; a begin x; a begin x; r get a 1 x; a ack 1 x",
		"a refused twin":              "r start; a begin x; a begin x; r get a 1 x; a refuse x; a ack 1 x",
		"now skips the past":          "a pub 1 x; a begin y; r now; a ack 2 y; a pub 3 z; r get a 3 z",
		"now gets more":               "a pub 1 x; a pub 2 y; r now; r get a 2 y",
		"a resumed reader":            three + "r get a 1 x; r close; r resume; r get a 2 y; r get a 3 z",
		"a closed reader":             three + "r close",
		"a vanished publisher":        three + "a vanish",
		"unrecorded events":           "r unrecorded; r start; r get a 1 x; a pub 2 y; r get a 2 y; r gap b 1 5 5",
	} {
		t.Run(name, func(t *testing.T) {
			var h check.History
			play(&h, script)
			if h.Safe() != nil || h.Complete() != nil {
				t.Fatal(h.Safe(), h.Complete())
			}
		})
	}
}

func TestEachViolationIsCaught(t *testing.T) {
	for _, test := range []struct {
		name   string
		want   check.Kind
		script string
	}{
		{"never published", check.Forged, three + "r get e 1 x"},
		{"another payload", check.Forged, three + "r get a 1 w"},
		{"another ID", check.Forged, three + "r fake a 1 x"},
		{"another seq", check.Forged, three + "r get a 1 y"},
		{"refused, then delivered", check.Forged, "r start; a begin x; a refuse x; a begin y; r get a 1 x"},
		{"delivered, then refused", check.Forged, "r start; a begin x; r get a 1 x; a refuse x"},
		{"a seq skipped", check.Forged, "a pub 2 x"},
		{"unrecorded and unequal", check.Forged, "r unrecorded; r start; s start; r get a 1 x; s get a 1 y"},
		{"acknowledged twice", check.SeqReused, "a pub 1 x; a pub 1 y"},
		{"acknowledged twice, alike", check.SeqReused, "a pub 1 x; a pub 1 x"},
		{"sent, then lost in a crash", check.SeqReused, "r start; a begin x; r get a 1 x; a pub 1 y"},
		{"the same, seen later", check.SeqReused, "r start; a begin x; a pub 1 y; r get a 1 x"},
		{"twice", check.Duplicate, three + "r get a 1 x; r get a 1 x"},
		{"again after resuming", check.Duplicate, three + "r get a 1 x; r close; r resume; r get a 1 x"},
		{"a publisher's own order", check.OutOfOrder, three + "r get a 2 y; r get a 1 x"},
		{"an answer first", check.OutOfOrder, talk + "r get b 1 ans; r get a 1 q"},
		{"across a gap", check.OutOfOrder, talk + "r gap b 1 1 1; r get c 1 ok; r get a 1 q"},
		{"a late gap", check.OutOfOrder, three + "r get a 2 y; r gap a 1 1 1"},
		{"now goes back", check.OutOfOrder, talk + "s now; s get c 1 ok; s get a 1 q"},
		{"in a publisher's events", check.Hole, three + "r get a 1 x; r get a 3 z"},
		{"in another's", check.Hole, talk + "r get b 1 ans"},
		{"since now", check.Hole, "r now; a pub 1 x; a pub 2 y; r get a 2 y"},
		{"a count too small", check.Hole, three + "r lost 1; r get a 3 z"},
		{"delivered after its gap", check.FalseGap, three + "r gap a 1 2 2; r get a 2 y"},
		{"a gap over a delivery", check.FalseGap, three + "r get a 1 x; r gap a 1 2 2"},
		{"a gap over a gap", check.FalseGap, three + "r gap a 1 2 2; r gap a 2 3 2"},
		{"a gap of the unpublished", check.FalseGap, three + "r gap a 1 4 4"},
		{"a wrong count", check.FalseGap, three + "r gap a 1 2 3"},
		{"an empty gap", check.FalseGap, three + "r lost 0"},
		{"a count too large", check.FalseGap, three + "r lost 2; r get a 2 y; r get a 3 z"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var h check.History
			play(&h, test.script)
			if err := h.Safe(); !slices.Equal(kinds(err), []check.Kind{test.want}) || !errors.Is(err, test.want) {
				t.Fatalf("want one %q, got: %v", test.want, err)
			}
		})
	}
}

func TestCompleteSaysWhatIsMissing(t *testing.T) {
	for script, want := range map[string]string{
		three + "b pub 1 w; r get a 1 x": `missing: reader 1 of r on "t" lacks 3: a#2-3, b#1`,
		three + "r lost 2":               `missing: reader 1 of r on "t" lacks 3: a#1-3 (gaps without names cover only 2)`,
		"a pub 1 x; r now; a pub 2 y":    `missing: reader 1 of r on "t" lacks 1: a#2`,
	} {
		var h check.History
		play(&h, script)
		if h.Safe() != nil || fmt.Sprint(h.Complete()) != want {
			t.Errorf("%s:\ngot  %v, %v\nwant %s", script, h.Safe(), h.Complete(), want)
		}
	}
}

// converse has random nodes publish, and every node get each event at once.
func converse(h *check.History, size, events int) (readers []*check.Reader) {
	var nodes []*check.Node
	for i := range size {
		nodes = append(nodes, h.Node(strconv.Itoa(i), key(strconv.Itoa(i))))
		readers = append(readers, nodes[i].Reader("t", check.FromStart))
	}
	random, seqs := rand.New(rand.NewPCG(1, 2)), make([]uint64, size)
	for n := range events {
		i := random.IntN(size)
		seqs[i]++
		publisher, payload, id := key(strconv.Itoa(i)), strconv.AppendInt(nil, int64(n), 10), idOf(strconv.Itoa(i), seqs[i])
		nodes[i].Begin("t", payload).Acknowledge(seqs[i], id)
		for _, r := range readers {
			r.Deliver(publisher, seqs[i], id, payload)
		}
	}
	return readers
}

func TestLimitBoundsMemoryAndStillChecks(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	h, before := &check.History{Limit: 100}, heap()
	readers := converse(h, 3, 30_000)
	if grown := heap() - before; grown > 1<<20 {
		t.Errorf("the history holds %d bytes", grown)
	}
	if err := errors.Join(h.Safe(), h.Complete()); err != nil {
		t.Fatal(err)
	}
	if got, want := h.Totals(), (check.Totals{Acknowledged: 30_000, Delivered: 90_000}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	readers[0].Deliver(key("1"), 1, idOf("1", 1), nil)
	if !errors.Is(h.Safe(), check.Duplicate) {
		t.Errorf("a forgotten event came again, and the verdict is %v", h.Safe())
	}
}

func BenchmarkMillionDeliveries(b *testing.B) {
	for _, size := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(size, "-nodes-all-publishing"), func(b *testing.B) {
			for b.Loop() {
				var h check.History
				converse(&h, size, 1_000_000/size)
				if h.Safe() != nil || h.Complete() != nil {
					b.Fatal(h.Safe(), h.Complete())
				}
			}
		})
	}
}
