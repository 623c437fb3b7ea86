package transport

import (
	"errors"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
)

func refused(t *testing.T, err error, remedy string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), remedy) || strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Errorf("got %q, want one line with %q", err, remedy)
	}
}

func refusedAddress(t *testing.T, err error, remedy string) {
	t.Helper()
	refused(t, err, remedy)
	if !errors.Is(err, ErrBadAddress) {
		t.Errorf("%q is not an ErrBadAddress", err)
	}
}

func TestBadAddressesNameTheRemedy(t *testing.T) {
	node := identity.NewKey().Node()
	id := "/p2p/" + node.String()
	for addr, remedy := range map[string]string{
		"":                          "/ip4/127.0.0.1/tcp/4001",
		"127.0.0.1:4002":            "/ip4/127.0.0.1/tcp/4002",
		"[::1]:4002":                "/ip6/::1/tcp/4002",
		"/":                         "write it like",
		"/ip4/127.0.0.1/tcp/70000":  "write it like",
		"/ip4/\x1b[2J\n/tcp/1":      "write it like",
		"/ip4/127.0.0.1/udp/1":      "quic-v1",
		"/ip6zone/lo/ip6/::1/tcp/1": "zones",
		"/dns/localhost/tcp/1":      "not a name",
		"/ip4/127.0.0.1/tcp/1" + id: "remove /p2p/",
	} {
		refusedAddress(t, CheckListen(addr), remedy)
	}
	for addr, remedy := range map[string]string{
		"tcp://node.example:4002":               "/dns/node.example/tcp/4002/p2p/ID",
		"/ip4/127.0.0.1/tcp/1":                  "hearsay status",
		id:                                      "not where it is",
		"/ip4/0.0.0.0/tcp/1" + id:               "leads nowhere",
		"/ip4/127.0.0.1/tcp/0" + id:             "leads nowhere",
		"/ip4/127.0.0.1/tcp/1/http" + id:        "TCP or QUIC",
		"/ip6zone/eth0/ip6/fe80::1/tcp/1" + id:  "zones",
		"wss://node.example":                    "/dns/node.example/tcp/443/tls/ws/p2p/ID",
		"/ip4/127.0.0.1/tcp/1/p2p-circuit" + id: "/p2p/RELAY",
		"/ip4/127.0.0.1/tcp/1" + id[:len(id)-1]: "hearsay status",
		"/ip4/127.0.0.1/tcp/1/p2p/QmYyQSo1c1Ym7orWxLYvCrM2EmxFTANf8wXmmE7DWjhx5N": "Ed25519",
	} {
		_, err := ParsePeer(addr)
		refusedAddress(t, err, remedy)
	}
	for _, addr := range []string{"\ufeff /ip4/127.0.0.1/tcp/1" + id + "\r\n", "/dns/localhost/udp/1/quic-v1" + id, "/ip6/::1/tcp/1" + id + "/p2p-circuit" + id} {
		if got, err := ParsePeer(addr); err != nil || got != node {
			t.Errorf("%q gave %s, %v", addr, got, err)
		}
	}
}

func TestBadConfigsAreRefused(t *testing.T) {
	t.Parallel()
	holder := prepare(t, Config{})
	bare := func(addr string) string { return strings.Split(addr, "/p2p/")[0] }
	tcp, quic := holder.Addrs()[0], holder.Addrs()[1]
	sharer := prepare(t, Config{Relays: []string{tcp}})
	secret := []byte("secret")
	for _, c := range []struct {
		cfg    Config
		remedy string
	}{
		{Config{Listen: []string{anyTCP, bare(tcp)}}, "port 0"},
		{Config{Listen: []string{anyTCP, bare(quic)}}, "port 0"},
		{Config{Listen: []string{bare(sharer.addr())}, Relays: []string{tcp}}, "port 0"},
		{Config{Secret: secret, Listen: []string{anyQUIC}}, "use a TCP address"},
		{Config{Secret: secret, Peers: []string{quic}}, "use a TCP address"},
		{Config{Allow: []identity.Node{sharer.id}, Peers: []string{tcp}}, "allow-list"},
		{Config{Announce: []string{tcp}}, "another node"},
		{Config{Announce: []string{"/p2p/" + holder.id.String()}, Key: holder.cfg.Key}, "TCP or QUIC"},
		{Config{Network: "a/b"}, "lower-case letters"},
		{Config{NoListen: true, Listen: []string{anyTCP}}, "one or the other"},
		{Config{Host: holder.host}, "build the host with the node's key"},
		{Config{Host: holder.host, Secret: secret}, "when you build it"},
	} {
		if c.cfg.Key.IsZero() {
			c.cfg.Key = identity.NewKey()
		}
		_, err := New(c.cfg)
		refused(t, err, c.remedy)
	}
}

func TestAnnouncedAddressesReplaceTheListeners(t *testing.T) {
	t.Parallel()
	a := prepare(t, Config{Announce: []string{"/dns/node.example/tcp/4001"}})
	if got := a.Addrs(); len(got) != 1 || got[0] != "/dns/node.example/tcp/4001/p2p/"+a.id.String() {
		t.Errorf("got %v", got)
	}
}
