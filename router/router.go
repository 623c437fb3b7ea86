package router

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/node/inside"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/process/logging"
	"github.com/hearsay/hearsay/messages"
)

// The Router's limits. A request that would pass one fails with messages.ErrLimit.
const (
	// maxEngines is the most local engines.
	maxEngines = 1024
	// maxSubscriptions is the most open subscriptions, and the most durable readers with patterns.
	maxSubscriptions = 16384
	// maxTopics is the most topics that the Router knows of, or that one subscription has.
	maxTopics = 8192
	// maxRequests is the most requests that wait for a reply.
	maxRequests = 65536

	mailboxSize = 1024
)

// Config is what a Router is made from.
type Config struct {
	// Key is the node's. It signs what is sent to other nodes.
	Key identity.Key
	// PubSub is attached by New. Close it after the Router.
	PubSub engine.PubSub
	// Save, unless nil, durably replaces the little that the Router remembers: the
	// patterns of durable readers. State is what it was last given.
	Save  func(state []byte) error
	State []byte
	// Log defaults to the go-log subsystem hearsay/router.
	Log *slog.Logger
}

// Router is the Router engine. Its methods are safe for concurrent use.
type Router struct {
	self      *engine.Engine
	pubsub    engine.PubSub
	publisher identity.Engine
	save      func([]byte) error
	log       *slog.Logger
	limits    *limits.Tally

	ctx        context.Context // ends at Close, once nothing is left to flush
	cancel     context.CancelFunc
	closing    atomic.Bool
	closeOnce  sync.Once
	flushing   sync.WaitGroup // Publishers with events on their way
	background sync.WaitGroup // the goroutines of engines and bounded inboxes

	// control orders changes to who follows what, and is held while PubSub
	// answers them. It comes before an inbox's locks and before mu.
	control  sync.Mutex
	readers  int
	serial   uint64
	shared   map[string]*inbox   // by group
	durables map[string]*inbox   // open ones, by name
	standing map[string]standing // durable readers' patterns, by name
	watchers map[*inbox]struct{} // those with a pattern or a tag
	watching atomic.Bool         // there are watchers or standing patterns

	// mu guards the tables, and is never held across a call that can wait.
	mu       sync.Mutex
	topics   map[identity.Topic]*topic
	names    map[string]*topic
	inboxes  map[*inbox]struct{}
	engines  map[identity.Engine]*localEngine
	requests map[uint64]request
	secrets  map[identity.Topic]*private.Invitation
	news     chan struct{} // closed at the next advert

	// Only the mailbox's goroutine uses these.
	unicastID, p2pSeq uint64
	replays           replayGuard

	refusals struct{ expired, invalid, replayed, unroutable, mailboxFull, notifications atomic.Uint64 }
}

// New starts a Router and attaches the PubSub engine to it.
func New(config Config) (*Router, error) {
	if config.Key.IsZero() || config.PubSub == nil {
		return nil, errors.New("a Router needs a Key and a PubSub engine; set both in its Config")
	}
	standing, err := parseStanding(config.State)
	if err != nil {
		return nil, err
	}
	r := &Router{
		self: engine.New(config.Key, mailboxSize), pubsub: config.PubSub, publisher: config.PubSub.Engine().ID(),
		save: config.Save, log: config.Log, standing: standing, unicastID: firstID(),
		shared: map[string]*inbox{}, durables: map[string]*inbox{}, watchers: map[*inbox]struct{}{},
		topics: map[identity.Topic]*topic{}, names: map[string]*topic{}, inboxes: map[*inbox]struct{}{},
		engines: map[identity.Engine]*localEngine{}, requests: map[uint64]request{},
		secrets: map[identity.Topic]*private.Invitation{},
	}
	if r.log == nil {
		r.log = logging.Logger("router")
	}
	r.limits = limits.New(r.log, time.Now)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.noteWatchers()
	if err := r.pubsub.Attach(r.self); err != nil {
		r.Close()
		return nil, err
	}
	r.self.Start(r.handle)
	r.rediscover() // a crash may have come between an advert and the durable reader that it called for
	return r, nil
}

// Engine returns the Router's identity, which is also the node's, and its mailbox.
func (r *Router) Engine() *engine.Engine { return r.self }

// Close waits for what Publishers have accepted, ends every subscription, and
// stops the Router. The node goes on following its topics when it next starts.
// Closing again does nothing.
func (r *Router) Close() {
	r.closeOnce.Do(func() {
		r.mu.Lock()
		r.closing.Store(true)
		r.mu.Unlock()
		r.flushing.Wait()
		r.cancel()
		r.self.Close()
		r.control.Lock()
		for _, in := range r.allInboxes() {
			r.closeInbox(in, errClosed)
		}
		r.control.Unlock()
		r.background.Wait()
	})
}

var errClosed = fmt.Errorf("the node is %w", engine.ErrClosed)

func (r *Router) node() identity.Node { return r.self.Key().Node() }

func (r *Router) handle(mail engine.Mail) {
	switch body := mail.Body.(type) {
	case engine.Batch:
		r.route(mail, body)
	case messages.EngineMessage:
		r.route(mail, engine.Batch{Messages: []messages.EngineMessage{body}})
	case *messages.P2PMessage:
		mail.Reply(engine.Receipt{Err: r.receive(body)})
	case messages.TopicCreateRequest:
		mail.Reply(messages.TopicResponse{Err: r.createTopic(mail.From, body)})
	case messages.TopicDeleteRequest:
		mail.Reply(messages.TopicResponse{Err: r.deleteTopic(mail.From, body)})
	case messages.TopicSubRequest:
		mail.Reply(messages.TopicResponse{Err: r.subscribeEngine(mail.From, body)})
	case messages.TopicUnsubRequest:
		mail.Reply(messages.TopicResponse{Err: r.unsubscribeEngine(mail.From, body)})
	case inside.Request:
		mail.Reply(insides{r})
	default:
		if mail.From != r.publisher || !r.notified(body) {
			mail.Reply(fmt.Errorf("%w: the Router takes no %T; send a message, a Batch or a topic request, as a value", messages.ErrMalformed, body))
		}
	}
}

// notified handles a notification from PubSub, and reports whether body was one.
func (r *Router) notified(body any) bool {
	switch body := body.(type) {
	case messages.TopicAdvertReceived:
		if body.Advert != nil {
			r.discover(body.Advert)
		}
		r.announceNews()
	case limits.TopicRefused: // engines hear of it among the topic's messages
		r.tellRefused(body)
		return true
	case engine.NotificationsDropped:
		r.refusals.notifications.Add(uint64(body.Count))
		r.rediscover()
		r.announceNews()
	case messages.TopicSubscribed, messages.TopicUnsubscribed,
		messages.NodeConnected, messages.NodeDisconnected, messages.NodeConnectFailed:
	default:
		return false
	}
	r.notifyEngines(body)
	return true
}

// ask sends PubSub a request about a topic, and waits for the answer.
func (r *Router) ask(request any) error {
	err := r.self.Request(r.ctx, r.pubsub.Engine(), request)
	if errors.Is(err, context.Canceled) {
		return errClosed
	}
	return err
}
