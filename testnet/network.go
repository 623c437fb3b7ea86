package testnet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/tools/proxy"
	"github.com/hearsay/hearsay/testnet/check"
)

// historyLimit is how many of the latest publishes the checker remembers, at a few hundred bytes each.
const historyLimit = 100_000

// Network is a running topology. Its methods, and those of its nodes, are safe for concurrent use.
type Network struct {
	config  config
	scratch string // holds the keys of nodes on simulated disks
	nodes   []*Node
	links   []*link
	history check.History
	reach   reach
	works   works

	mu            sync.Mutex
	topics        map[identity.Topic]string // what the history calls each
	subscriptions []*Subscription           // the open and the suspended ones
}

// Open starts the nodes and waits until every link is connected. ctx bounds only this call.
func Open(ctx context.Context, topology Topology, options ...Option) (*Network, error) {
	n := &Network{topics: map[identity.Topic]string{}, works: works{byID: map[workID]*work{}}}
	n.config = config{byName: map[string][]hearsay.Option{}, timeout: time.Minute}
	for _, option := range options {
		option(&n.config)
	}
	n.reach.able, n.reach.blocked = map[*Node]*check.Node{}, map[*link]bool{}
	n.history.Limit = historyLimit
	if n.config.judgeGaps {
		n.history.JudgeGaps(time.Now, n.config.notice)
	}
	if err := n.start(ctx, topology); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Network) start(ctx context.Context, topology Topology) (err error) {
	if err := topology.validate(); err != nil {
		return err
	}
	switch c := n.config; {
	case c.notice < 0:
		return fmt.Errorf("JudgeGaps has a notice of %v, which is negative; give a few seconds", c.notice)
	case c.inMemory && c.dir != "":
		return errors.New("nodes cannot both be InMemory and have a Dir; drop one of the two")
	case !c.inMemory && c.dir == "":
		n.scratch, err = os.MkdirTemp("", "testnet")
		if err != nil {
			return err
		}
	}
	for _, name := range topology.Nodes {
		n.nodes = append(n.nodes, newNode(n, name, slices.Contains(topology.Leaves, name)))
	}
	if err := n.checkNames(slices.Sorted(maps.Keys(n.config.byName))...); err != nil {
		return err
	}
	for _, pair := range topology.Links {
		i, j := slices.Index(topology.Nodes, pair[0]), slices.Index(topology.Nodes, pair[1])
		l := &link{listener: n.nodes[min(i, j)], dialer: n.nodes[max(i, j)]}
		if l.listener.leaf {
			l.listener, l.dialer = l.dialer, l.listener
		}
		l.Proxy, err = proxy.Open(ctx, proxy.Conditions{})
		if err != nil {
			return fmt.Errorf("linking %s and %s: %w", pair[0], pair[1], err)
		}
		n.links, l.listener.links, l.dialer.links = append(n.links, l), append(l.listener.links, l), append(l.dialer.links, l)
	}
	for _, leaves := range []bool{false, true} {
		for _, node := range n.nodes {
			if node.leaf != leaves {
				continue
			}
			if err := node.Restart(ctx); err != nil {
				return err
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.timeout)
	defer cancel()
	return poll(ctx, func() error {
		for _, l := range n.Links() {
			if !l.Connected {
				return fmt.Errorf("%s and %s did not connect; check that their options agree", l.A, l.B)
			}
		}
		return nil
	})
}

// Close stops the nodes for good, and removes what was not kept in a [Dir]. The verdict stays readable.
func (n *Network) Close() error {
	errs := make([]error, len(n.nodes))
	var closing sync.WaitGroup
	for i, node := range n.nodes {
		closing.Go(func() { errs[i] = node.retire() })
	}
	closing.Wait()
	for _, l := range n.links {
		l.Close()
	}
	return errors.Join(append(errs, os.RemoveAll(n.scratch))...)
}

// Nodes returns the nodes, in the topology's order.
func (n *Network) Nodes() []*Node { return slices.Clone(n.nodes) }

// Node returns the node of that name.
func (n *Network) Node(name string) (*Node, error) {
	for _, node := range n.nodes {
		if node.name == name {
			return node, nil
		}
	}
	return nil, fmt.Errorf("the topology has no node named %.80q", name)
}

func (n *Network) checkNames(names ...string) error {
	for _, name := range names {
		if _, err := n.Node(name); err != nil {
			return err
		}
	}
	return nil
}

// poll returns nil once try does, or its last error when ctx ends.
func poll(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w\n(%w)", err, ctx.Err())
		}
		task.Sleep(ctx, 10*time.Millisecond)
	}
}
