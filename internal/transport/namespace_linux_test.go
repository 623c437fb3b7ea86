package transport

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
)

// inNamespace runs the test again in a network namespace of its own, whose only
// link, if it is given an address, leads back into it, and reports whether the caller is that second run.
func inNamespace(t *testing.T, address string) bool {
	t.Helper()
	const marker = "HEARSAY_TEST_NAMESPACE"
	if os.Getenv(marker) == "" {
		t.Parallel()
		if _, err := exec.LookPath("ip"); err != nil || os.Geteuid() != 0 {
			t.Skip("making a network namespace needs root and the ip command")
		}
		var output strings.Builder
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), marker+"=1")
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		again.Stdout, again.Stderr = &output, &output
		if err := again.Start(); err != nil {
			t.Skipf("cannot make a network namespace: %v", err)
		}
		if err := again.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, &output)
		}
		return false
	}
	if addrs, err := net.InterfaceAddrs(); err != nil || len(addrs) > 0 {
		t.Fatalf("not in a fresh namespace: %v, %v", addrs, err)
	}
	ip(t, "link set lo up")
	if address != "" {
		raiseLAN(t, address)
	}
	return true
}

func raiseLAN(t *testing.T, address string) {
	t.Helper()
	ip(t, "link add one type veth peer name two", "addr add "+address+"/24 dev one", "link set one up", "link set two up")
}

func ip(t *testing.T, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if output, err := exec.CommandContext(t.Context(), "ip", strings.Fields(command)...).CombinedOutput(); err != nil {
			t.Fatalf("ip %s: %v: %s", command, err, output)
		}
	}
}

func TestMDNSFindsALANThatComesLate(t *testing.T) {
	if !inNamespace(t, "") {
		return
	}
	var log lockedText
	config := Config{MDNS: true, Listen: []string{"/ip4/0.0.0.0/tcp/0"}, Log: slog.New(slog.NewTextHandler(&log, nil))}
	a, b := start(t, config), start(t, config)
	eventually(t, "both have found no interface", func() bool { return log.count("mDNS is waiting") == 2 })
	raiseLAN(t, "10.0.0.1")
	linked(t, a, b)
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedText) count(words string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), words)
}

// In a process of its own, because Go reads the proxy's variables only once.
func TestWebSocketGoesThroughTheProxyByName(t *testing.T) {
	if !inNamespace(t, "") {
		return
	}
	certificate := selfSigned(t)
	a := start(t, Config{Listen: []string{"/ip4/127.0.0.1/tcp/443/tls/ws"}, WebSocketTLS: certificate})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "node.test:443" {
			t.Errorf("the proxy was asked to %s %s", r.Method, r.Host)
		}
		back, err := net.Dial("tcp", "127.0.0.1:443")
		front, _, hijackErr := http.NewResponseController(w).Hijack()
		err = errors.Join(err, hijackErr)
		if err != nil {
			t.Error(err)
			return
		}
		_, _ = io.WriteString(front, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(back, front); _ = back.Close() }()
		_, _ = io.Copy(front, back)
		_ = front.Close()
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	// The namespace can resolve no name.
	linked(t, a, start(t, Config{Peers: []string{byName(a.addr())}, WebSocketTLS: certificate}))
}

func TestMDNSAloneJoinsTwoNodes(t *testing.T) {
	if !inNamespace(t, "10.0.0.1") {
		return
	}
	everywhere := []string{"/ip4/0.0.0.0/tcp/0"}
	apart := start(t, Config{MDNS: true, Listen: everywhere, Network: "other"})
	a, b := start(t, Config{MDNS: true, Listen: everywhere}), start(t, Config{MDNS: true, Listen: everywhere})
	linked(t, a, b)
	if len(apart.Peers()) > 0 {
		t.Errorf("another network's node has %+v", apart.Peers())
	}
	local := prepare(t, Config{MDNS: true})
	refused(t, local.Start(local), "/ip4/0.0.0.0/tcp/0")
}

