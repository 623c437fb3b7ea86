package hearsay_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/libp2p/go-libp2p"
	"go.uber.org/goleak"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

func TestOpenAndCloseLeaveNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	peer, dir := open(t), t.TempDir()
	for i := range 100 {
		options := []hearsay.Option{hearsay.Peers(peer.Addrs()...)}
		if i%20 == 0 {
			options = append(options, hearsay.Dir(dir), hearsay.Discover())
		}
		n, err := hearsay.Open(within(t), options...)
		check(t, err)
		_, err = n.Subscribe(within(t), "a.*", hearsay.MaxEvents(1, hearsay.DropOldest))
		check(t, err)
		check(t, n.Close())
		check(t, n.Close())
	}
	check(t, peer.Close())
}

func TestFailedOpenReleasesTheDirectory(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	_, err := hearsay.Open(within(t), dir, hearsay.Peers("nonsense"))
	refused(t, err, hearsay.ErrBadAddress, "nonsense")
	open(t, dir)
	_, err = hearsay.Open(within(t), dir)
	refused(t, err, hearsay.ErrLocked)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = hearsay.Open(ended)
	refused(t, err, context.Canceled)
}

func TestCloseFlushesAndRestartCarriesOn(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	first := open(t, dir)
	first.subscribe("kept")
	first.subscribe("left").Close()
	publisher, err := first.NewPublisher("lines")
	check(t, err)
	for _, data := range numbers(0, 1000) {
		check(t, publisher.Publish(t.Context(), []byte(data)))
	}
	check(t, first.Close())

	n := open(t, dir)
	equal(t, "identities", []any{n.ID(), n.PublisherID()}, []any{first.ID(), first.PublisherID()})
	equal(t, "seq", n.publish("lines", "1000").Seq, 1001)
	events := n.subscribe("lines", hearsay.FromStart()).expect(numbers(0, 1001)...)
	ids := map[uint64]bool{}
	for _, event := range events {
		ids[event.Message().ID] = true
	}
	equal(t, "distinct message IDs", len(ids), len(events))
	for name, follows := range map[string]bool{"kept": true, "left": false} {
		id, _, err := identity.NamedTopic(name)
		check(t, err)
		equal(t, "follows "+name, n.topic(id.String()).Role == "subscriber", follows)
	}
}

func TestEveryCallReturnsAfterClose(t *testing.T) {
	n := open(t)
	sub := n.subscribe("a")
	publisher, err := n.NewPublisher("a")
	check(t, err)
	ctx, waiting := within(t), make(chan error)
	go func() {
		_, err := n.Request(ctx, "a", nil)
		waiting <- err
	}()
	event := sub.expect("")[0]
	check(t, n.Close())

	second := func(_ any, err error) error { return err }
	for _, err := range []error{
		<-waiting, n.Health(), sub.Err(), sub.Join(ctx, "b"), sub.Leave("a"), event.Reply(ctx, nil), publisher.Publish(ctx, nil),
		second(sub.Next(ctx)), second(n.Publish(ctx, "a", nil)), second(n.Subscribe(ctx, "a")), second(n.NewPublisher("a")),
		second(n.CreateTopic(ctx)), second(n.Export(ctx, "a", &strings.Builder{})),
	} {
		refused(t, err, hearsay.ErrClosed)
	}
	sub.Close()
	equal(t, "subscriptions", len(n.Status().Subscriptions), 0)
}

func TestFirstEventArrivesWithNoPause(t *testing.T) {
	for range 20 {
		a := open(t)
		b := a.peer()
		exact, pattern := b.subscribe("a.b"), b.subscribe("a.*")
		a.publish("a.b", "first")
		exact.expect("first")
		pattern.expect("first")
		check(t, a.Close())
		check(t, b.Close())
	}
}

