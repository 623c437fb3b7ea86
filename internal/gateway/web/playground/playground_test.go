package playground

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type player struct {
	*Playground
	t *testing.T
}

func open(t *testing.T, plan Plan) player {
	p, err := Open(t.Context(), plan)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
		if _, err := os.Stat(p.dir); err == nil {
			t.Errorf("%s is left behind", p.dir)
		}
	})
	return player{p, t}
}

func (p player) try(route, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	p.routes().ServeHTTP(w, httptest.NewRequestWithContext(p.t.Context(), http.MethodPost, "/v1/"+route, strings.NewReader(body)))
	return w
}

func (p player) do(route, body string) {
	p.t.Helper()
	if w := p.try(route, body); w.Code != http.StatusOK {
		p.t.Fatalf("%s %s: %s", route, body, w.Body)
	}
}

func (p player) await(topic, what string, done func(State) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(p.State(topic)); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("waited until %s: %+v", what, p.State(topic))
		}
	}
}

func TestPlans(t *testing.T) {
	for shape, links := range map[string]int{"line": 5, "ring": 6, "star": 5, "mesh": 15, "random": 9} {
		if topology, err := (Plan{Nodes: 6, Shape: shape}).topology(); err != nil || len(topology.Links) != links {
			t.Errorf("%s: got %v and %v, want %d links", shape, topology, err, links)
		}
	}
	for plan, want := range map[Plan]string{{Nodes: 0, Shape: "ring"}: "1 to 50", {Nodes: 51, Shape: "ring"}: "1 to 50", {Nodes: 17, Shape: "mesh"}: "at most 16", {Nodes: 3, Shape: "tree"}: "line, ring"} {
		if err := plan.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", plan, err, want)
		}
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	p := open(t, Plan{Nodes: 3, Shape: "line"})
	p.do("power", `{"node":"c"}`)
	for _, c := range [][3]string{
		{"publish", `{"node":"z","topic":"chat","copies":1}`, "no node named"},
		{"publish", `{"node":"c","topic":"chat","copies":1}`, "start it"},
		{"publish", `{"node":"a","topic":"chat","copies":1001}`, "1 to 1000"},
		{"publish", `{"message":"` + strings.Repeat("x", maxRequestBytes) + `"}`, "pub --file"},
		{"stream", `{"node":"a","topic":"a b","on":true}`, "remove it"},
		{"link", `{"a":"a","b":"c","cut":true}`, "no link between"},
		{"link", `{"a":"a","b":"b","bits_per_second":64}`, "too low"},
		{"link", `{"a":"a","b":"b","flap_every_ns":-1}`, "cannot flap"},
		{"subscribe", `{"node":"a","pattern":"chat","pace":"brisk"}`, "fast, slow or paused"},
		{"subscribe", `{"node":"a","pattern":"chat","pace":"fast","policy":"drop-oldest"}`, "at least 1"},
		{"pace", `{"name":"inbox-9","pace":"fast"}`, "no subscriber"},
		{"power", `{"nod":"a"}`, "reload the page"},
	} {
		if w := p.try(c[0], c[1]); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), c[2]) {
			t.Errorf("%s %.80s: got %d %s, want %q", c[0], c[1], w.Code, w.Body, c[2])
		}
	}
	if s := p.State(FirstTopic); len(s.Streams) != 0 || len(s.Subscribers) != 3 {
		t.Errorf("a refusal changed something: %+v", s)
	}
}

