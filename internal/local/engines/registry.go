// Package engines keeps a node's local engines, fills their mailboxes, and carries messages addressed to one engine or node.
package engines

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/internal/local/shared"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// maxEngines is the most local engines.
const maxEngines = 1024

// ErrRegistered means that an engine with that identity is already on the node.
var ErrRegistered = errors.New("already registered")

// Options are router.EngineOptions, which describes them.
type Options struct {
	Notifications, NodeMessages, Batches bool
	// Public turns a *delivery.Notice into the error that the engine gets.
	Public func(error) error
}

type localEngine struct {
	*engine.Engine
	Options
	reader  *delivery.Subscription
	stop    context.CancelFunc
	stopped chan struct{}
	// missed counts the notifications that it did not get, and has yet to be told of.
	missed     atomic.Int64
	missedMore chan struct{}
}

// Registry holds the local engines. Its methods are safe for concurrent use.
type Registry struct {
	env     *shared.Env
	readers *delivery.Registry

	changing sync.Mutex // held while an engine comes or goes, which keeps its adverts in order
	mu       sync.Mutex
	byID     map[identity.Engine]*localEngine
}

// NewRegistry returns a Registry with no engines.
func NewRegistry(env *shared.Env, readers *delivery.Registry) *Registry {
	return &Registry{env: env, readers: readers, byID: map[identity.Engine]*localEngine{}}
}

// Register makes e a local engine and tells the network where it lives.
func (r *Registry) Register(e *engine.Engine, options Options) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	r.mu.Lock()
	taken, full := r.byID[e.ID()] != nil, len(r.byID) >= maxEngines
	r.mu.Unlock()
	switch {
	case r.env.Closing.Load():
		return shared.ErrClosed
	case taken || e.ID() == r.env.Self.ID() || e.ID() == r.env.Publisher:
		return fmt.Errorf("%s is %w; give each engine its own key", e.ID(), ErrRegistered)
	case full:
		return r.env.Limits.Refuse(limits.Engines, "the node has %d engines; close one first", maxEngines)
	}
	if err := r.env.PubSub.Announce(messages.NewEngineAdvert(e.Key(), r.env.Node(), time.Now())); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(r.env.Ctx)
	local := &localEngine{Engine: e, Options: options, reader: r.readers.OpenForEngine(e.ID()), stop: stop, stopped: make(chan struct{})}
	if options.Notifications {
		local.missedMore = make(chan struct{}, 1)
		r.env.Background.Go(func() { r.reportMissed(ctx, local) })
	}
	r.mu.Lock()
	r.byID[e.ID()] = local
	r.mu.Unlock()
	r.env.Background.Go(func() {
		defer close(local.stopped)
		defer r.removeEngine(local)
		r.forwardTopics(ctx, local)
	})
	return nil
}

// Unregister ends an engine's subscriptions and tells the network that it has left.
// It does not close the engine.
func (r *Registry) Unregister(id identity.Engine) {
	if e := r.get(id); e != nil {
		e.stop()
		<-e.stopped
	}
}

func (r *Registry) removeEngine(e *localEngine) {
	e.stop()
	r.changing.Lock()
	defer r.changing.Unlock()
	r.mu.Lock()
	delete(r.byID, e.ID())
	r.mu.Unlock()
	e.reader.Close()
	if err := r.env.PubSub.Announce(messages.NewEngineAdvert(e.Key(), identity.Node{}, time.Now())); err != nil {
		r.env.Log.Debug("cannot announce that an engine has left", "engine", e.ID(), "error", err)
	}
}

func (r *Registry) get(id identity.Engine) *localEngine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id]
}

func (r *Registry) with(wants func(Options) bool) (engines []*localEngine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.byID {
		if wants(e.Options) {
			engines = append(engines, e)
		}
	}
	return engines
}

// forwardTopics moves an engine's topics into its mailbox, at the engine's pace, until the engine leaves.
func (r *Registry) forwardTopics(ctx context.Context, e *localEngine) {
	const batchEvents, batchBytes = 1024, 1 << 20
	var batch []messages.EngineMessage
	var size int
	var postErr error
	post := func(body any) {
		if postErr == nil {
			postErr = r.env.Self.Send(ctx, e.Engine, body)
		}
	}
	flush := func() {
		if len(batch) > 0 {
			post(engine.Batch{Messages: batch})
		}
		batch, size = nil, 0
	}
	for postErr == nil {
		var event delivery.Event
		err := e.reader.Next(ctx, e.Done(), &event)
		switch m := event.Message(); {
		case delivery.GoesOn(err):
			flush()
			post(e.Public(err))
		case err != nil:
			return
		case !e.Batches:
			post(m)
		default:
			if len(batch) > 0 && batch[0].Dst != m.Dst {
				flush()
			}
			batch, size = append(batch, m), size+len(m.Body)
			if len(batch) >= batchEvents || size >= batchBytes || !e.reader.More() {
				flush()
			}
		}
	}
}

// offer puts messages addressed to e in its mailbox, without waiting.
func (r *Registry) offer(e *localEngine, msgs []messages.EngineMessage) (err error) {
	taken := 0
	if e.Batches {
		err = e.TryPost(engine.Mail{From: r.env.Self.ID(), Body: engine.Batch{Messages: msgs}})
	} else {
		for ; taken < len(msgs); taken++ {
			if err = e.TryPost(engine.Mail{From: r.env.Self.ID(), Body: msgs[taken]}); err != nil {
				break
			}
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, engine.ErrClosed):
		r.env.Refusals.Unroutable.Add(uint64(len(msgs) - taken))
		err = fmt.Errorf("%w to %s: it has been closed", messages.ErrNoRoute, e.ID())
	default:
		r.env.Refusals.MailboxFull.Add(uint64(len(msgs) - taken))
	}
	return partly(err, taken)
}

// Close waits for a Register that is under way, and stops the goroutines of all engines. The Router must be closing.
func (r *Registry) Close() {
	r.changing.Lock()
	defer r.changing.Unlock()
	for _, e := range r.with(func(Options) bool { return true }) {
		e.stop()
	}
}

// Reader returns the subscription that holds an engine's topics, or nil if the engine is not registered.
func (r *Registry) Reader(id identity.Engine) *delivery.Subscription {
	if e := r.get(id); e != nil {
		return e.reader
	}
	return nil
}

func (e *localEngine) miss(count int) {
	e.missed.Add(int64(count))
	shared.Wake(e.missedMore)
}

// Notify offers a notification to the engines that asked, and waits for none of them.
func (r *Registry) Notify(notification any) {
	for _, e := range r.with(func(o Options) bool { return o.Notifications }) {
		if dropped, ok := notification.(engine.NotificationsDropped); ok {
			e.miss(dropped.Count) // the Router itself missed them
		} else if err := e.TryPost(engine.Mail{From: r.env.Publisher, Body: notification}); errors.Is(err, messages.ErrBusy) {
			r.env.Refusals.Notifications.Add(1)
			e.miss(1)
		}
	}
}

// reportMissed follows every drop with a NotificationsDropped, which waits for room in the mailbox.
func (r *Registry) reportMissed(ctx context.Context, e *localEngine) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.missedMore:
		}
		count := int(e.missed.Swap(0))
		if count > 0 { // Post fails only when the engine is leaving, which also ends ctx
			_ = e.Post(ctx, engine.Mail{From: r.env.Publisher, Body: engine.NotificationsDropped{Count: count}})
		}
	}
}
