// Package runner is the body of the PubSub engine. It runs the state machine of package protocol:
// one lock around it, a reader and a writer for each neighbour, and one goroutine each for the
// mailbox, the store, the timers and the notifications. A run goes from a reader to the
// writers and the cursors with no queue between.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/logging"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/internal/protocol/roster"
	"github.com/hearsay/hearsay/internal/runner/mux"
	"github.com/hearsay/hearsay/messages"
)

const mailboxSize = 1024

// Config is what a PubSub is made from. Package pubsub describes the fields.
type Config struct {
	protocol.Config
	Network engine.Network
}

// PubSub is an [engine.PubSub], where its mail is described. Its methods are safe for concurrent use.
type PubSub struct {
	cfg    Config
	engine *engine.Engine
	clock  clock

	ctx       context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	committed chan struct{} // closed when the committer has ended
	closeOnce sync.Once
	closeErr  error

	commit, retime, notify signal
	shared                 mux.Shared

	mu       sync.Mutex
	node     *protocol.Node
	links    map[identity.Node]*link
	caughtUp sync.Cond // the store's backlog has shrunk
	timerAt  int64
	notices  noticeQueue
	attached bool
	closing  bool
	calls    []func()
	calling  bool
	// nodesChanged, unless nil, is closed when the known nodes next change.
	nodesChanged chan struct{}
}

var _ engine.PubSub = (*PubSub)(nil)

// signal wakes one goroutine. Raising it twice is raising it once.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New returns an engine with the state that cfg.Store holds. It does nothing until a Router attaches it.
func New(cfg Config) (*PubSub, error) {
	if cfg.Key.IsZero() || cfg.NodeKey.IsZero() {
		return nil, errors.New("pubsub: Config needs Key and NodeKey; make them with identity.NewKey")
	}
	if r := cfg.Retention; r.Bytes < 0 || r.TotalBytes < 0 || r.RelayBytes < 0 || r.Age < 0 || cfg.GapAfter < 0 {
		return nil, errors.New("pubsub: retention and GapAfter cannot be negative; leave them zero for the defaults")
	}
	var err error
	if cfg.Name != "" {
		if cfg.Name, err = roster.CleanName(cfg.Name); err != nil {
			return nil, err
		}
	}
	if cfg.Log == nil {
		cfg.Log = logging.Logger("hearsay/pubsub")
	}
	p := &PubSub{
		cfg: cfg, engine: engine.New(cfg.Key, mailboxSize), links: map[identity.Node]*link{},
		commit: make(signal, 1), retime: make(signal, 1), notify: make(signal, 1), committed: make(chan struct{}),
	}
	p.caughtUp.L = &p.mu
	core := cfg.Config
	core.AwaitPeers = cfg.AwaitPeers && !cfg.NewKey && cfg.Network != nil
	_, _ = rand.Read(core.Seed[:]) // documented never to fail
	if p.node, err = protocol.New(core, p.clock.now()); err != nil {
		return nil, err
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// Engine returns the mailbox, and the identity that signs this node's events.
func (p *PubSub) Engine() *engine.Engine { return p.engine }

// Attach starts the engine and its Network. router.New calls it, and it works only once.
func (p *PubSub) Attach(router *engine.Engine) error {
	p.mu.Lock()
	refused := p.attached || p.closing
	if !refused {
		p.attached = true
		p.engine.Start(p.handle)
		p.workers.Go(p.runTimers)
		p.workers.Go(func() { p.runNotices(router) })
		go p.runCommits()
	}
	p.mu.Unlock()
	if refused {
		return errors.New("pubsub: the engine is closed, or already has a Router; make one for each")
	}
	if err := p.Announce(messages.NewEngineAdvert(p.cfg.Key, p.cfg.NodeKey.Node(), time.Now())); err != nil || p.cfg.Network == nil {
		return err
	}
	if err := p.cfg.Network.Start(handler{p}); err != nil {
		return fmt.Errorf("starting the network: %w", err)
	}
	return nil
}

// Close stores what has been accepted, answers everything that waits, and closes the Network.
func (p *PubSub) Close() error {
	p.closeOnce.Do(func() {
		p.engine.Close()
		var attached bool
		p.do(func() {
			p.node.Stop()
			p.closing, attached = true, p.attached
			p.caughtUp.Broadcast()
		})
		p.cancel()
		if p.cfg.Network != nil {
			p.closeErr = p.cfg.Network.Close()
		}
		if p.commit.raise(); attached {
			<-p.committed
		}
		p.do(p.node.Close)
		p.workers.Wait()
	})
	return p.closeErr
}

// do runs change on the state machine, and carries out what follows from it.
func (p *PubSub) do(change func()) { p.step(change, false) }

// visit is do on a caller's goroutine. The caller may hold a lock that somebody's
// callback wants, so callbacks are left to the timers' goroutine while there is one.
func (p *PubSub) visit(change func()) { p.step(change, true) }

func (p *PubSub) step(change func(), visiting bool) {
	p.mu.Lock()
	p.node.Advance(p.clock.now())
	change()
	out := p.node.Flush()
	for _, peer := range out.Ready {
		if l := p.links[peer]; l != nil {
			l.ready.raise()
		}
	}
	for _, drop := range out.Drop {
		if l := p.links[drop.Peer]; l != nil {
			l.cancel(drop.Err)
		}
	}
	if out.Commit {
		p.commit.raise()
	}
	if out.Wake < p.timerAt {
		p.timerAt = out.Wake
		p.retime.raise()
	}
	if out.NodesChanged && p.nodesChanged != nil {
		close(p.nodesChanged)
		p.nodesChanged = nil
	}
	if len(out.Notices) > 0 {
		p.notices.add(out.Notices)
		p.notify.raise()
	}
	p.calls = append(p.calls, out.Calls...)
	if visiting && p.attached && !p.closing {
		if len(out.Calls) > 0 {
			p.retime.raise()
		}
		p.mu.Unlock()
	} else {
		p.runCalls()
	}
	if p.cfg.Network != nil {
		for _, advert := range out.Gossip {
			p.cfg.Network.Gossip(advert.Bytes())
		}
	}
}

// runCalls releases the lock, and runs callbacks outside it. One goroutine at a
// time does so, which keeps receipts in order and lets a callback call back in.
func (p *PubSub) runCalls() {
	if p.calling {
		p.mu.Unlock()
		return
	}
	for len(p.calls) > 0 {
		calls := p.calls
		p.calls, p.calling = nil, true
		p.mu.Unlock()
		for _, call := range calls {
			call()
		}
		p.mu.Lock()
	}
	p.calling = false
	p.mu.Unlock()
}

// await starts something that the state machine finishes later, and waits for it.
func (p *PubSub) await(ctx context.Context, start func(done func(error)) error) (err error) {
	result := make(chan error, 1)
	p.visit(func() {
		if err = engine.ErrClosed; !p.closing {
			err = start(func(err error) { result <- err })
		}
	})
	if err != nil {
		return err
	}
	select {
	case err = <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
