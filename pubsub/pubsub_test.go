package pubsub_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/transport"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/pubsub"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var chat, chatKey, _ = identity.NamedTopic("chat")

func grant(publisher identity.Engine) *messages.TopicAdvert {
	advert := &messages.TopicAdvert{Topic: chat, Name: "chat", Publisher: publisher}
	_ = advert.Sign(chatKey)
	return advert
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline, tick := time.Now().Add(30*time.Second), time.NewTicker(5*time.Millisecond); !done(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

type node struct {
	*pubsub.PubSub
	t      *testing.T
	router *engine.Engine
	addr   string
	cursor engine.Cursor
}

// start runs an engine on a real libp2p host, subscribed to chat.
func start(t *testing.T, peers ...string) *node {
	n := &node{t: t, router: engine.New(identity.NewKey(), 4096)}
	network, err := transport.New(transport.Config{Key: n.router.Key(), Peers: peers})
	must(t, err)
	n.PubSub, err = pubsub.New(pubsub.Config{Key: identity.NewKey(), NodeKey: n.router.Key(), Network: network})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	must(t, n.Attach(n.router))
	n.addr = network.Addrs()[0]
	n.cursor, err = n.OpenCursor(t.Context(), engine.CursorOptions{Topic: chat, Start: messages.Start{Beginning: true}})
	must(t, err)
	must(t, n.router.Request(t.Context(), n.Engine(), messages.SubscribeRequest{TopicRequest: messages.TopicRequest{Topic: chat}}))
	return n
}

func (n *node) publish(payload string) {
	answer, err := n.router.Ask(n.t.Context(), n.Engine(), engine.Batch{
		Advert: grant(n.Engine().ID()), Messages: []messages.EngineMessage{{Dst: messages.ToTopic(chat), ID: 1, Body: []byte(payload)}},
	})
	must(n.t, err)
	must(n.t, answer.(engine.Receipt).Err)
}

func (n *node) expect(payload string) {
	n.t.Helper()
	var items []engine.Item
	eventually(n.t, "an event", func() bool { items, _ = n.cursor.Read(1); return len(items) > 0 })
	if got := items[0].Run.Payload(0); string(got) != payload {
		n.t.Fatalf("got %q, want %q", got, payload)
	}
}

func await[T any](n *node) T {
	ctx, cancel := context.WithTimeout(n.t.Context(), 30*time.Second)
	defer cancel()
	for {
		mail, err := n.router.Receive(ctx)
		must(n.t, err)
		if notice, ok := mail.Body.(T); ok {
			return notice
		}
	}
}

func TestTheSpecsNotifications(t *testing.T) {
	a := start(t)
	b := start(t, a.addr)
	peer := a.router.Key().Node()
	if connected, subscribed := await[messages.NodeConnected](b), await[messages.TopicSubscribed](b); connected.Node != peer || subscribed.Peer != peer {
		t.Fatal(connected, subscribed)
	}
	a.publish("hello")
	if advert := await[messages.TopicAdvertReceived](b).Advert; advert.Name != "chat" || advert.Publisher != a.Engine().ID() {
		t.Fatal(advert)
	}
	b.expect("hello")
	if entry := b.RoutingTable().Topics[0]; len(entry.Adverts) != 1 || len(entry.Parents) != 1 || entry.Heads[0].Seq != 1 {
		t.Fatalf("%+v", entry)
	}
	must(t, b.router.Request(t.Context(), b.Engine(), messages.UnsubscribeRequest{TopicRequest: messages.TopicRequest{Topic: chat}}))
	if await[messages.TopicUnsubscribed](b).Topic != chat {
		t.Fatal("another topic")
	}
	must(t, a.Close())
	if await[messages.NodeDisconnected](b).Node != peer || await[messages.NodeConnectFailed](b).Err == nil {
		t.Fatal("another node, or no cause")
	}
}

func TestACallbackDoesNotRunUnderItsCallersLock(t *testing.T) {
	n := start(t)
	released, woken := make(chan struct{}), make(chan bool, 1)
	cursor, err := n.OpenCursor(t.Context(), engine.CursorOptions{Topic: chat, Wake: func() {
		select {
		case <-released:
			woken <- true
		case <-time.After(30 * time.Second):
			woken <- false
		}
	}})
	must(t, err)
	_, err = cursor.Read(1)
	must(t, err)
	cursor.Stop()
	if close(released); !<-woken {
		t.Fatal("Stop waited for the callback")
	}
}

// rogue speaks the protocol as far as Hello, and then says what it is given.
type rogue struct {
	key   identity.Key
	says  []byte
	ended chan error
}

func (r *rogue) Serve(_ context.Context, _ identity.Node, stream io.ReadWriteCloser) error {
	hello := wire.Encode(&wire.Hello{Version: wire.Version, Engine: messages.NewEngineAdvert(r.key, r.key.Node(), time.Now())}, r.key)
	_, _ = stream.Write(slices.Concat(hello.Head, hello.Body, r.says))
	_, err := io.Copy(io.Discard, stream)
	select {
	case r.ended <- err:
	default:
	}
	return err
}
func (*rogue) Gossiped(identity.Node, []byte) (bool, error) { return false, nil }
func (*rogue) ConnectFailed(identity.Node, string, error)   {}

func TestAPeerThatForgesIsDisconnectedAndHonestTrafficGoesOn(t *testing.T) {
	target := start(t)
	behind := start(t, target.addr)
	for i, kind := range []string{"run", "advert", "p2p"} {
		r := &rogue{key: identity.NewKey(), ended: make(chan error, 1)}
		message := messages.EngineMessage{Dst: messages.ToTopic(chat), ID: 1, Body: []byte("genuine")}
		run, err := messages.SealRun(r.key, messages.RunHeader{Topic: chat, Time: 1}, []messages.EngineMessage{message})
		must(t, err)
		advert := &messages.TopicAdvert{Topic: chat, Name: "chat", Tags: []string{"genuine"}, Publisher: r.key.Engine()}
		p2p := &messages.P2PMessage{Dst: behind.router.Key().Node(), Message: message}
		must(t, errors.Join(advert.Sign(chatKey), p2p.Sign(r.key)))
		says := wire.Encode(map[string]wire.Frame{
			"run": &wire.Entry{Run: run, Advert: grant(r.key.Engine())}, "advert": advert,
			"p2p": &wire.Routed{Path: []identity.Node{r.key.Node(), target.router.Key().Node(), p2p.Dst}, Body: p2p},
		}[kind], r.key)
		r.says = bytes.Replace(slices.Concat(says.Head, says.Body), []byte("genuine"), []byte("altered"), 1)

		network, err := transport.New(transport.Config{Key: r.key, Peers: []string{target.addr}})
		must(t, err)
		must(t, network.Start(r))
		eventually(t, "the rogue is cut off", func() bool { return len(r.ended) > 0 && target.RoutingTable().Refusals.Invalid > uint64(i) })
		must(t, network.Close())

		target.publish(kind)
		target.expect(kind)
		behind.expect(kind)
	}
	if table := behind.RoutingTable(); table.Refusals.Invalid > 0 || len(table.Topics[0].Adverts) != 1 {
		t.Fatalf("something was forwarded: %+v", table)
	}
}

func TestCallsAfterCloseFailAndDoNotHang(t *testing.T) {
	n := start(t)
	must(t, n.Close())
	_, read := n.cursor.Read(1)
	_, open := n.OpenCursor(t.Context(), engine.CursorOptions{Topic: chat})
	_, ask := n.router.Ask(t.Context(), n.Engine(), engine.Batch{})
	for _, err := range []error{read, open, ask, n.RemoveDurable(t.Context(), "x", chat)} {
		if !errors.Is(err, engine.ErrClosed) {
			t.Error(err)
		}
	}
}
