package router_test

import (
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/pubsub"
	"github.com/hearsay/hearsay/router"
)

// These tests use only what a program outside the module can: they build each
// node by hand, on a network of pipes.

const patience = 30 * time.Second

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// pipes is an engine.Network in memory.
type pipes struct {
	id      identity.Node
	handler engine.NetworkHandler
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	peers []*pipes
}

func (p *pipes) Start(handler engine.NetworkHandler) error {
	p.handler = handler
	return nil
}

func (p *pipes) Addrs() []string { return nil }

func (p *pipes) Gossip(advert []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, peer := range p.peers {
		p.running.Go(func() {
			if forward, _ := peer.handler.Gossiped(p.id, advert); forward {
				peer.Gossip(advert)
			}
		})
	}
}

func (p *pipes) serve(peer *pipes, stream io.ReadWriteCloser) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.peers = append(p.peers, peer)
	p.running.Go(func() {
		context.AfterFunc(p.ctx, func() { _ = stream.Close() })
		_ = p.handler.Serve(p.ctx, peer.id, stream)
	})
}

func (p *pipes) Close() error {
	p.mu.Lock()
	p.peers = nil
	p.mu.Unlock()
	p.cancel()
	p.running.Wait()
	return nil
}

type node struct {
	*router.Router
	t       *testing.T
	key     identity.Key
	pubsub  *pubsub.PubSub
	network *pipes
}

func start(t *testing.T, changes ...func(*router.Config)) node {
	t.Helper()
	n := node{t: t, key: identity.NewKey()}
	n.network = &pipes{id: n.key.Node()}
	n.network.ctx, n.network.cancel = context.WithCancel(context.Background())
	var err error
	n.pubsub, err = pubsub.New(pubsub.Config{Key: identity.NewKey(), NodeKey: n.key, Network: n.network})
	check(t, err)
	t.Cleanup(func() { check(t, n.pubsub.Close()) })
	config := router.Config{Key: n.key, PubSub: n.pubsub}
	for _, change := range changes {
		change(&config)
	}
	n.Router, err = router.New(config)
	check(t, err)
	t.Cleanup(n.Close)
	return n
}

// peer starts a neighbour of n.
func (n node) peer() node {
	other := start(n.t)
	near, far := net.Pipe()
	n.network.serve(other.network, near)
	other.network.serve(n.network, far)
	return other
}

func (n node) awaitRoute(dst messages.DestinationIdentity) {
	n.t.Helper()
	eventually(n.t, "there is a route to "+dst.String(), func() bool {
		_, _, err := n.pubsub.Locate(dst)
		return err == nil
	})
}

func (n node) follows(topic identity.Topic) bool {
	for _, entry := range n.pubsub.RoutingTable().Topics {
		if entry.TopicID == topic {
			return entry.Role == "subscriber"
		}
	}
	return false
}

type client struct {
	*engine.Engine
	node node
}

func (n node) client(capacity int, options router.EngineOptions) client {
	n.t.Helper()
	e := engine.New(identity.NewKey(), capacity)
	n.t.Cleanup(e.Close)
	check(n.t, n.Register(e, options))
	return client{e, n}
}

func (n node) plainClient() client { return n.client(64, router.EngineOptions{}) }

func (c client) address() messages.DestinationIdentity { return messages.ToEngine(c.ID()) }

func (c client) request(body any) error { return c.Request(within(c.node.t), c.node.Engine(), body) }

func (c client) send(m messages.EngineMessage) error {
	_, err := c.node.Send(within(c.node.t), c.Engine, m)
	return err
}

// post sends mail that a receipt answers.
func (c client) post(body any) engine.Receipt {
	c.node.t.Helper()
	answer, err := c.Ask(within(c.node.t), c.node.Engine(), body)
	check(c.node.t, err)
	return answer.(engine.Receipt)
}

// receive returns the next mail of type T, and skips notifications of other types.
func receive[T any](c client) T {
	t := c.node.t
	t.Helper()
	for ctx := within(t); ; {
		mail, err := c.Receive(ctx)
		check(t, err)
		if body, ok := mail.Body.(T); ok {
			return body
		}
		if mail.From != c.node.pubsub.Engine().ID() {
			t.Fatalf("got %+v, want a %T", mail.Body, *new(T))
		}
	}
}

func (c client) expect(bodies ...string) (last messages.EngineMessage) {
	c.node.t.Helper()
	for _, want := range bodies {
		last = receive[messages.EngineMessage](c)
		equal(c.node.t, "the body", string(last.Body), want)
	}
	return last
}

// create makes an owned topic on which c's node may publish.
func (c client) create() (messages.TopicRequest, identity.Key) {
	c.node.t.Helper()
	key := identity.NewKey()
	advert := &messages.TopicAdvert{Topic: identity.OwnedTopic(key), Publisher: c.node.pubsub.Engine().ID()}
	check(c.node.t, advert.Sign(key))
	check(c.node.t, c.request(messages.TopicCreateRequest{Topic: advert.Topic, Advert: advert}))
	return messages.TopicRequest{Topic: advert.Topic}, key
}

func text(dst messages.DestinationIdentity, body string) messages.EngineMessage {
	return messages.EngineMessage{Dst: dst, Body: []byte(body)}
}
