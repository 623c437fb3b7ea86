package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/internal/storage/store"
	"github.com/hearsay/hearsay/testnet"
)

// netPublishUntil publishes until the node refuses with want, and returns what it acknowledged first.
func netPublishUntil(t *testing.T, net *testnet.Test, node testnet.TestNode, want error) (acknowledged []string) {
	t.Helper()
	ctx := within(t)
	var err error
	net.Await("a publish fails", func() bool {
		if _, err = node.Node.Publish(ctx, "log", []byte("more")); err == nil {
			acknowledged = append(acknowledged, "more")
		}
		return err != nil
	})
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
	return acknowledged
}

func TestFullDiskRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a", "b"))
	a, b, ctx := net.Node("a"), net.Node("b"), within(t)
	onA, onB := a.Subscribe("log"), b.Subscribe("log")
	a.Publish("log", "first")
	a.SetDisk(testnet.Full)
	stored := append([]string{"first"}, netPublishUntil(t, net, a, hearsay.ErrDiskFull)...)
	net.Await("the status says why", func() bool { return a.Status().StoreError != "" })
	onA.Expect(stored...)
	onB.Expect(stored...)
	b.Publish("log", "meanwhile")

	a.SetDisk(testnet.Healthy)
	onA.Expect("meanwhile")
	receipt, err := a.Node.Publish(ctx, "log", []byte("again"))
	if err != nil || receipt.Seq != uint64(len(stored))+1 {
		t.Fatalf("after %d events, got seq %d and %v", len(stored), receipt.Seq, err)
	}
	onB.Expect("meanwhile", "again")
}

func TestFailingDiskLosesNothingAcknowledged(t *testing.T) {
	net := testnet.Start(t, testnet.Line("b", "a"))
	a, stored := net.Node("a"), netNumbered(1, 20, 0)
	a.Publish("log", stored...)
	a.SetDisk(testnet.Failing)
	for range 2 {
		if more := netPublishUntil(t, net, a, hearsay.ErrStoreFailed); len(more) > 0 {
			t.Fatalf("%d publishes succeeded on a disk that cannot sync", len(more))
		}
	}
	net.Await("the status says why", func() bool { return a.Status().StoreError != "" })
	net.Node("b").Subscribe("log", hearsay.FromStart()).Expect(stored...)

	a.Restart()
	a.Publish("log", "again")
	a.Subscribe("log", hearsay.FromStart()).Expect(stored...)
	netWantNoGaps(t, net)
}

// netRestore has a publish "one" and "two" to b, and leaves it stopped with a backup made between the two.
func netRestore(t *testing.T) (*testnet.Test, *testnet.TestSubscription) {
	t.Helper()
	net := testnet.Start(t, testnet.Line("b", "a"), testnet.Dir(t.TempDir()))
	a, sub, backup := net.Node("a"), net.Node("b").Subscribe("log"), filepath.Join(t.TempDir(), "backup")
	a.Publish("log", "one")
	sub.Expect("one")
	a.Stop()
	noError(t, os.CopyFS(backup, os.DirFS(a.Dir())))
	a.Restart()
	a.Publish("log", "two")
	sub.Expect("two")
	a.Stop()
	noError(t, os.RemoveAll(a.Dir()))
	noError(t, os.Rename(backup, a.Dir()))
	return net, sub
}

func TestRestoredBackupLearnsItsLaterEvents(t *testing.T) {
	net, sub := netRestore(t)
	a := net.Node("a")
	a.Restart()
	if receipt := a.Publish("log", "three"); receipt.Seq != 3 {
		t.Errorf("it went on at seq %d", receipt.Seq)
	}
	sub.Expect("three")
	a.Subscribe("log", hearsay.FromStart()).Expect("one", "two", "three")
}

// netAwaitFork reads until a fork is reported, and checks the report.
func netAwaitFork(t *testing.T, sub *hearsay.Subscription, publisher identity.Engine, seq uint64) {
	t.Helper()
	for _, err := range sub.Events(within(t)) {
		if fork, ok := errors.AsType[*hearsay.ForkError](err); ok {
			if head := fork.Fork.Head; head.Publisher != publisher || head.Seq != seq || head.ID == fork.Fork.Other() || !strings.Contains(fork.Error(), "stop one copy") {
				t.Errorf("want a fork at seq %d and a remedy, got: %v", seq, fork)
			}
			return
		}
		noError(t, err)
	}
	t.Fatal("the subscription ended with no fork report")
}

// netUnchecked subscribes behind the checker's back, for histories that break the promises on purpose.
func netUnchecked(t *testing.T, node testnet.TestNode) *hearsay.Subscription {
	t.Helper()
	sub, err := node.Hearsay().Subscribe(t.Context(), "log", hearsay.FromStart())
	noError(t, err)
	return sub
}