func TestStatus(t *testing.T) {
	key, publisher := identity.NewKey(), identity.NewKey()
	a, down := open(t, hearsay.Keys(key, publisher)), open(t)
	addr := down.Addrs()[0]
	check(t, down.Close())
	noNull := func(n node) {
		t.Helper()
		if text, err := json.Marshal(n.Status()); err != nil || strings.Contains(string(text), "null") {
			t.Fatalf("status is %s, with error %v", text, err)
		}
	}
	noNull(a)
	equal(t, "identities", []any{a.Status().ID, a.Status().Publisher}, []any{key.Node(), publisher.Engine()})

	check(t, a.AddPeer(addr))
	eventually(t, "the dial has failed", func() bool {
		peer := a.Status().Peers[0]
		return peer.Addr == addr && !peer.Connected && peer.LastError != "" && !peer.NextTry.IsZero()
	})
	a.RemovePeer(down.ID())
	equal(t, "peers", a.Status().Peers, []hearsay.Peer{})

	b := a.peer()
	sub := b.subscribe("chat", hearsay.Durable("d"))
	receipt := a.publish("chat", "hello")
	a.publish("aside", "", hearsay.Local())
	sub.expect("hello")
	equal(t, "parents", b.topic("chat").Parents, []identity.Node{a.ID()})
	equal(t, "children", a.topic("chat").Children, []identity.Node{b.ID()})
	equal(t, "the head", b.topic("chat").Heads[0].ID, receipt.ID)
	equal(t, "there was traffic", a.Traffic().Out > 0 && b.Traffic().In > 0, true)
	noNull(a)
	noNull(b)
}

func TestDiscoveredPeersOutliveTheFirstAndARestart(t *testing.T) {
	dir := hearsay.Dir(t.TempDir())
	first := open(t)
	a, b := first.peer(), first.peer(dir, hearsay.Discover())
	eventually(t, "b has found a", func() bool { return len(b.Status().Peers) == 2 })
	check(t, first.Close())
	check(t, b.Close())
	a.publish("chat", "hello")
	open(t, dir, hearsay.Discover()).subscribe("chat", hearsay.FromStart()).expect("hello")
}

func TestOwnHostOutlivesTheNode(t *testing.T) {
	host, err := libp2p.New(libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"))
	check(t, err)
	defer func() { check(t, host.Close()) }()
	for range 2 {
		opened, err := hearsay.Open(within(t), hearsay.Host(host))
		check(t, err)
		n := node{opened, t}
		equal(t, "the identity", n.ID().String(), host.ID().String())
		sub := n.subscribe("chat")
		peer := n.peer()
		peer.publish("chat", "hello")
		sub.expect("hello")
		check(t, errors.Join(n.Close(), peer.Close()))
	}
}

func TestForkReachesTheReaderWhoGoesOn(t *testing.T) {
	copied := hearsay.Keys(identity.Key{}, identity.NewKey())
	original, twin := open(t, copied), open(t, copied)
	original.publish("chat", "yes")
	twin.publish("chat", "no")
	n := original.peer()
	sub := n.subscribe("chat", hearsay.FromStart())
	sub.expect("yes")
	check(t, n.AddPeer(twin.Addrs()[0]))
	_, err := sub.Next(within(t))
	fork, ok := errors.AsType[*hearsay.ForkError](err)
	if !ok || fork.Fork.Head.Publisher != original.PublisherID() {
		t.Fatalf("got error %v, want a fork of %s", err, original.PublisherID())
	}
	n.publish("chat", "next")
	sub.expect("next")
}

func TestCloseInTheMidstOfEverything(t *testing.T) {
	for range 10 {
		n, ctx := open(t), within(t)
		watcher := n.subscribe("a.*")
		var busy sync.WaitGroup
		untilClosed := func(step func() error) {
			busy.Go(func() {
				var err error
				for err == nil {
					err = step()
				}
				if !errors.Is(err, hearsay.ErrClosed) {
					t.Error(err)
				}
			})
		}
		for _, option := range []hearsay.SubscribeOption{hearsay.SkipOwn(), hearsay.MaxEvents(2, hearsay.RejectNew), hearsay.Group("g"), hearsay.Durable("d")} {
			untilClosed(func() error {
				sub, err := n.Subscribe(ctx, "a.*", option)
				if err == nil {
					sub.More()
					n.Status()
					sub.Close()
				}
				return err
			})
		}
		changing := n.subscribe("b", hearsay.MaxEvents(2, hearsay.DropOldest))
		untilClosed(func() error {
			if err := changing.Join(ctx, "a.b"); err != nil {
				return err
			}
			return changing.Leave("a.b")
		})
		for _, options := range [][]hearsay.PublishOption{nil, {hearsay.Local()}} {
			untilClosed(func() error {
				_, err := n.Publish(ctx, "a.b", nil, options...)
				return err
			})
		}
		watcher.awaitDelivered(200)
		check(t, n.Close())
		busy.Wait()
	}
}

func TestAnEmptySecretOrAllowListOpensNoNode(t *testing.T) {
	for _, option := range []hearsay.Option{hearsay.Secret(nil), hearsay.Secret([]byte("short")), hearsay.Allow()} {
		_, err := hearsay.Open(within(t), option)
		refused(t, err, hearsay.ErrInvalid, "leave out")
	}
}