func TestSubscriberFromNowIsNotBehindAndSurvivesARestart(t *testing.T) {
	p := open(t, Plan{Nodes: 3, Shape: "line", JudgeGaps: true})
	p.do("publish", `{"node":"a","topic":"news","message":"old","copies":3}`)
	p.do("subscribe", `{"node":"c","pattern":"news","pace":"fast"}`)
	p.do("publish", `{"node":"a","topic":"news","message":"new","copies":1}`)
	level := func(last string) func(State) bool {
		return func(s State) bool {
			return s.Subscribers[3].Last == last && s.Nodes[1].Role == "relay" && s.Nodes[2].Lag == 0 && len(s.Verdict.Missing) == 0
		}
	}
	p.await("news", "c has the news through b", level("new"))
	read := p.State("news").Subscribers[3].Read

	p.do("power", `{"node":"c"}`)
	p.do("publish", `{"node":"a","topic":"news","message":"missed","copies":2}`)
	if lag := p.State("news").Nodes[2].Lag; lag != 2 {
		t.Errorf("stopped, c has a lag of %d, want 2", lag)
	}
	p.do("restore", `{}`)
	p.await("news", "c has caught up", level("missed"))
	if s := p.State("news"); s.Subscribers[3].Read != read+2 || len(s.Verdict.Broken) > 0 {
		t.Errorf("want %d read and nothing broken: %+v", read+2, s)
	}
}

func TestSlowSubscriberGetsEventsBetweenItsGaps(t *testing.T) {
	p := open(t, Plan{Nodes: 1, Shape: "line"})
	p.do("subscribe", `{"node":"a","pattern":"chat","pace":"slow","policy":"drop-oldest","depth":1}`)
	p.do("stream", `{"node":"a","topic":"chat","on":true}`)
	p.await(FirstTopic, "it has both read and dropped", func(s State) bool { return s.Subscribers[1].Read > 0 && s.Verdict.Gapped > 0 })
}

func TestVerdictCoversWhatTheCheckerCannotSee(t *testing.T) {
	p := open(t, Plan{Nodes: 2, Shape: "line"})
	awaitMissing := func(want string) {
		t.Helper()
		p.await(FirstTopic, "the verdict misses "+want, func(s State) bool { return s.Verdict.Missing.Error() == want })
	}
	fromTerminal := func(topic string) {
		t.Helper()
		if _, err := p.members[0].Hearsay().Publish(t.Context(), topic, nil); err != nil {
			t.Fatal(err)
		}
	}
	fromTerminal("logs.old")
	fromTerminal("older")
	// What came before a subscriber's now is not due to it. It may still get an event that
	// is younger than its time in transit, so these two read whatever comes.
	p.do("subscribe", `{"node":"b","pattern":"logs.*","pace":"fast"}`)
	p.do("subscribe", `{"node":"b","pattern":"older","pace":"fast"}`)
	awaitMissing("")

	p.do("subscribe", `{"node":"b","pattern":"alerts.*","pace":"paused"}`)
	p.do("link", `{"a":"a","b":"b","cut":true}`)
	fromTerminal("alerts.fire")
	if got, want := p.Finish().Missing.Error(), `missing: node b lacks 1 event on "alerts.fire"`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	p.do("restore", `{}`)
	awaitMissing("missing: inbox-5 of b has 1 event queued")
	p.do("pace", `{"name":"inbox-5","pace":"fast"}`)
	awaitMissing("")

	p.do("subscribe", `{"node":"a","pattern":"chat","pace":"paused","policy":"disconnect","depth":1}`)
	p.do("publish", `{"node":"a","topic":"chat","copies":3}`)
	p.await(FirstTopic, "inbox-6 has ended", func(s State) bool { return len(s.Verdict.Ended) == 1 && len(s.Verdict.Missing) == 0 })
	p.do("power", `{"node":"a"}`)
	p.do("restore", `{}`)
	if v := p.Finish(); len(v.Ended) != 1 || len(v.Missing)+len(v.Broken) > 0 {
		t.Errorf("a restart should change nothing: %+v", v)
	}
}

func TestPlansWithLeaves(t *testing.T) {
	for plan, links := range map[Plan]int{{Nodes: 1, Leaves: 3}: 3, {Nodes: 3, Leaves: 4}: 10, {Nodes: 3, Leaves: -1}: -1, {Nodes: 3, Leaves: 48}: -1} {
		plan.Shape = "line"
		if topology, err := plan.topology(); (err != nil) != (links < 0) || err == nil && len(topology.Links) != links {
			t.Errorf("%+v has the links %v and error %v", plan, topology.Links, err)
		}
	}
}
