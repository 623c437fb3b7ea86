package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
)

// Hearsay is real libp2p nodes on loopback TCP, used through the public API with every promise on.
func Hearsay() Contender { return Contender{Name: "Hearsay", Start: startHearsay} }

// Network is the System that Hearsay starts.
type Network struct {
	workload   Workload
	dir        string
	nodes      []*hearsay.Node
	names      []string
	publishers [][]*hearsay.Publisher
	readers    sync.WaitGroup
}

func startHearsay(ctx context.Context, w Workload, deliver func(int, []byte)) (System, error) {
	n := &Network{workload: w}
	if err := n.start(ctx, deliver); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Network) start(ctx context.Context, deliver func(int, []byte)) (err error) {
	w := n.workload
	if w.Durable {
		n.dir, err = os.MkdirTemp("", "hearsay-bench-")
		if err != nil {
			return err
		}
	}
	for topic := range w.Topics {
		n.names = append(n.names, TopicName(topic))
	}
	for i := range w.Nodes {
		options := []hearsay.Option{hearsay.Listen("/ip4/127.0.0.1/tcp/0"), hearsay.Memory(w.budget())}
		if w.Durable {
			options = append(options, hearsay.Dir(filepath.Join(n.dir, fmt.Sprint(i))))
		}
		node, err := hearsay.Open(ctx, options...)
		if err != nil {
			return err
		}
		n.nodes = append(n.nodes, node)
	}
	if err := n.connect(ctx); err != nil {
		return err
	}
	for i, node := range n.nodes {
		sub, err := node.Subscribe(ctx, n.names[0], hearsay.Also(n.names[1:]...), hearsay.SkipOwn())
		if err != nil {
			return err
		}
		n.readers.Go(func() {
			for event, err := range sub.Events(context.WithoutCancel(ctx)) {
				if err == nil { // a gap shows up as lost events
					deliver(i, event.Data)
				}
			}
		})
	}
	n.publishers = make([][]*hearsay.Publisher, w.Publishers)
	for i := range n.publishers {
		for _, name := range n.names {
			publisher, err := n.nodes[i].NewPublisher(name)
			if err != nil {
				return err
			}
			n.publishers[i] = append(n.publishers[i], publisher)
		}
	}
	return n.settle(ctx)
}

// settle waits, for a few minutes at most, until the nodes have stopped telling each other
// of their links and topics. A large network spaces those adverts out, so it must be quiet for longer.
func (n *Network) settle(ctx context.Context) error {
	const idleBytes = 4 << 10 // for each node and second: pings, mostly
	for quiet, waited := 0, 0; quiet < min(len(n.nodes)/16, 10) && waited < 180; waited++ {
		before := n.Sent()
		if !task.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
		quiet++
		if n.Sent()-before > uint64(idleBytes*len(n.nodes)) {
			quiet = 0
		}
	}
	return nil
}

func (n *Network) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for from, dials := range n.workload.Dials() {
		for _, to := range dials {
			if err := n.nodes[from].AddPeer(n.nodes[to].Addrs()[0]); err != nil {
				return err
			}
		}
	}
	for _, node := range n.nodes {
		for node.Status().Nodes < len(n.nodes) {
			if !task.Sleep(ctx, 20*poll) {
				return fmt.Errorf("waiting for the nodes to connect: %w", ctx.Err())
			}
		}
	}
	return nil
}

// Node returns a node, for a measurement that does more than publish.
func (n *Network) Node(i int) *hearsay.Node { return n.nodes[i] }

// Publish implements System.
func (n *Network) Publish(ctx context.Context, node, topic int, payload []byte) error {
	if n.workload.Sync {
		_, err := n.nodes[node].Publish(ctx, n.names[topic], payload)
		return err
	}
	return n.publishers[node][topic].Publish(ctx, payload)
}

// Flush implements System.
func (n *Network) Flush(ctx context.Context, node int) error {
	for _, publisher := range n.publishers[node] {
		if err := publisher.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Sent implements System.
func (n *Network) Sent() (bytes uint64) {
	for _, node := range n.nodes {
		bytes += node.Traffic().Out
	}
	return bytes
}

// Close closes all nodes at once, or those left would find new routes after each.
func (n *Network) Close() error {
	var closing sync.WaitGroup
	errs := make([]error, len(n.nodes))
	for i, node := range n.nodes {
		closing.Go(func() { errs[i] = node.Close() })
	}
	closing.Wait()
	n.readers.Wait()
	return errors.Join(append(errs, os.RemoveAll(n.dir))...)
}
