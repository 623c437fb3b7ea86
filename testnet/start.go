package testnet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
)

// TB is the part of testing.TB that [Start] needs.
type TB interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Test is a [Network] whose methods end the test in place of returning an error,
// so call them from the test's goroutine. The embedded ones serve other goroutines.
type Test struct {
	*Network
	t             TB
	subscriptions []*TestSubscription
	followers     sync.WaitGroup
}

// Start opens a network for the length of a test. When the test ends it heals
// every fault, reads every open subscription to its end, and fails the test if an
// event is missing or a promise was broken.
func Start(t TB, topology Topology, options ...Option) *Test {
	t.Helper()
	network, err := Open(context.Background(), topology, options...)
	n := &Test{Network: network, t: t}
	n.must(err)
	t.Cleanup(func() {
		t.Helper()
		var err error
		if !t.Failed() && n.history.Complete() != nil {
			err = n.repair()
		}
		closeErr := n.Close()
		n.followers.Wait()
		if err == nil {
			err = n.history.Safe()
		}
		err = errors.Join(err, closeErr)
		if err != nil {
			t.Errorf("testnet, at the end of the test: %v", err)
		}
	})
	return n
}

func (n *Test) repair() error {
	ctx, cancel := n.context()
	defer cancel()
	err := n.Network.Heal()
	for _, node := range n.nodes {
		_ = node.SetDisk(Healthy) // it may have none
		if !node.Running() || errors.Is(node.life.Load().Health(), hearsay.ErrStoreFailed) {
			err = errors.Join(err, node.Restart(ctx))
		}
	}
	return errors.Join(err, n.settle())
}

func (n *Test) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), n.config.timeout)
}

func (n *Test) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatalf("testnet: %v", err)
	}
}

// Cut is [Network.Cut].
func (n *Test) Cut(a, b string) { n.t.Helper(); n.must(n.Network.Cut(a, b)) }

// Stall is [Network.Stall].
func (n *Test) Stall(a, b string) { n.t.Helper(); n.must(n.Network.Stall(a, b)) }

// Delay is [Network.Delay].
func (n *Test) Delay(a, b string, delay time.Duration) {
	n.t.Helper()
	n.must(n.Network.Delay(a, b, delay))
}

// Throttle is [Network.Throttle].
func (n *Test) Throttle(a, b string, bitsPerSecond int64) {
	n.t.Helper()
	n.must(n.Network.Throttle(a, b, bitsPerSecond))
}

// Flap is [Network.Flap].
func (n *Test) Flap(a, b string, every time.Duration) {
	n.t.Helper()
	n.must(n.Network.Flap(a, b, every))
}

// Partition is [Network.Partition].
func (n *Test) Partition(names ...string) { n.t.Helper(); n.must(n.Network.Partition(names...)) }

// Heal is [Network.Heal].
func (n *Test) Heal(names ...string) { n.t.Helper(); n.must(n.Network.Heal(names...)) }

// Settle is [Network.Settle], and reads the subscriptions meanwhile. What it reads is still there to Expect.
func (n *Test) Settle() { n.t.Helper(); n.must(n.settle()) }

func (n *Test) settle() error {
	ctx, cancel := n.context()
	var reading sync.WaitGroup
	for _, s := range n.subscriptions {
		if !s.followed {
			reading.Go(func() { s.readAhead(ctx) })
		}
	}
	err := n.Network.Settle(ctx)
	cancel()
	reading.Wait()
	return err
}

// Await waits until done returns true. What names the condition, should it not.
func (n *Test) Await(what string, done func() bool) {
	n.t.Helper()
	ctx, cancel := n.context()
	defer cancel()
	n.must(poll(ctx, func() error {
		if done() {
			return nil
		}
		return fmt.Errorf("waited %v until %s", n.config.timeout, what)
	}))
}
