package check_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/testnet/check"
)

// playWork records one Work, which starts with its first worker. Node p publishes, and any other has one worker at a time.
//
//	p pub 1          p publishes its seq 1
//	a open, a now    the second makes it a Work from now
//	a get 1 k        with the key k, which can be left out; "ack" is alike, "do" is both, and "fake" has another payload
//	a gap 1 2, a lost 2, a dead 1, a stop, a crash, a disturb, a unrecorded
func playWork(script string) *check.History {
	h := new(check.History)
	nodes, workers := map[string]*check.Node{}, map[string]*check.Worker{}
	var work *check.Work
	for step := range strings.SplitSeq(script, ";") {
		w := append(strings.Fields(step), "", "")
		name, verb, jobKey := w[0], w[1], w[3]
		seq, _ := strconv.ParseUint(w[2], 10, 64)
		if nodes[name] == nil {
			nodes[name] = h.Node(name, key(name))
		}
		switch worker := workers[name]; verb {
		case "pub":
			nodes[name].Begin("t", []byte(w[2])).Acknowledge(seq, idOf("p", seq))
		case "open", "now":
			if work == nil {
				work = h.Work("q", "t", map[string]check.Start{"open": check.FromStart, "now": check.FromNow}[verb])
			}
			workers[name] = work.Worker(nodes[name])
		case "get", "do", "ack":
			if verb != "ack" {
				worker.Deliver(key("p"), seq, idOf("p", seq), []byte(w[2]), jobKey)
			}
			if verb != "get" {
				worker.Ack(key("p"), seq, jobKey)
			}
		case "fake":
			worker.Deliver(key("p"), seq, idOf("p", seq), nil, "")
		case "gap":
			last, _ := strconv.ParseUint(w[3], 10, 64)
			worker.Told(messages.Gap{Publisher: key("p"), First: seq, Last: last, Count: last - seq + 1})
		case "lost":
			worker.Told(messages.Gap{Count: seq})
		case "dead":
			work.DeadLetter(key("p"), seq)
		case "stop", "crash":
			worker.Close(verb == "stop")
		case "disturb":
			work.Disturb()
		case "unrecorded":
			h.AllowUnrecorded()
		default:
			panic(step)
		}
	}
	return h
}

func TestVerdictsOnWork(t *testing.T) {
	const two = "p pub 1; p pub 2; a open; b open; "
	for name, c := range map[string]struct {
		script string
		want   check.Kind
	}{
		"shared, in any order":         {two + "b do 2; a do 1", ""},
		"given back, and done once":    {two + "a get 1 k; a stop; b do 1 k; b do 2 k", ""},
		"dead-lettered, and in a gap":  {two + "a get 1; a dead 1; a gap 2 2; b gap 2 2", ""},
		"a gap without names":          {two + "a lost 1; a do 2", ""},
		"again after a crash":          {two + "a do 1; a disturb; a crash; a open; a do 1; a do 2", ""},
		"again on another node":        {two + "a disturb; a do 1; a stop; b stop; b open; b do 1; b do 2", ""},
		"out of order after a fault":   {two + "a disturb; a do 2 k; b do 1 k", ""},
		"keys pass each other":         {two + "a do 2 k; b do 1 l", ""},
		"from now skips the past":      {"p pub 1; a now; p pub 2; a do 2", ""},
		"nothing is due to no workers": {two + "a stop; b crash", ""},

		"never handed out":            {two + "a do 2", check.Missing},
		"never acknowledged":          {two + "a get 1; a do 2", check.Missing},
		"skipped by a restart":        {"a now; p pub 1; a get 1; a crash; a now; p pub 2; a do 2", check.Missing},
		"too small a gap":             {two + "a lost 1", check.Missing},
		"closing twice hides nothing": {two + "a stop; a stop", check.Missing},
		"unrecorded and unfinished":   {"a unrecorded; a open; a get 1", check.Missing},
		"again after a clean restart": {two + "a disturb; a do 1; a do 2; a stop; a open; a get 2", check.Duplicate},
		"stored before a later crash": {two + "a disturb; a do 1; a stop; a open; a do 2; a crash; a open; a get 1", check.Duplicate},
		"done twice":                  {two + "a do 1; a do 2; b do 2", check.Duplicate},
		"a key out of order":          {two + "a do 2 k; b do 1 k", check.OutOfOrder},
		"two of a key at once":        {two + "a get 1 k; b get 2 k; a ack 1 k; b ack 2 k", check.OutOfOrder},
		"another payload":             {two + "a do 1; a fake 2; a ack 2", check.Forged},
		"a gap of what never was":     {two + "a do 1; a do 2; a gap 3 3", check.FalseGap},
	} {
		h := playWork(c.script)
		var want []check.Kind
		if c.want != "" {
			want = append(want, c.want)
		}
		if got := slices.Concat(kinds(h.Safe()), kinds(h.Complete())); !slices.Equal(got, want) {
			t.Errorf("%s: want %v, got %v", name, want, errors.Join(h.Safe(), h.Complete()))
		}
	}
}
