package check_test

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/testnet/check"
)

// judge records a script in which gaps are judged, and a return takes 5 s to notice.
//
//	a keeps 3s, a trims 0, a keeps forever   describe a, with its GapAfter
//	reach a,b c,d                            the groups from now on
//	wait 10s
//	a pub, a vanish, r start, r resume
//	r get a 1                                r is delivered a's seq 1
//	r unavailable a 1 2                      a gap, by its reason
func judge(h *check.History, asked bool, script string) {
	now, nodes, readers, seqs := time.Unix(1e9, 0), map[string]*check.Node{}, map[string]*check.Reader{}, map[string]uint64{}
	if asked {
		h.JudgeGaps(func() time.Time { return now }, 5*time.Second)
	}
	node := func(name string) *check.Node {
		if nodes[name] == nil {
			nodes[name] = h.Node(name, key(name))
		}
		return nodes[name]
	}
	duration := func(word string) time.Duration {
		if word == "forever" {
			return math.MaxInt64
		}
		d, err := time.ParseDuration(word)
		if err != nil {
			panic(err)
		}
		return d
	}
	for step := range strings.SplitSeq(script, ";") {
		w := strings.Fields(step)
		number := func(i int) uint64 { n, _ := strconv.ParseUint(w[i], 10, 64); return n }
		switch name := w[0]; {
		case name == "wait":
			now = now.Add(duration(w[1]))
		case name == "unrecorded":
			h.AllowUnrecorded()
		case name == "reach":
			groups := make([][]*check.Node, len(w)-1)
			for i, group := range w[1:] {
				for member := range strings.SplitSeq(group, ",") {
					groups[i] = append(groups[i], node(member))
				}
			}
			h.Reach(groups...)
		case w[1] == "keeps" || w[1] == "trims":
			node(name).Describe(w[1] == "keeps", duration(w[2]))
		case w[1] == "pub":
			seqs[name]++
			node(name).Begin("t", nil).Acknowledge(seqs[name], idOf(name, seqs[name]))
		case w[1] == "vanish":
			node(name).Vanish()
		case w[1] == "start":
			readers[name] = node(name).Reader("t", check.FromStart)
		case w[1] == "resume":
			readers[name] = readers[name].Resume()
		case w[1] == "get":
			readers[name].Deliver(key(w[2]), number(3), idOf(w[2], number(3)), nil)
		default:
			readers[name].Told(messages.Gap{Publisher: key(w[2]), First: number(3), Last: number(4), Count: number(4) - number(3) + 1, Reason: messages.GapReason(w[1])})
		}
	}
}

