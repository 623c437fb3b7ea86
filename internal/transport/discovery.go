package transport

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	maxLeads = 1024 // from each source
	// A neighbour that leaves the writes of this many beats unanswered is replaced without waiting for its end.
	maxUnanswered = 3
)

// Candidate is a node that this one could connect to.
type Candidate struct {
	Node identity.Node
	// Addrs holds multiaddrs, with or without the final /p2p/ID. Unusable ones are skipped.
	Addrs []string
	// Preferred says that the node shares a topic with this one.
	Preferred bool
}

type source int

const (
	fromAdverts source = iota
	fromMDNS
	fromDHT
	sources
)

// discovery runs a chooser over the leads of every source.
type discovery struct {
	t          *Transport
	wake       task.Signal
	offMachine atomic.Bool // the network reaches beyond loopback

	mu      sync.Mutex
	found   [sources]map[peer.ID]lead
	merged  map[peer.ID]lead
	chooser chooser
}

func newDiscovery(t *Transport) *discovery {
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	return &discovery{t: t, wake: task.NewSignal(), chooser: chooser{random: random, attempts: map[peer.ID]*attempt{}}}
}

// Suggest replaces the nodes that discovery chooses among, and does nothing
// without Config.Discover. It does not block. The node keeps about eight
// neighbours, and up to eight that are Preferred. It never drops one to make room.
//
// A loopback address means something only on its own machine, and an advert does
// not say where it came from. So these are dialled only until some neighbour or
// candidate shows an address beyond loopback.
func (t *Transport) Suggest(candidates []Candidate) {
	if !t.cfg.Discover {
		return
	}
	// Past the limit, all nodes must not keep the same few.
	candidates = slices.Clone(candidates)
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	leads := map[peer.ID]lead{}
	for _, preferred := range []bool{true, false} {
		for _, c := range candidates {
			if c.Preferred == preferred && len(leads) < maxLeads {
				id := idOf(c.Node)
				leads[id] = lead{parseLead(id, c.Addrs), preferred}
			}
		}
	}
	t.discovery.offer(fromAdverts, leads)
}

func parseLead(id peer.ID, texts []string) (addrs []ma.Multiaddr) {
	for _, text := range texts[:min(len(texts), maxPeerAddrs)] {
		if full, err := parseMultiaddr(text, ""); err == nil {
			if addr, named := peer.SplitAddr(full); len(addr) > 0 && (named == "" || named == id) {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// offer replaces the leads of one source. The caller must not change the map afterwards.
func (d *discovery) offer(from source, leads map[peer.ID]lead) {
	for _, l := range leads {
		d.noteOffMachine(l.addrs...)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.found[from], d.merged = leads, map[peer.ID]lead{}
	for _, found := range d.found {
		for id, l := range found {
			if id != d.t.self && d.t.admission.allowed(id) {
				other := d.merged[id]
				d.merged[id] = lead{slices.Concat(other.addrs, l.addrs), other.preferred || l.preferred}
			}
		}
	}
	d.wake.Raise()
}

func (d *discovery) removed(id peer.ID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.merged[id]; known || d.chooser.attempts[id] != nil {
		d.chooser.removed(time.Now(), id)
	}
}

func (d *discovery) run() {
	ticks := time.Tick(dialPatience / 2)
	for {
		peers := d.peerStates()
		d.mu.Lock()
		chosen := d.chooser.choose(time.Now(), d.merged, peers)
		d.mu.Unlock()
		for id, l := range chosen {
			d.t.tasks.Go(func() { d.dial(id, l) })
		}
		select {
		case <-d.t.ctx.Done():
			return
		case <-d.wake:
		case <-ticks:
		}
	}
}

func (d *discovery) dial(id peer.ID, l lead) {
	t := d.t
	addrs := d.reachable(l.addrs)
	failed := len(addrs) == 0
	if !failed {
		if _, err := t.dial(t.ctx, id, addrs); err != nil && t.ctx.Err() == nil {
			failed = true
			node, _ := nodeOf(id)
			t.handler.ConnectFailed(node, withID(addrs[0], id), err)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.chooser.dialled(time.Now(), id, failed)
	d.wake.Raise()
}

func (d *discovery) peerStates() map[peer.ID]peerState {
	t := d.t
	t.mu.Lock()
	defer t.mu.Unlock()
	peers := make(map[peer.ID]peerState, len(t.links))
	for id := range t.kept {
		peers[id] = peerState{offLimits: true}
	}
	for id, l := range t.links {
		p := peerState{offLimits: true}
		if s := l.session; s != nil && !s.leaf && !s.conn.IsClosed() && s.unanswered.Load() < maxUnanswered {
			p.neighbour, p.dialled = true, s.conn.Stat().Direction == network.DirOutbound
		}
		peers[id] = p
	}
	return peers
}

// noteOffMachine records for good that the network reaches beyond loopback, if addrs show it.
func (d *discovery) noteOffMachine(addrs ...ma.Multiaddr) {
	if beyondLoopback(addrs) {
		d.offMachine.Store(true)
	}
}

// reachable returns those of some learnt addresses that are worth a dial.
func (d *discovery) reachable(addrs []ma.Multiaddr) []ma.Multiaddr {
	d.noteOffMachine(addrs...)
	return slices.DeleteFunc(slices.Clone(addrs), func(addr ma.Multiaddr) bool {
		return d.offMachine.Load() && loopback(addr) || checkDialable("", addr) != nil || d.t.cfg.checkSecret("", addr) != nil
	})
}
