package transport

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/hearsay/hearsay/identity"
)

func TestMain(m *testing.M) {
	// A WebSocket to a made-up name must not go to this machine's proxy.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		_, _ = os.Unsetenv(name), os.Unsetenv(strings.ToLower(name))
	}
	goleak.VerifyTestMain(m)
}

const (
	patience = 20 * time.Second
	anyTCP   = "/ip4/127.0.0.1/tcp/0"
	anyQUIC  = "/ip4/127.0.0.1/udp/0/quic-v1"
)

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is a Transport with a handler that greets, as the engine does, and records what it is told.
type node struct {
	*Transport
	tb testing.TB
	id identity.Node

	serve    func(stream io.ReadWriteCloser) error // after the greeting; by default, reads to the end
	gossiped func(advert []byte) (bool, error)

	mu       sync.Mutex
	serving  map[identity.Node]bool
	streams  map[identity.Node]io.ReadWriteCloser // once greeted
	sessions map[identity.Node]int                // that were greeted
	adverts  []string
	failures []error
}

func prepare(t testing.TB, cfg Config) *node {
	t.Helper()
	if cfg.Key.IsZero() && cfg.Host == nil {
		cfg.Key = identity.NewKey()
	}
	transport, err := New(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, transport.Close()) })
	return &node{
		Transport: transport, tb: t, id: transport.cfg.Key.Node(),
		serving: map[identity.Node]bool{}, streams: map[identity.Node]io.ReadWriteCloser{}, sessions: map[identity.Node]int{},
	}
}

func (n *node) run() *node {
	n.tb.Helper()
	must(n.tb, n.Start(n))
	return n
}

func start(t testing.TB, cfg Config) *node {
	t.Helper()
	return prepare(t, cfg).run()
}

func (n *node) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *node) Serve(_ context.Context, peer identity.Node, stream io.ReadWriteCloser) error {
	n.locked(func() {
		if n.serving[peer] {
			n.tb.Errorf("two calls of Serve overlap for %s", peer)
		}
		n.serving[peer] = true
	})
	defer n.locked(func() {
		delete(n.serving, peer)
		delete(n.streams, peer)
	})
	greeting := slices.Concat(n.id[:], []byte{0})
	if n.cfg.Leaf {
		greeting[len(n.id)] = 1
	}
	if _, err := stream.Write(greeting); err != nil {
		return err
	}
	if _, err := io.ReadFull(stream, greeting); err != nil {
		return err
	}
	if err := n.admit(stream.(*session), greeting[len(peer)] == 1); err != nil {
		return err
	}
	if greeter := identity.Node(greeting); greeter != peer {
		n.tb.Errorf("the stream of %s was served as that of %s", greeter, peer)
	}
	n.locked(func() {
		n.streams[peer] = stream
		n.sessions[peer]++
	})
	if n.serve != nil {
		return n.serve(stream)
	}
	_, err := io.Copy(io.Discard, stream)
	return err
}

// admit has a hub welcome its leaf with one byte.
func (n *node) admit(s *session, leaf bool) error {
	err := s.Admit(leaf)
	if err == nil && leaf {
		_, err = s.Write([]byte{1})
	} else if err == nil && n.cfg.Leaf {
		if _, err = io.ReadFull(s, make([]byte, 1)); err == nil {
			s.Welcomed()
		}
	}
	return err
}

func (n *node) Gossiped(_ identity.Node, advert []byte) (bool, error) {
	n.locked(func() { n.adverts = append(n.adverts, string(advert)) })
	if n.gossiped != nil {
		return n.gossiped(advert)
	}
	return true, nil
}

func (n *node) ConnectFailed(_ identity.Node, _ string, err error) {
	n.locked(func() { n.failures = append(n.failures, err) })
}

func (n *node) addr() string { return n.Addrs()[0] }

func (n *node) stream(to *node) (s io.ReadWriteCloser) {
	n.locked(func() { s = n.streams[to.id] })
	return s
}

func (n *node) count(with *node) (sessions int) {
	n.locked(func() { sessions = n.sessions[with.id] })
	return sessions
}

func (n *node) failed() (times int) {
	n.locked(func() { times = len(n.failures) })
	return times
}

func (n *node) heard(prefix string) (found bool) {
	n.locked(func() {
		found = slices.ContainsFunc(n.adverts, func(advert string) bool { return strings.HasPrefix(advert, prefix) })
	})
	return found
}

func (n *node) status(of identity.Node) PeerStatus {
	for _, status := range n.Peers() {
		if status.ID == of {
			return status
		}
	}
	return PeerStatus{}
}

func linked(t testing.TB, a, b *node) {
	t.Helper()
	eventually(t, "the nodes share a stream", func() bool { return a.stream(b) != nil && b.stream(a) != nil })
}

// gossips waits until an advert gets through. A mesh that is forming may lose some.
func gossips(t testing.TB, from, to *node) {
	t.Helper()
	prefix := identity.NewKey().Node().String()
	var next time.Time
	eventually(t, "an advert arrives", func() bool {
		if now := time.Now(); now.After(next) {
			from.Gossip([]byte(prefix + now.String()))
			next = now.Add(50 * time.Millisecond)
		}
		return to.heard(prefix)
	})
}

// orderedKeys returns the key of a node that opens the stream, and of one that accepts it.
func orderedKeys() (opens, accepts identity.Key) {
	a, b := identity.NewKey(), identity.NewKey()
	if x, y := a.Node(), b.Node(); bytes.Compare(x[:], y[:]) > 0 {
		return b, a
	}
	return a, b
}

// eitherOrder runs test with a as the side that opens the stream, and with b.
func eitherOrder(t *testing.T, test func(t *testing.T, a, b identity.Key)) {
	t.Helper()
	low, high := orderedKeys()
	t.Run("a opens", func(t *testing.T) { t.Parallel(); test(t, low, high) })
	t.Run("b opens", func(t *testing.T) { t.Parallel(); test(t, high, low) })
}

// quiet keeps a test's own hosts out of the global metrics.
func quiet(cfg *libp2p.Config) error {
	return cfg.Apply(libp2p.PrometheusRegisterer(prometheus.NewRegistry()), libp2p.DisableMetrics())
}

// stockHost returns a libp2p host on loopback TCP that knows nothing of Hearsay.
func stockHost(t testing.TB, key identity.Key, options ...libp2p.Option) Host {
	t.Helper()
	private, err := hostKey(key)
	must(t, err)
	h, err := libp2p.New(append(options, quiet, libp2p.Identity(private), libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()), libp2p.ListenAddrStrings(anyTCP))...)
	must(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func addrOf(h Host) string { return withID(h.Addrs()[0], h.ID()) }