func TestRestoredBackupOutOfReachIsReportedAsAFork(t *testing.T) {
	t.Parallel()
	net, _ := netRestore(t)
	a := net.Node("a")
	net.Cut("a", "b")
	a.Restart()
	netFlood(t, a, "log", []string{"another two"})
	net.Heal()
	for _, name := range []string{"b", "a"} {
		netAwaitFork(t, netUnchecked(t, net.Node(name)), a.Status().Publisher, 2)
	}
}

func TestCopiedKeyIsReportedAndStallsNobodyElse(t *testing.T) {
	t.Parallel()
	key := identity.NewKey()
	copied := hearsay.Keys(identity.Key{}, key)
	net := testnet.Start(t, testnet.Star("hub", "twin1", "twin2", "honest"), testnet.With("twin1", copied), testnet.With("twin2", copied))
	subs := map[string]*hearsay.Subscription{}
	for _, node := range net.Nodes() {
		subs[node.Name()] = netUnchecked(t, net.Node(node.Name()))
	}
	net.Partition("hub")
	netFlood(t, net.Node("twin1"), "log", []string{"mine"})
	netFlood(t, net.Node("twin2"), "log", []string{"no, mine"})
	net.Heal()
	for _, sub := range subs {
		netAwaitFork(t, sub, key.Engine(), 1)
	}

	// This event follows one side of the fork, which one of the twins does not have.
	netFlood(t, net.Node("honest"), "log", []string{"business as usual"})
	for name, sub := range subs {
		if event, err := sub.Next(within(t)); err != nil || string(event.Data) != "business as usual" {
			t.Errorf("%s got %q, %v", name, event.Data, err)
		}
	}
}

func TestRestartDoesNotReadTheStoredEvents(t *testing.T) {
	const size = 32
	count := scale(1_000_000, 100_000)
	net := testnet.Start(t, testnet.Line("a"), testnet.Dir(t.TempDir()))
	a := net.Node("a")
	netFlood(t, a, "log", netNumbered(1, count, size))
	a.Stop()

	began := time.Now()
	reads := &netMeteredStore{Store: netOpenStore(t, a.Dir())}
	a.Restart(hearsay.Store(reads))
	sub := a.Subscribe("log")
	a.Publish("log", "next")
	if event := sub.Expect("next"); event.Seq != uint64(count)+1 {
		t.Errorf("it went on at seq %d", event.Seq)
	}
	t.Logf("ready in %v, having read %d bytes", time.Since(began), reads.bytes.Load())
	if read := reads.bytes.Load(); read == 0 || read > int64(count*size/10) {
		t.Errorf("it read %d bytes, of %d in payloads", read, count*size)
	}
	a.Stop()
}

// netMeteredStore counts the bytes that a node reads.
type netMeteredStore struct {
	engine.Store
	bytes atomic.Int64
}

func (s *netMeteredStore) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	return s.Store.Scan(start, end, func(key, value []byte) bool {
		s.bytes.Add(int64(len(key) + len(value)))
		return visit(key, value)
	})
}

func netOpenStore(t *testing.T, dir string) *store.Store {
	t.Helper()
	data, err := datadir.Open(dir)
	noError(t, err)
	noError(t, data.Close())
	s, err := store.Open(data.LogPath(), store.Options{})
	noError(t, err)
	t.Cleanup(func() { noError(t, s.Close()) })
	return s
}

func TestANodeThatOnlyListensLearnsItsEventsAfterLosingItsLog(t *testing.T) {
	dir, key := t.TempDir(), identity.NewKey()
	for name, option := range map[string]hearsay.Option{"on disk": hearsay.Dir(dir), "in memory": hearsay.Keys(identity.Key{}, key)} {
		holder := realOpen(t)
		_, err := holder.Subscribe(t.Context(), "log")
		noError(t, err)
		for seq := uint64(1); seq <= 2; seq++ {
			hub := realOpen(t, option)
			noError(t, holder.AddPeer(hub.Addrs()[0]))
			if name == "in memory" { // nothing tells such a node that a peer will come
				eventually(t, "the hub has met the holder", func() bool { return len(hub.Topics()) >= int(seq-1) })
			}
			receipt, err := hub.Publish(within(t), "log", []byte("hello"), hearsay.Replicas(1, 0))
			if noError(t, err); receipt.Seq != seq {
				t.Errorf("%s: published seq %d, want %d", name, receipt.Seq, seq)
			}
			noError(t, errors.Join(hub.Close(), os.RemoveAll(filepath.Join(dir, "log"))))
		}
	}
}
