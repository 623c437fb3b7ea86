package testnet_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/testnet"
)

func TestTopologies(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	for want, topology := range map[string]testnet.Topology{
		"[[a b] [b c] [c d]]":                   testnet.Line(names...),
		"[[a b] [a d] [b c] [c d]]":             testnet.Ring(names...),
		"[[a b]]":                               testnet.Ring("a", "b"),
		"[[a b] [a c] [a d]]":                   testnet.Star(names...),
		"[[a b] [a c] [a d] [b c] [b d] [c d]]": testnet.Mesh(names...),
		"[[a b] [a c] [b c]]":                   testnet.Random(1, 99, "a", "b", "c"),
		"[]":                                    testnet.Random(1, 3),
	} {
		if got := fmt.Sprint(topology.Links); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRandomIsSeededAndConnected(t *testing.T) {
	names := testnet.Names(30)
	for seed := range uint64(50) {
		degree := int(seed % 5)
		topology := testnet.Random(seed, degree, names...)
		if !reflect.DeepEqual(topology, testnet.Random(seed, degree, names...)) || reflect.DeepEqual(topology, testnet.Random(seed+1, degree, names...)) {
			t.Fatalf("seed %d does not decide the graph", seed)
		}
		reached := map[string]bool{"n1": true}
		for range names {
			for _, l := range topology.Links {
				if reached[l[0]] || reached[l[1]] {
					reached[l[0]], reached[l[1]] = true, true
				}
			}
		}
		if len(reached) != 30 || len(topology.Links) != max(29, 15*degree) {
			t.Fatalf("seed %d: %d links reach %d nodes", seed, len(topology.Links), len(reached))
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	open := func(topology testnet.Topology, options ...testnet.Option) error {
		_, err := testnet.Open(t.Context(), topology, options...)
		return err
	}
	net := testnet.Start(t, testnet.Line("a", "b", "c"), testnet.InMemory())
	a, c := net.Node("a").Node, net.Node("c").Node
	c.Crash()
	_, group := a.Subscribe(t.Context(), "chat", hearsay.Group("g"))
	_, down := c.Publish(t.Context(), "chat", nil)
	for want, err := range map[string]error{
		"no nodes":            open(testnet.Line()),
		"ASCII letters":       open(testnet.Line("../a")),
		"letter case":         open(testnet.Line("a", "A")),
		"two different nodes": open(testnet.Topology{Nodes: []string{"a"}, Links: [][2]string{{"a", "b"}}}),
		`no node named "x"`:   open(testnet.Line("a"), testnet.With("x")),
		"drop one of the two": open(testnet.Line("a"), testnet.InMemory(), testnet.Dir(t.TempDir())),
		"notice of -1s":       open(testnet.Line("a"), testnet.JudgeGaps(-time.Second)),
		"did not connect":     open(testnet.Line("a", "b"), testnet.With("b", hearsay.Network("other")), testnet.Timeout(50*time.Millisecond)),
		"between a and c":     net.Network.Cut("a", "c"),
		`no node named "y"`:   net.Network.Partition("y"),
		"name both ends":      net.Network.Heal("a"),
		"negative":            net.Network.Delay("a", "b", -1),
		"64 bit/s is too low": net.Network.Throttle("a", "b", 64),
		"-1 bit/s is too low": net.Network.Throttle("a", "b", -1),
		"flap every 5ns":      net.Network.Flap("a", "b", 5),
		"no simulated disk":   a.SetDisk(testnet.Full),
		"cannot follow":       group,
		"restart it first":    down,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLinkFaults(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a", "b", "c"))
	a, sub := net.Node("a"), net.Node("c").Subscribe("chat")

	net.Delay("a", "b", 100*time.Millisecond)
	began := time.Now()
	a.Publish("chat", "slow")
	sub.Expect("slow")
	if time.Since(began) < 100*time.Millisecond {
		t.Errorf("it took only %v", time.Since(began))
	}

	net.Stall("a", "b")
	net.Partition("c")
	a.Publish("chat", "held")
	want := []testnet.Link{{A: "a", B: "b", Stalled: true, Delay: 100 * time.Millisecond}, {A: "b", B: "c", Cut: true}}
	net.Await("both links are seen to be out", func() bool { return slices.Equal(net.Links(), want) })
	if peers := a.Status().Peers; len(peers) != 1 || !peers[0].Connected {
		t.Errorf("a stalled link should stay open: %+v", peers)
	}

	net.Heal("b", "c")
	want[1] = testnet.Link{A: "b", B: "c", Connected: true}
	net.Await("one link is back", func() bool { return slices.Equal(net.Links(), want) })
	if stats := sub.Stats(); stats.Delivered != 1 {
		t.Errorf("an event crossed a stalled link: %+v", stats)
	}
	net.Heal()
	sub.Expect("held")
}

func TestThrottledAndFlappingLinks(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a", "b"))
	a, sub := net.Node("a"), net.Node("b").Subscribe("chat")

	net.Throttle("a", "b", 800_000)
	noise := make([]byte, 30_000)
	_, _ = rand.Read(noise)
	began := time.Now()
	a.Publish("chat", string(noise))
	sub.Expect(string(noise))
	if time.Since(began) < 300*time.Millisecond {
		t.Errorf("it took only %v", time.Since(began))
	}

	// With this delay no handshake can end between two resets, so the link is seen to be down.
	net.Delay("a", "b", 50*time.Millisecond)
	net.Flap("a", "b", 50*time.Millisecond)
	want := testnet.Link{A: "a", B: "b", Delay: 50 * time.Millisecond, BitsPerSecond: 800_000, FlapEvery: 50 * time.Millisecond}
	net.Await("the link has been reset", func() bool { return net.Links()[0] == want })
	a.Publish("chat", "after a reset")

	net.Heal()
	sub.Expect("after a reset")
	net.Await("the link has no fault", func() bool { return net.Links()[0] == testnet.Link{A: "a", B: "b", Connected: true} })
}

func TestRestartOnEachKindOfStorage(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		option testnet.Option
		seq    uint64
	}{"simulated": {testnet.Each(), 2}, "directory": {testnet.Dir(t.TempDir()), 2}, "memory": {testnet.InMemory(), 1}} {
		t.Run(name, func(t *testing.T) {
			net := testnet.Start(t, testnet.Line("a", "b"), test.option)
			a, sub := net.Node("a"), net.Node("b").Subscribe("chat")
			a.Publish("chat", "one")
			sub.Expect("one")
			a.Restart()
			if receipt := a.Publish("chat", "two"); receipt.Seq != test.seq {
				t.Errorf("seq is %d, want %d", receipt.Seq, test.seq)
			}
			if name != "memory" {
				net.Node("b").Restart()
				sub = sub.Resume()
			}
			sub.Expect("two")
			if _, err := os.Stat(a.Dir()); (err == nil) != (name == "directory") {
				t.Errorf("Dir is %q: %v", a.Dir(), err)
			}
		})
	}
}

func TestPatternsAndOverflowAreChecked(t *testing.T) {
	net := testnet.Start(t, testnet.Line("a"), testnet.InMemory())
	a := net.Node("a")
	a.Subscribe("logs.*")
	slow := a.Subscribe("logs.error", hearsay.MaxEvents(1, hearsay.DropOldest))
	a.Publish("logs.error", "1", "2", "3")
	a.Publish("logs.error.detail", "4")
	if missing := net.Verdict().Missing; len(missing) != 2 {
		t.Errorf("both readers should lack logs.error alone: %v", missing)
	}
	net.Settle()
	slow.ExpectGap(2)
	slow.Expect("3")
	if v := net.Verdict(); v.Acknowledged != 4 || v.Delivered != 4 || v.Gapped != 2 {
		t.Errorf("%+v", v)
	}
}

// witness is a test that is meant to fail.
type witness struct {
	cleanup  func()
	failures []string
}

func (*witness) Helper()            {}
func (w *witness) Cleanup(f func()) { w.cleanup = f }
func (w *witness) Failed() bool     { return len(w.failures) > 0 }
func (w *witness) Errorf(format string, args ...any) {
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *witness) Fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	runtime.Goexit()
}

// run plays a scenario to its end, and then its cleanup.
func (w *witness) run(scenario func(testnet.TB)) {
	done := make(chan struct{})
	go func() { defer close(done); scenario(w) }()
	<-done
	w.cleanup()
}

func TestStartFailsTheTest(t *testing.T) {
	apart := testnet.Topology{Nodes: []string{"a", "b"}}
	oneKey := testnet.Each(hearsay.Keys(identity.Key{}, identity.NewKey()))
	for want, scenario := range map[string]func(testnet.TB){
		`a on chat: want "right", got "wrong"`: func(t testnet.TB) {
			a := testnet.Start(t, testnet.Line("a")).Node("a")
			a.Publish("chat", "wrong")
			a.Subscribe("chat", hearsay.FromStart()).Expect("right")
		},
		`missing: reader 1 of b on "chat" lacks 1: a#1`: func(t testnet.TB) {
			net := testnet.Start(t, apart, testnet.Timeout(2*time.Second))
			net.Node("b").Subscribe("chat")
			net.Node("a").Publish("chat", "stranded")
		},
		"seq reused": func(t testnet.TB) {
			net := testnet.Start(t, apart, oneKey)
			net.Node("a").Publish("chat", "one")
			net.Node("b").Publish("chat", "other")
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := &witness{}
			w.run(scenario)
			if len(w.failures) != 1 || !strings.Contains(w.failures[0], want) {
				t.Errorf("got %q", w.failures)
			}
		})
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	net, err := testnet.Open(t.Context(), testnet.Ring("a", "b", "c"))
	if err != nil {
		t.Fatal(err)
	}
	a := net.Nodes()[0]
	if err := errors.Join(net.Cut("a", "b"), net.Stall("b", "c"), a.Restart(t.Context()), net.Close(), net.Close()); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 || a.Restart(t.Context()) == nil {
		t.Errorf("left %v, running: %v", left, a.Running())
	}
}
