// Package transport connects a node to its neighbours. It implements
// engine.Network and is the project's only user of libp2p.
//
// It promises:
//   - One stream to each neighbour, under /hearsay/NETWORK/1. The node with the
//     lower key opens it, so simultaneous dials cannot make two. It is opened
//     again when it ends, and moves from a relayed connection to a direct one.
//   - A peer that restarts is back within a second or two of dialling us, or of
//     the handler's next write to it, even if its old connection never closed.
//   - A connection is closed for silence, never for being slow, and an idle one
//     carries little but what the handler writes.
//   - Configured peers are redialled for ever. Unless discovery is on, nothing
//     else is dialled, and they only at the addresses given. The one exception is
//     the public address of a peer that is reached through a relay.
//   - Of two running nodes with one key, the first to connect is the neighbour.
//     The second is refused, and told why.
//   - Adverts spread by GossipSub, among neighbours only, at best effort.
//   - A peer that speaks none of this stays connected and is left alone.
//
// It does not read the stream: framing, and the verdict that a link has
// stalled, are the handler's.
package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/logging"
)

// ErrClosed is returned by calls on a Transport or PlainTopic that was closed.
var ErrClosed = errors.New("the transport is closed")

// Transport is one node's network. Its methods are safe for concurrent use.
type Transport struct {
	// These are fixed once New returns.
	cfg       Config
	log       *slog.Logger
	limits    *limits.Tally
	self      peer.ID
	protocol  protocol.ID
	room      int // for neighbours
	allow     map[peer.ID]bool
	announced []ma.Multiaddr
	relays    map[peer.ID]*reservation
	host      Host
	guarded   *guardedHost
	book      *addressBook // nil on a user's host
	gossip    *gossip
	discovery *discovery
	ctx       context.Context
	cancel    context.CancelFunc

	traffic       meter
	plain         plainRouter
	twins         twins
	started       atomic.Bool
	afar          atomic.Bool // the network reaches beyond loopback
	usesCircuits  atomic.Bool // the user has named a relay
	topicsChanged signal
	tasks         sync.WaitGroup

	life    sync.Mutex // held by Start and Close, and taken before mu
	handler engine.NetworkHandler
	release closers

	mu      sync.Mutex
	links   map[peer.ID]*link
	kept    map[peer.ID]*keptPeer
	topics  []identity.Topic // to seek in the DHT
	shunned shunList
}

var _ engine.Network = (*Transport)(nil)

// New binds the listeners. Nothing is dialled or served until Start.
func New(cfg Config) (*Transport, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	t := &Transport{
		cfg:      cfg,
		log:      cfg.Log,
		self:     idOf(cfg.Key.Node()),
		protocol: protocol.ID("/hearsay/" + cfg.Network + "/1"),
		room:     maxNeighbours,
		allow:    map[peer.ID]bool{},
		relays:   map[peer.ID]*reservation{},
		links:    map[peer.ID]*link{},
		kept:     map[peer.ID]*keptPeer{},
		shunned:  shunList{},
		twins:    twins{agents: map[network.Conn]string{}, contested: map[network.Conn]bool{}},

		topicsChanged: newSignal(),
	}
	if t.log == nil {
		t.log = logging.Logger("transport")
	}
	t.limits = limits.New(t.log, time.Now)
	for _, node := range cfg.Allow {
		t.allow[idOf(node)] = true
	}
	t.gossip, t.discovery = newGossip(t), newDiscovery(t)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	if err := t.build(); err != nil {
		_ = t.Close() // err is the one that explains
		return nil, err
	}
	return t, nil
}

func (t *Transport) build() error {
	if err := t.parseAnnounced(); err != nil {
		return err
	}
	for _, addr := range t.cfg.others(t.cfg.Relays) {
		if err := t.addRelay(addr); err != nil {
			return err
		}
	}
	if _, err := t.SetPeers(t.cfg.Peers); err != nil {
		return err
	}
	if t.cfg.Host != nil {
		t.host = t.cfg.Host
		t.guarded = &guardedHost{Host: t.host, t: t}
		t.release.add(t.guarded.withdraw)
		return nil
	}
	h, err := t.newHost()
	if err != nil {
		return err
	}
	t.host, t.guarded = h, &guardedHost{Host: h, t: t}
	t.release.add(h.Close)
	return t.listen()
}

// Start begins to dial, accept and gossip. If it fails, the Transport is closed.
func (t *Transport) Start(handler engine.NetworkHandler) error {
	t.life.Lock()
	defer t.life.Unlock()
	if t.ctx.Err() != nil {
		return ErrClosed
	}
	if t.handler != nil {
		return errors.New("the transport was started twice")
	}
	t.handler = handler
	if err := t.start(); err != nil {
		return t.shutDown(err)
	}
	return nil
}

func (t *Transport) start() error {
	if err := t.guarded.vacant(t.protocol); err != nil {
		return err
	}
	if err := t.gossip.start(); err != nil {
		return fmt.Errorf("start GossipSub: %w", err)
	}
	if err := t.watchConnections(); err != nil {
		return err
	}
	if t.cfg.RelayService {
		if err := t.serveCircuits(); err != nil {
			return err
		}
	}
	if t.cfg.DHT {
		if err := t.startDHT(); err != nil {
			return err
		}
	}
	if t.cfg.MDNS {
		if err := t.startMDNS(); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.started.Store(true)
	if t.cfg.Discover || t.cfg.MDNS || t.cfg.DHT {
		t.tasks.Go(t.discovery.run)
	}
	for _, r := range t.relays {
		t.tasks.Go(r.run)
	}
	for _, k := range t.kept {
		t.tasks.Go(k.run)
	}
	return nil
}

// Close ends every stream and returns once no handler call is running, so a
// handler must not call it. It may be called again.
func (t *Transport) Close() error {
	t.life.Lock()
	defer t.life.Unlock()
	return t.shutDown(nil)
}

func (t *Transport) shutDown(cause error) error {
	t.mu.Lock()
	t.cancel() // under mu, so that no task starts once we wait
	t.mu.Unlock()
	err := t.release.after(cause)
	t.tasks.Wait()
	return err
}

// enter counts the caller as a task, unless we are closing. The caller then calls t.tasks.Done.
func (t *Transport) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.tasks.Add(1)
	return true
}

// spawn runs task on a goroutine that Close waits for, unless we are closing.
func (t *Transport) spawn(task func()) {
	if t.enter() {
		go func() {
			defer t.tasks.Done()
			task()
		}()
	}
}
