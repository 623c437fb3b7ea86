package transport

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hearsay/hearsay/identity"
)

// inNamespace runs the test again in a network namespace of its own, whose only
// link leads back into it, and reports whether the caller is that second run.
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
	for _, command := range []string{"link set lo up", "link add one type veth peer name two", "addr add " + address + "/24 dev one", "link set one up", "link set two up"} {
		if output, err := exec.CommandContext(t.Context(), "ip", strings.Fields(command)...).CombinedOutput(); err != nil {
			t.Fatalf("ip %s: %v: %s", command, err, output)
		}
	}
	return true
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
	b := start(t, Config{Listen: listen, Peers: []string{reserved(t, a)}})
	eventually(t, "the link is direct", func() bool { status := b.status(a.id); return status.Neighbour && !status.Relayed })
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
