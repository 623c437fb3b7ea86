package testnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/internal/node/wiring"
	"github.com/hearsay/hearsay/internal/protocol/roster"
	"github.com/hearsay/hearsay/internal/storage/store/storetest"
	"github.com/hearsay/hearsay/internal/tools/proxy"
	"github.com/hearsay/hearsay/testnet/check"
)

// ErrDown means that a node has stopped or crashed.
var ErrDown = errors.New("the node is down; restart it first")

// Node is one place in the topology, through all its restarts.
type Node struct {
	net   *Network
	name  string
	leaf  bool
	dir   string
	links []*link
	life  atomic.Pointer[life] // the latest

	mu        sync.Mutex // held while the node starts or stops
	options   []hearsay.Option
	disk      *storetest.Disk // nil unless simulated
	diskState Disk
	retired   bool
}

// life is a node from a start to a stop.
type life struct {
	*hearsay.Node
	record   *check.Node
	settings settings // as record was told
	over     atomic.Bool
}

func newNode(net *Network, name string, leaf bool) *Node {
	n := &Node{net: net, name: name, leaf: leaf}
	n.options = []hearsay.Option{hearsay.Name(cmp.Or(roster.NameFrom(name), "?")), hearsay.Logger(slog.New(slog.DiscardHandler))}
	if leaf {
		n.options = append(n.options, hearsay.Leaf())
	} else {
		n.options = append(n.options, hearsay.Listen("/ip4/127.0.0.1/tcp/0"))
	}
	if net.config.inMemory {
		n.options = append(n.options, hearsay.Keys(identity.NewKey(), identity.Key{}))
	} else {
		n.dir = filepath.Join(cmp.Or(net.config.dir, net.scratch), name)
		n.options = append(n.options, hearsay.Dir(n.dir))
		if earlier, _ := os.ReadDir(n.dir); len(earlier) > 0 {
			net.history.AllowUnrecorded()
		}
	}
	if net.scratch != "" {
		n.disk = diskWith(n.dir)
	}
	n.options = slices.Concat(n.options, net.config.each, net.config.byName[name])
	return n
}

// Name returns the node's name in the topology.
func (n *Node) Name() string { return n.name }

// Dir returns the node's data directory if the network has a [Dir], and otherwise nothing.
func (n *Node) Dir() string {
	if n.net.config.dir == "" {
		return ""
	}
	return n.dir
}

// Running reports whether the node is up.
func (n *Node) Running() bool {
	_, err := n.running()
	return err == nil
}

func (n *Node) running() (*life, error) {
	if l := n.life.Load(); l != nil && !l.over.Load() {
		return l, nil
	}
	return nil, fmt.Errorf("%s: %w", n.name, ErrDown)
}

// Status returns the node's status. While the node is down it has only ID and Publisher.
func (n *Node) Status() hearsay.Status {
	l := n.life.Load()
	if l.over.Load() {
		return hearsay.Status{ID: l.ID(), Publisher: l.PublisherID()}
	}
	return l.Status()
}

// Hearsay returns the node itself, which is closed once it stops or crashes and
// replaced when it restarts. What goes through it is not recorded, so from this
// call on the checker takes events on trust that it did not see published.
func (n *Node) Hearsay() *hearsay.Node {
	n.net.history.AllowUnrecorded()
	return n.life.Load().Node
}

// Stop closes the node in good order, and its subscriptions with it. If it is down, nothing happens.
func (n *Node) Stop() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.stop(false)
}

func (n *Node) retire() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.retired = true
	return n.stop(false)
}

func (n *Node) stop(crashed bool) error {
	l := n.life.Load()
	if l == nil || l.over.Load() {
		return nil
	}
	n.net.works.disturb()
	sound := !crashed && n.diskState == Healthy && !errors.Is(l.Health(), hearsay.ErrStoreFailed)
	l.over.Store(true)
	n.net.noteNode(n, nil)
	err := l.Close()
	n.setLinkEnds(false, "")
	n.net.endSubscriptions(l)
	n.net.works.endWorkers(l, sound && err == nil)
	if n.dir == "" {
		l.record.Vanish()
	}
	if err != nil {
		return fmt.Errorf("stopping %s: %w", n.name, err)
	}
	return nil
}

// Crash stops the node with no word to its peers, which see their connections
// close. A simulated disk loses power: it keeps what was synced and a random part
// of the rest. A real directory is closed in good order.
func (n *Node) Crash() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.Running() {
		n.crash()
	}
}

func (n *Node) crash() {
	n.net.works.disturb()
	n.net.noteNode(n, nil)
	// Syncs end first, so that a node which sends or acknowledges too early gets the chance to.
	if n.disk != nil {
		n.disk.FailSyncs(true)
	}
	n.setLinkEnds(false, "")
	if n.disk != nil {
		n.disk.FailWrites(true)
	}
	_ = n.stop(true) // it complains of the disk
	if n.disk != nil {
		n.disk, n.diskState = n.disk.PowerLoss(rand.Uint64(), 50*rand.N(3)), Healthy
	}
}

// Restart starts the node again, after crashing it if it is up. The options are
// added to those it had. It does not wait for the links to connect.
func (n *Node) Restart(ctx context.Context, options ...hearsay.Option) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.retired {
		return fmt.Errorf("starting %s: the network is closed", n.name)
	}
	if n.Running() {
		n.crash()
	}
	options = slices.Concat(n.options, options)
	node, err := hearsay.Open(ctx, append(slices.Clone(options), option.Make[hearsay.Option](n.wire))...)
	if err != nil {
		return fmt.Errorf("starting %s: %w", n.name, err)
	}
	next, last := &life{Node: node, settings: settingsOf(options)}, n.life.Load()
	target := proxy.Target(node.Addrs())
	switch {
	case target == "" && !n.leaf:
		err = errors.New("it has no TCP address on loopback; drop the option that hides it")
	case last != nil && last.ID() != node.ID():
		err = errors.New("its identity has changed, so its peers would refuse it; keep its node key")
	}
	if err != nil {
		return errors.Join(fmt.Errorf("starting %s: %w", n.name, err), node.Close())
	}
	if last != nil && n.dir != "" && last.PublisherID() == node.PublisherID() {
		next.record, next.settings = last.record, next.settings.loosest(last.settings)
	} else {
		next.record = n.net.history.Node(n.name, node.PublisherID())
	}
	next.record.Describe(next.settings.keepsAll, next.settings.gapAfter)
	n.options = options
	n.life.Store(next)
	n.setLinkEnds(true, target)
	n.noteState()
	return nil
}

// noteState tells the checker whether the node can serve and relay. It needs n.mu.
func (n *Node) noteState() {
	var record *check.Node
	if l, err := n.running(); err == nil && n.diskState == Healthy && !errors.Is(l.Health(), hearsay.ErrStoreFailed) {
		record = l.record
	}
	n.net.noteNode(n, record)
}

// wire is the option that attaches a node to its disk and its links.
func (n *Node) wire(c *wiring.Config) {
	if n.disk != nil {
		c.Store.FS = n.disk
	}
	for _, l := range n.links {
		if l.dialer == n {
			c.Transport.Peers = append(c.Transport.Peers, l.Multiaddr(l.listener.life.Load().ID()))
		}
	}
}

// setLinkEnds tells the node's links whether it is up, and where it listens.
func (n *Node) setLinkEnds(up bool, target string) {
	for _, l := range n.links {
		l.Set(func(c *proxy.Conditions) {
			if l.listener == n {
				c.Target = target
			} else {
				c.DialerDown = !up
			}
		})
	}
}
