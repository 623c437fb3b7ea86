package protocol

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/roster"
)

// tickEvery is the longest that a node with neighbours goes without looking at its timers.
const tickEvery = 250 * millisecond

// Node is the protocol state of one PubSub engine.
type Node struct {
	cfg    Config
	self   identity.Node
	engine identity.Engine
	random *rand.Rand

	now  int64
	wake int64 // when tick must next run
	out  Output

	links  []*link // in order of key
	byPeer map[identity.Node]*link

	topics     []*topic
	byTopic    map[identity.Topic]*topic
	dirty      []*topic
	heardHeads int // in all topics
	members    int // topics that are the node's own
	queued     int // bytes of publishes that are not yet sealed
	// parked is this node's last event on each topic whose log it has dropped.
	parked    map[identity.Topic]wire.Mark
	patterns  map[string][]byte
	surveyor  surveyor
	transfers transfers
	roster    *roster.Roster
	receipts  receiptExchange

	atlas
	storage
	restart
	refusals engine.Refusals
	limits   *limits.Tally
	twin     twin
}

// Output is what the caller must do after a Flush.
type Output struct {
	// Ready are the neighbours for which Fill has frames.
	Ready []identity.Node
	// Drop are the neighbours whose streams must be closed.
	Drop []Drop
	// Gossip are adverts to spread.
	Gossip []wire.Advert
	// Notices are notifications and *messages.P2PMessage, for the Router.
	Notices []any
	// Calls are callbacks that the caller gave, to be run in order.
	Calls []func()
	// NodesChanged says that KnownNodes may have news.
	NodesChanged bool
	// Commit says that TakeCommit has something.
	Commit bool
	// Wake is the latest time for the next Flush.
	Wake int64
}

// Drop is a neighbour to part with, and why.
type Drop struct {
	Peer identity.Node
	Err  error
}

// New returns a node with the state that cfg.Store holds, at time now.
func New(cfg Config, now int64) (*Node, error) {
	cfg.setDefaults()
	n := &Node{
		cfg: cfg, self: cfg.NodeKey.Node(), engine: cfg.Key.Engine(), now: now, wake: now,
		random: rand.New(rand.NewChaCha8(cfg.Seed)),
		byPeer: map[identity.Node]*link{}, byTopic: map[identity.Topic]*topic{}, parked: map[identity.Topic]wire.Mark{}, patterns: map[string][]byte{},
		atlas:   atlas{directory: directory.New(), kept: map[wire.AdvertKey]bool{}, selfStale: true, sweepAt: now + sweepEvery},
		storage: storage{disk: journal.NewDisk(cfg.Store, cfg.CacheBytes)},
	}
	n.epoch = n.random.Uint64()
	n.roster, n.receipts = roster.New(), receiptExchange{n: n}
	n.limits = limits.New(cfg.Log, func() time.Time { return time.Unix(0, n.now) })
	if err := n.load(); err != nil {
		return nil, err
	}
	n.advertiseSelf()
	n.redraw()
	return n, nil
}

// Advance sets the time for the calls that follow. It never goes back.
func (n *Node) Advance(now int64) { n.now = max(n.now, now) }

// MustFlush reports whether a Cursor's Read has left something for Flush to do.
func (n *Node) MustFlush() bool { return len(n.dirty) > 0 }

// Flush acts on the calls made since the last Flush, and on the timers that are due.
func (n *Node) Flush() Output {
	if n.now >= n.wake {
		n.tick()
	}
	for more := true; more; more = len(n.dirty) > 0 {
		for len(n.dirty) > 0 { // serving one can dirty another
			dirty := n.dirty
			n.dirty = nil
			for _, t := range dirty {
				t.service()
			}
		}
		n.enforceTotal()
		n.refreshAtlas()
		n.saveRoster()
		if !n.disk.Durable() && n.hasCommit() {
			n.TakeCommit()
			n.Committed(nil)
		}
	}
	out := n.out
	out.Commit, out.Wake = n.hasCommit(), n.wake
	n.out = Output{}
	return out
}

func (n *Node) tick() {
	late, patience := n.now-n.wake, n.commonPatience()
	n.wake = n.now + 4*tickEvery
	if len(n.links) > 0 {
		n.wake = n.now + tickEvery
	}
	for _, l := range n.links {
		l.tick(late, patience)
	}
	for _, t := range n.topics {
		if n.due(t.due) {
			t.touch()
		}
	}
	n.surveyNext()
	n.receipts.tick()
	n.transfers.trim(n.now)
	if n.due(n.sweepAt) {
		n.sweep(false)
	}
}

// due reports whether time at has come, and otherwise sets a timer for it.
func (n *Node) due(at int64) bool {
	if at <= n.now {
		return true
	}
	n.wake = min(n.wake, at)
	return false
}

func (n *Node) notify(notice any) { n.out.Notices = append(n.out.Notices, notice) }

// overLimit counts something from a peer that met a full table or queue.
func (n *Node) overLimit(limit limits.Name, message string) {
	n.refusals.OverLimit++
	n.limits.Note(limit, message)
}

func (n *Node) call(f func()) { n.out.Calls = append(n.out.Calls, f) }

// Stop refuses further publishes, and answers those that have not been sealed.
// The caller then stores what is left to commit, and calls Close.
func (n *Node) Stop() {
	n.stopped = true
	for _, t := range n.topics {
		t.unsealed = t.fail(t.unsealed, engine.ErrClosed)
		t.heard.save()
		if t.followUntil != 0 { // or a node whose lives are all short would follow it for good
			t.follow(false)
		}
	}
}

// Close answers everything that still waits, and ends every cursor.
func (n *Node) Close() {
	n.Stop()
	for _, t := range n.topics {
		t.confirm()
		t.failBatches(engine.ErrClosed)
		for _, c := range slices.Clone(t.cursors) {
			if !c.isStored() {
				c.fail(engine.ErrClosed)
			}
		}
	}
	for _, done := range slices.Concat(n.afterThis, n.afterNext) {
		n.call(func() { done(engine.ErrClosed) })
	}
	n.afterThis, n.afterNext = nil, nil
}
