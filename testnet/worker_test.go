package testnet_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
	"github.com/hearsay/hearsay/testnet/check"
)

func finish(job testnet.Job) { _ = job.Ack() }

func openWorker(t *testing.T, node testnet.TestNode, options ...hearsay.SubscribeOption) *testnet.Worker {
	t.Helper()
	worker, err := node.Node.Work(t.Context(), "jobs", options...)
	if err != nil {
		t.Fatal(err)
	}
	return worker
}

func nextJob(t *testing.T, worker *testnet.Worker, want string) testnet.Job {
	t.Helper()
	job, err := worker.Next(t.Context())
	if err != nil || string(job.Data) != want {
		t.Fatalf("want %q, got %q and %v", want, job.Data, err)
	}
	return job
}

func TestWorkIsDueAcrossRestarts(t *testing.T) {
	for name, kind := range map[string][]hearsay.SubscribeOption{
		"reader": {hearsay.Durable("w")}, "group": {hearsay.Durable("w"), hearsay.Group("w")}, "queue": {hearsay.Queue("w")},
	} {
		t.Run(name, func(t *testing.T) {
			net := testnet.Start(t, testnet.Line("a"))
			a := net.Node("a")
			worker := openWorker(t, a, kind...)
			a.Publish("jobs", "1", "2", "3")
			nextJob(t, worker, "1")
			job := nextJob(t, worker, "2")
			finish(job)
			finish(job) // which is not doing it twice
			a.Stop()
			a.Restart()
			worker = openWorker(t, a, kind...)
			if missing := net.Verdict().Missing; len(missing) != 1 || !strings.HasSuffix(missing[0].Detail, "lacks 2: a#1, a#3") {
				t.Errorf("missing: %v", missing)
			}
			finish(nextJob(t, worker, "1"))
			a.Restart()
			a.Work("jobs", finish, kind...)
			net.Settle()
		})
	}
}

// Removing the durable reader behind the checker's back stands in for a node that forgets.
func TestAJobThatComesAgainWithNoCauseIsFound(t *testing.T) {
	for name, end := range map[string]func(*testnet.Node, *testnet.Worker) error{
		"the worker closes": func(_ *testnet.Node, w *testnet.Worker) error { w.Close(); return nil },
		"the node stops":    func(n *testnet.Node, _ *testnet.Worker) error { return errors.Join(n.Stop(), n.Restart(t.Context())) },
		"the node crashes":  func(n *testnet.Node, _ *testnet.Worker) error { return n.Restart(t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			net, err := testnet.Open(t.Context(), testnet.Line("a"))
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = net.Close() }()
			a, kind := testnet.TestNode{Node: net.Nodes()[0]}, []hearsay.SubscribeOption{hearsay.Durable("w"), hearsay.FromStart()}
			worker := openWorker(t, a, kind...)
			if _, err := a.Node.Publish(t.Context(), "jobs", []byte("1")); err != nil {
				t.Fatal(err)
			}
			finish(nextJob(t, worker, "1"))
			if err := errors.Join(end(a.Node, worker), a.Hearsay().RemoveDurable(t.Context(), "w")); err != nil {
				t.Fatal(err)
			}
			finish(nextJob(t, openWorker(t, a, kind...), "1"))
			want := map[string]int{"the worker closes": 2, "the node stops": 1}[name] // with no fault, it was also done twice
			if broken := net.Verdict().Broken; len(broken) != want || want > 0 && !errors.Is(broken, check.Duplicate) {
				t.Errorf("want %d duplicates, got %v", want, broken)
			}
		})
	}
}

func TestAJobThatWasTakenBackMayBeDoneTwice(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a"))
	a, kind := net.Node("a"), []hearsay.SubscribeOption{hearsay.Queue("q"), hearsay.AckWait(20 * time.Millisecond)}
	slow, other := openWorker(t, a, kind...), openWorker(t, a, kind...)
	a.Publish("jobs", "1")
	late := nextJob(t, slow, "1")
	finish(nextJob(t, other, "1"))
	finish(late)
	net.Settle()
}

func TestGapsAndLettersFinishOnlyTheirOwnWork(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a", "b"), testnet.Each(hearsay.Rules(hearsay.Rule{Match: "jobs", RetainEvents: 1})))
	a := net.Node("a")
	a.Publish("jobs", "trimmed", "poison")
	net.Await("retention has taken one", func() bool { return a.Status().Topics[0].Events == 1 })
	kind := []hearsay.SubscribeOption{hearsay.Durable("w"), hearsay.FromStart(), hearsay.DeadLetter("dead", 2)}
	idle := openWorker(t, net.Node("b"), kind...)
	a.Work("jobs", func(job testnet.Job) { _ = job.Refuse(0, "poison") }, kind...)
	a.Subscribe("dead", hearsay.FromStart()).Expect("poison")
	if missing := net.Verdict().Missing; len(missing) != 1 || missing[0].Detail != `w of b on "jobs" lacks 2: a#1-2` {
		t.Errorf("missing: %v", missing)
	}
	idle.Close()
}

func TestWorkRefusesWhatTheCheckerCannotFollow(t *testing.T) {
	a := testnet.Start(t, testnet.Line("a")).Node("a").Node
	_, plain := a.Work(t.Context(), "jobs")
	_, pattern := a.Work(t.Context(), "jobs.*", hearsay.Queue("q"))
	_, keyed := a.Work(t.Context(), "jobs", hearsay.Queue("q"), hearsay.Keyed("k"))
	_, subscribed := a.Subscribe(t.Context(), "jobs", hearsay.Queue("q"))
	if plain == nil || pattern == nil || keyed == nil || subscribed == nil {
		t.Errorf("the errors: %v; %v; %v; %v", plain, pattern, keyed, subscribed)
	}
}