func TestMDNSIsLibp2ps(t *testing.T) {
	if !inNamespace(t, "10.0.0.1") {
		return
	}
	a := start(t, Config{MDNS: true, Listen: []string{"/ip4/0.0.0.0/tcp/0"}})
	h := stockHost(t, identity.NewKey(), libp2p.ListenAddrStrings("/ip4/10.0.0.1/tcp/0"))
	sum, heard := sha256.Sum256([]byte(DefaultNetwork)), make(finder, 1)
	service := mdns.NewMdnsService(h, fmt.Sprintf("_hearsay-%x._udp", sum[:3]), heard)
	must(t, service.Start())
	defer func() { _ = service.Close() }()
	eventually(t, "each has found the other", func() bool { return len(heard) > 0 && a.conns.connected(h.ID()) })
}

type finder task.Signal

func (f finder) HandlePeerFound(peer.AddrInfo) { task.Signal(f).Raise() }

func TestMDNSNeedsNoIPv6(t *testing.T) {
	if !inNamespace(t, "10.0.0.1") {
		return
	}
	ip(t, "link set one mtu 1200", "link set two mtu 1200") // too small for IPv6
	config := Config{MDNS: true, Listen: []string{"/ip4/0.0.0.0/tcp/0"}}
	linked(t, start(t, config), start(t, config))
}

func TestListeningEverywhere(t *testing.T) {
	if !inNamespace(t, "10.0.0.1") {
		return
	}
	everywhere := []string{"/ip4/0.0.0.0/tcp/4001"}
	a := prepare(t, Config{Listen: everywhere})
	want := []string{"/ip4/10.0.0.1/tcp/4001/p2p/" + a.id.String(), "/ip4/127.0.0.1/tcp/4001/p2p/" + a.id.String()}
	if !slices.Equal(a.Addrs(), want) || !a.Exposed() {
		t.Errorf("got %v, exposed %v", a.Addrs(), a.Exposed())
	}
	_, err := New(Config{Key: identity.NewKey(), Listen: everywhere})
	refused(t, err, "port 0")
	must(t, a.Close())
	for _, cfg := range []Config{{}, {NoListen: true}, {Listen: everywhere, Secret: []byte("s")}, {Listen: everywhere, Allow: []identity.Node{a.id}}} {
		b := prepare(t, cfg)
		if b.Exposed() {
			t.Errorf("%+v is exposed", cfg)
		}
		must(t, b.Close())
	}
}

// libp2p punches only to addresses that it takes for public. This one exists in the namespace alone.
func TestRelayedLinkBecomesDirect(t *testing.T) {
	if !inNamespace(t, "11.0.0.1") {
		return
	}
	listen := []string{"/ip4/11.0.0.1/tcp/0"}
	hub := start(t, Config{RelayService: true, Listen: listen})
	a := start(t, Config{Listen: listen, Relays: hub.Addrs()})
	eventually(t, "a can punch holes", func() bool { return slices.Contains(a.host.Mux().Protocols(), "/libp2p/dcutr") })
	circuit := reserved(t, a)
	given, added := start(t, Config{Listen: listen, Peers: []string{circuit}}), start(t, Config{Listen: listen})
	must(t, added.AddPeer(circuit))
	for _, b := range []*node{given, added} {
		eventually(t, "the link is direct", func() bool { status := b.status(a.id); return status.Neighbour && !status.Relayed })
		eventually(t, "b can punch holes", func() bool { return slices.Contains(b.host.Mux().Protocols(), "/libp2p/dcutr") })
		if from := hub.status(b.id).Addr; from != b.addr() {
			t.Errorf("b dialled from %s, and listens on %s", from, b.addr())
		}
	}
}

// libp2p exempts loopback from its limits for each address, so this needs another.
func TestFiftyNodesJoinFromOneAddress(t *testing.T) {
	if !inNamespace(t, "10.0.0.1") {
		return
	}
	hub := start(t, Config{Listen: []string{"/ip4/10.0.0.1/tcp/0"}})
	var nodes []*node
	for range 50 {
		nodes = append(nodes, start(t, Config{NoListen: true, Peers: hub.Addrs()}))
	}
	for _, node := range nodes {
		linked(t, hub, node)
		if from := hub.status(node.id).Addr; !strings.HasPrefix(from, "/ip4/10.0.0.1/") {
			t.Fatalf("a node came from %s", from)
		}
	}
}
