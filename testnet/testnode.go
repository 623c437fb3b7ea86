package testnet

import (
	"context"
	"fmt"

	"github.com/hearsay/hearsay"
)

// TestNode is a [Node] of a [Test].
type TestNode struct {
	*Node
	test *Test
}

// Node is [Network.Node].
func (n *Test) Node(name string) TestNode {
	n.t.Helper()
	node, err := n.Network.Node(name)
	n.must(err)
	return TestNode{node, n}
}

// Publish publishes each payload in turn, and returns the last receipt.
func (n TestNode) Publish(topic string, payloads ...string) (receipt hearsay.Receipt) {
	n.test.t.Helper()
	for _, payload := range payloads {
		ctx, cancel := n.test.context()
		var err error
		receipt, err = n.Node.Publish(ctx, topic, []byte(payload))
		cancel()
		if err != nil {
			n.test.must(fmt.Errorf("%s publishing %.80q on %s: %w", n.name, payload, topic, err))
		}
	}
	return receipt
}

// Subscribe is [Node.Subscribe]. Nothing is read from the subscription until the test asks.
func (n TestNode) Subscribe(topic string, options ...hearsay.SubscribeOption) *TestSubscription {
	n.test.t.Helper()
	return n.test.keep(n.Node.Subscribe(context.Background(), topic, options...))
}

// Work is [Node.Work], and reads the worker in the background until it ends. Handle gets each job in turn, and
// must Ack it to finish it. The test waits for handle at its end, so one that hangs should do so on t.Context.
func (n TestNode) Work(topic string, handle func(Job), options ...hearsay.SubscribeOption) *Worker {
	n.test.t.Helper()
	worker, err := n.Node.Work(context.Background(), topic, options...)
	n.test.must(err)
	n.test.followers.Go(func() {
		for {
			job, err := worker.Next(context.Background())
			if err == nil {
				handle(job)
			} else if !isNotice(err) {
				return
			}
		}
	})
	return worker
}

// Stop is [Node.Stop].
func (n TestNode) Stop() { n.test.t.Helper(); n.test.must(n.Node.Stop()) }

// Restart is [Node.Restart].
func (n TestNode) Restart(options ...hearsay.Option) {
	n.test.t.Helper()
	n.test.must(n.Node.Restart(context.Background(), options...))
}

// SetDisk is [Node.SetDisk].
func (n TestNode) SetDisk(state Disk) { n.test.t.Helper(); n.test.must(n.Node.SetDisk(state)) }

func (n *Test) keep(s *Subscription, err error) *TestSubscription {
	n.t.Helper()
	n.must(err)
	n.subscriptions = append(n.subscriptions, &TestSubscription{Subscription: s, test: n})
	return n.subscriptions[len(n.subscriptions)-1]
}