func TestNeedlessGaps(t *testing.T) {
	const (
		joined  = "reach a,b,r; wait 10s; a pub; a pub; a pub; "
		keepers = "a keeps 0; r keeps 0; " + joined
		cut     = "reach a b,r; "
		back    = "reach a,b,r; "
		lost    = "r unavailable a 1 2"

		inReach    = "a holder was always within reach for a#1"
		sinceOpen  = "since the reader opened, a holder was within reach for a#1"
		tooSoon    = "no outage was longer than"
		noneBehind = "no later event was waiting"
	)
	for _, test := range []struct{ name, want, script string }{
		{"a holder within reach", inReach, keepers + "r start; wait 1h; " + lost},
		{"the same, as retention", inReach, keepers + "r start; r retention a 1 2"},
		{"others come and go", inReach, keepers + "r start; reach b a,r; wait 1h; " + back + lost},
		{"an outage before the event", inReach, "a keeps 0; r keeps 0; r start; wait 1h; " + joined + lost},
		{"a reader's copy", sinceOpen, "a trims 0; b keeps 0; r keeps 0; " + joined + "b start; b get a 1; wait 6s; r start; " + cut + "wait 1h; " + lost},
		{"a copy of only the second", "for a#2", "a trims 0; b keeps 0; r keeps 0; " + joined + "b start; b retention a 1 1; b get a 2; wait 6s; r start; " + cut + "wait 1h; " + lost},
		{"a copy that may be trimmed", "", "b trims 0; " + keepers + "b start; b get a 1; wait 6s; r start; " + cut + "wait 1h; " + lost},
		{"a copy that came too late", "", "b keeps 0; " + keepers + "r start; " + cut + "wait 1h; b start; b get a 1; wait 1h; " + lost},
		{"a publisher that trims", "", "a trims 0; r keeps 0; " + joined + "r start; r retention a 1 2"},
		{"a reader's node that trims", "", "a keeps 0; r trims 0; " + joined + "r start; r retention a 1 2"},
		{"retention needs no wait", "", keepers + "r start; " + cut + "r retention a 1 3"},
		{"retention is final", "", keepers + cut + "wait 1s; " + back + "wait 1h; r start; r retention a 1 2"},
		{"a holder that vanished", "", keepers + "r start; a vanish; wait 1m; " + lost},
		{"a gap that is read late", "", keepers + "r start; " + cut + "wait 1m; " + back + "wait 1h; " + lost},
		{"another reason", "", keepers + "r start; r damaged a 1 2"},
		{"a node not described", "", "a keeps 0; " + joined + "r start; " + lost},

		{"nothing waits", noneBehind, keepers + "r start; " + cut + "wait 1h; r unavailable a 1 3"},
		{"the other was had", noneBehind, keepers + "b pub; r start; r get b 1; " + cut + "wait 1h; r unavailable a 1 3"},
		{"another publisher's waits", "", keepers + "b pub; r start; " + cut + "wait 1h; r unavailable a 1 3"},
		{"an unrecorded one may wait", "", keepers + "unrecorded; r start; " + cut + "wait 1h; r unavailable a 1 3"},
		{"a wait that was set", "", "a keeps 0; r keeps 1m; " + joined + "r start; " + cut + "wait 1h; r unavailable a 1 3"},

		{"under a minute", tooSoon, keepers + "r start; " + cut + "wait 59s; " + lost},
		{"a minute", "", keepers + "r start; " + cut + "wait 60s; " + lost},
		{"a minute with the time to notice", "", keepers + "r start; " + cut + "wait 55s; " + back + "wait 1m; " + lost},
		{"two short outages", tooSoon, keepers + "r start; " + cut + "wait 40s; " + back + "wait 6s; " + cut + "wait 40s; " + lost},
		{"a brief return", "", keepers + "r start; " + cut + "wait 40s; " + back + "wait 4s; " + cut + "wait 40s; " + lost},
		{"a short wait", "", "a keeps 1h; r trims 3s; " + joined + "r start; " + cut + "wait 3s; " + lost},
		{"a parent's short wait", tooSoon, "a keeps 3s; b keeps 3s; r trims 1h; " + joined + "r start; " + cut + "wait 59m; " + lost},
		{"forever", "waits forever", "a trims 0; r trims forever; " + joined + "r start; " + cut + "wait 9000h; " + lost},
		{"forever, and retention", "", "a trims 0; r keeps forever; " + joined + "r start; r retention a 1 2"},

		{"a new reader after the return", sinceOpen, keepers + cut + "wait 1h; " + back + "wait 6s; r start; " + lost},
		{"before the return is noticed", "", keepers + cut + "wait 1h; " + back + "wait 4s; r start; " + lost},
		{"in a later outage", "", keepers + cut + "wait 1h; " + back + "wait 1h; " + cut + "r start; " + lost},
		{"a resumed reader", "", keepers + "r start; " + cut + "wait 1h; " + back + "wait 1h; r resume; " + lost},
	} {
		t.Run(test.name, func(t *testing.T) {
			var h, unasked check.History
			judge(&h, true, test.script)
			switch err := h.Safe(); {
			case test.want == "" && err != nil:
				t.Fatal(err)
			case test.want != "" && (!slices.Equal(kinds(err), []check.Kind{check.NeedlessGap}) || !strings.Contains(err.Error(), test.want)):
				t.Fatalf("want one needless gap with %q, got: %v", test.want, err)
			}
			judge(&unasked, false, test.script)
			if unasked.Safe() != nil {
				t.Fatal("without JudgeGaps:", unasked.Safe())
			}
		})
	}
}
