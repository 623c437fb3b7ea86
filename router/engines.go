package router

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// ErrRegistered means that an engine with that identity is already on the node.
var ErrRegistered = errors.New("already registered")

// EngineOptions says what a local engine gets beside the messages addressed to it
// and to its topics.
type EngineOptions struct {
	_ [0]func() // forbids ==, so that any kind of field can be added

	// Notifications asks for those of package messages, such as TopicAdvertReceived
	// and NodeConnected. One that meets a full mailbox is dropped, and an
	// engine.NotificationsDropped says so once there is room.
	Notifications bool
	// NodeMessages asks for the messages addressed to the node as a whole.
	NodeMessages bool
	// Batches asks for messages as an engine.Batch, several to a piece of mail,
	// in place of a messages.EngineMessage each.
	Batches bool
}

type localEngine struct {
	*engine.Engine
	EngineOptions
	reader  *Subscription
	stop    context.CancelFunc
	stopped chan struct{}
	missed  missedNews
}

// Register makes e a local engine and tells the network where it lives. It stays
// one until it is closed or unregistered.
//
// A topic's messages wait in the log until e has room for them. Among them come
// a *GapError, *ForkError or *TopicError, as for a Subscription. A message
// addressed to e itself does not wait: when the mailbox is full, a local sender
// gets messages.ErrBusy, and one from another node is dropped and counted.
func (r *Router) Register(e *engine.Engine, options EngineOptions) error {
	r.control.Lock()
	defer r.control.Unlock()
	r.mu.Lock()
	taken, full := r.engines[e.ID()] != nil, len(r.engines) >= maxEngines
	r.mu.Unlock()
	switch {
	case r.closing.Load():
		return errClosed
	case taken || e.ID() == r.self.ID() || e.ID() == r.publisher:
		return fmt.Errorf("%s is %w; give each engine its own key", e.ID(), ErrRegistered)
	case full:
		return r.limits.Refuse(limits.Engines, "the node has %d engines; close one first", maxEngines)
	}
	if err := r.pubsub.Announce(messages.NewEngineAdvert(e.Key(), r.node(), time.Now())); err != nil {
		return err
	}
	in := r.newInbox(SubscribeOptions{Name: e.ID().String()})
	in.ofEngine = true
	ctx, stop := context.WithCancel(r.ctx)
	local := &localEngine{Engine: e, EngineOptions: options, reader: r.newReader(in), stop: stop, stopped: make(chan struct{})}
	if options.Notifications {
		local.missed.wake = make(chan struct{}, 1)
		r.background.Go(func() { r.reportMissed(ctx, local) })
	}
	r.mu.Lock()
	r.engines[e.ID()] = local
	r.mu.Unlock()
	r.background.Go(func() {
		defer close(local.stopped)
		defer r.removeEngine(local)
		r.pump(ctx, local)
	})
	return nil
}

// Unregister ends an engine's subscriptions and tells the network that it has left.
// It does not close the engine.
func (r *Router) Unregister(id identity.Engine) {
	if e := r.localEngine(id); e != nil {
		e.stop()
		<-e.stopped
	}
}

func (r *Router) removeEngine(e *localEngine) {
	e.stop()
	r.control.Lock()
	defer r.control.Unlock()
	r.mu.Lock()
	delete(r.engines, e.ID())
	r.mu.Unlock()
	r.closeReader(e.reader)
	if err := r.pubsub.Announce(messages.NewEngineAdvert(e.Key(), identity.Node{}, time.Now())); err != nil {
		r.log.Debug("cannot announce that an engine has left", "engine", e.ID(), "error", err)
	}
}

func (r *Router) localEngine(id identity.Engine) *localEngine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.engines[id]
}

// pump moves an engine's topics into its mailbox, at the engine's pace.
func (r *Router) pump(ctx context.Context, e *localEngine) {
	const batchEvents, batchBytes = 1024, 1 << 20
	post := func(body any) bool { return r.self.Send(ctx, e.Engine, body) == nil }
	var batch []messages.EngineMessage
	size := 0
	flush := func() bool {
		full := batch
		batch, size = nil, 0
		return len(full) == 0 || post(engine.Batch{Messages: full})
	}
	for ok := true; ok; {
		event, err := e.reader.next(ctx, e.Done())
		switch {
		case err != nil:
			ok = isNotice(err) && flush() && post(err)
		case !e.Batches:
			ok = post(event.Message())
		default:
			m := event.Message()
			if len(batch) > 0 && batch[0].Dst != m.Dst && !flush() {
				return
			}
			batch, size = append(batch, m), size+len(m.Body)
			if len(batch) >= batchEvents || size >= batchBytes || !e.reader.More() {
				ok = flush()
			}
		}
	}
}

// offer puts messages addressed to e in its mailbox, without waiting.
func (r *Router) offer(e *localEngine, msgs []messages.EngineMessage) (err error) {
	taken := 0
	if e.Batches {
		err = e.TryPost(engine.Mail{From: r.self.ID(), Body: engine.Batch{Messages: msgs}})
	} else {
		for ; taken < len(msgs); taken++ {
			if err = e.TryPost(engine.Mail{From: r.self.ID(), Body: msgs[taken]}); err != nil {
				break
			}
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, engine.ErrClosed):
		r.refusals.unroutable.Add(uint64(len(msgs) - taken))
		err = fmt.Errorf("%w to %s: it has been closed", messages.ErrNoRoute, e.ID())
	default:
		r.refusals.mailboxFull.Add(uint64(len(msgs) - taken))
	}
	return partly(err, taken)
}

func (r *Router) enginesWith(wants func(EngineOptions) bool) (engines []*localEngine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.engines {
		if wants(e.EngineOptions) {
			engines = append(engines, e)
		}
	}
	return engines
}
