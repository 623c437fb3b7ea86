// Package playground runs a network for a person to break: real nodes on loopback,
// each with a data directory, a control socket and a dashboard, and the routes by
// which the playground's page watches and steers them.
//
// What the page publishes and reads is judged by the checker. Everything on disk
// is in one temporary directory, which Close removes.
package playground

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hearsay/hearsay/testnet"
)

// FirstTopic is the topic that every node subscribes to at the start.
const FirstTopic = "chat"

// gapNotice is enough for nodes to find each other over the slowest link that the page offers.
const gapNotice = 30 * time.Second

var errClosed = errors.New("the network has stopped; run hearsay testnet again")

// Playground is a running network. Its methods are safe for concurrent use.
type Playground struct {
	shape   string
	dir     string
	network *testnet.Network
	members []*member

	mu          sync.Mutex // held through each change, and each snapshot
	subscribers []*subscriber
	streams     []*stream
	serial      int
	closed      bool
}

// Open starts the nodes of a plan, and waits until they are connected. ctx bounds only this call.
func Open(ctx context.Context, plan Plan) (*Playground, error) {
	topology, err := plan.topology()
	if err != nil {
		return nil, err
	}
	p := &Playground{shape: plan.Shape}
	p.dir, err = os.MkdirTemp("", "hearsay-testnet-")
	if err != nil {
		return nil, fmt.Errorf("cannot make a directory for the nodes: %w; set TMPDIR to one that you can write to", err)
	}
	if err := p.start(ctx, topology, plan.JudgeGaps); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Playground) start(ctx context.Context, topology testnet.Topology, judgeGaps bool) (err error) {
	options := []testnet.Option{testnet.Dir(p.dir)}
	if judgeGaps {
		options = append(options, testnet.JudgeGaps(gapNotice))
	}
	for _, name := range topology.Nodes {
		p.members = append(p.members, &member{address: anyPort, leaf: slices.Contains(topology.Leaves, name)})
	}
	p.network, err = testnet.Open(ctx, topology, options...)
	if err != nil {
		return err
	}
	for i, node := range p.network.Nodes() {
		p.members[i].Node = node
		if err := p.members[i].serve(ctx); err != nil {
			return err
		}
		if err := p.subscribe(ctx, Order{Node: node.Name(), Pattern: FirstTopic, FromStart: true, Pace: fast}); err != nil {
			return err
		}
	}
	return nil
}

// Close stops the nodes and removes their directories.
func (p *Playground) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, s := range p.streams {
		s.stop()
	}
	for _, s := range p.subscribers {
		s.stop()
	}
	if p.network != nil {
		err = p.network.Close()
	}
	var closing sync.WaitGroup
	for _, m := range p.members {
		closing.Go(m.stopServing)
	}
	closing.Wait()
	return errors.Join(err, os.RemoveAll(p.dir))
}

func (p *Playground) member(name string) (*member, error) {
	for _, m := range p.members {
		if m.Node != nil && m.Name() == name {
			return m, nil
		}
	}
	return nil, fmt.Errorf("there is no node named %.80q; choose one of the network's", name)
}

func (p *Playground) runningMember(name string) (*member, error) {
	m, err := p.member(name)
	if err == nil && !m.Running() {
		err = fmt.Errorf("node %s is stopped; start it, or choose another", name)
	}
	return m, err
}
