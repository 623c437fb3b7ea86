package integration

import (
	"encoding/json"
	"fmt"
	"regexp"
	"sync"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/testnet/check"
)

const (
	realListenTCP  = "--listen=/ip4/0.0.0.0/tcp/4001"
	realListenQUIC = "--listen=/ip4/0.0.0.0/udp/4001/quic-v1"
)

func TestNamespaceMDNSAlone(t *testing.T) {
	t.Parallel()
	one := realNewHost(t)
	two := one.attach("lan", "10.0.0")
	realExchange(t, "chat", one.node("--mdns", realListenTCP), two.node("--mdns", realListenTCP))
}

// realTwoHomes returns a host at 198.51.100.1, and two behind NATs that choose ports at random.
func realTwoHomes(t *testing.T) (public, a, b realHost) {
	public = realNewHost(t)
	return public, public.home("198.51.100", "masquerade random"), public.home("203.0.113", "masquerade random")
}

func TestNamespaceNATsAndAHearsayRelay(t *testing.T) {
	t.Parallel()
	public, homeA, homeB := realTwoHomes(t)
	relay := public.node(realListenTCP, realListenQUIC)
	a := homeA.node(realListenTCP, "--discover", "--peer", relay.addr("198.51.100.1/tcp"))
	b := homeB.node(realListenTCP, "--discover", "--peer", relay.addr("198.51.100.1/udp"))
	realExchange(t, "chat", a, b)
	if topics := relay.status().Topics; a.link(b).Connected || len(topics) != 1 || topics[0].Counters.Received != 2 {
		t.Errorf("the homes have the link %+v, and the relay carries %+v", a.link(b), topics)
	}
	if from := relay.link(b).Addr; !regexp.MustCompile(`^/ip4/203\.0\.113\.2/`).MatchString(from) {
		t.Errorf("the relay sees a home at %s, and not at its router", from)
	}
}

func TestNamespaceNATsAndACircuitRelay(t *testing.T) {
	t.Parallel()
	public, homeA, homeB := realTwoHomes(t)
	// The relay is of another network, so it can carry no event itself.
	relay := public.node(realListenTCP, "--circuit-service", "--network", "bare")
	a := homeA.node(realListenTCP, "--circuit-relay", relay.addr("198.51.100.1"))
	b := homeB.node(realListenTCP, "--peer", a.addr("p2p-circuit"))
	realExchange(t, "chat", a, b)
	if link := b.link(a); !link.Relayed || len(relay.status().Topics) > 0 {
		t.Errorf("the link is %+v, and the relay carries %+v", link, relay.status().Topics)
	}
}

// libp2p punches only to addresses that it takes for public. These exist in the namespaces alone.
func TestNamespaceNATsArePunchedThrough(t *testing.T) {
	t.Parallel()
	public := realNewHost(t)
	homeA, homeB := public.home("11.0.1", "masquerade"), public.home("11.0.2", "masquerade")
	relay := public.node(realListenTCP, "--circuit-service", "--network", "bare")
	at := relay.addr("11.0.1.1")
	a := homeA.node(realListenQUIC, "--announce=/ip4/11.0.1.2/udp/4001/quic-v1", "--circuit-relay", at)
	b := homeB.node(realListenQUIC, "--announce=/ip4/11.0.2.2/udp/4001/quic-v1", "--peer", a.addr("p2p-circuit"))
	eventually(t, "the link is direct", func() bool { link := b.link(a); return link.Connected && !link.Relayed })
	public.sh("nft add table ip gone; nft add chain ip gone in '{ type filter hook input priority 0; policy drop; }'")
	realExchange(t, "chat", a, b)
}

// realRecord tells history what a node's subscription reads, until the test ends.
func realRecord(t *testing.T, p realProcess, node *check.Node) *check.Reader {
	sub, err := p.Subscribe(t.Context(), api.SubscribeOptions{Topics: []string{"chat"}, From: "start", JSON: true})
	noError(t, err)
	reader := node.Reader("chat", check.FromStart)
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	reading.Go(func() {
		defer sub.Close()
		for {
			var event struct {
				Publisher identity.Engine
				Seq       uint64
				ID        messages.ID
				Data      string
			}
			line, notice, err := sub.Next()
			if t.Context().Err() != nil {
				return
			} else if err != nil || notice != nil || json.Unmarshal(line, &event) != nil {
				t.Errorf("read %s and error %v, want an event", line, err)
				return
			}
			reader.Deliver(event.Publisher, event.Seq, event.ID, []byte(event.Data))
		}
	})
	return reader
}

func TestNamespaceLossAndAPartition(t *testing.T) {
	t.Parallel()
	const nodes, perRound = 4, 25
	router := realNewHost(t)
	router.sh(`nft -f - <<END
		table ip faults {
			chain loss { type filter hook forward priority 0; numgen random mod 10 0 counter drop; }
			chain partition { type filter hook forward priority 1; }
		}` + "\nEND")

	// A ring, over TCP and QUIC in turn. The partition leaves 0 and 1 on one side.
	var history check.History
	var processes [nodes]realProcess
	var records [nodes]*check.Node
	var readers [nodes]*check.Reader
	for i := range nodes {
		processes[i] = router.attach(fmt.Sprint("eth", i), fmt.Sprint("10.0.", i)).node(realListenTCP, realListenQUIC)
		records[i] = history.Node(fmt.Sprint(i), processes[i].status().Publisher)
		readers[i] = realRecord(t, processes[i], records[i])
	}
	for i, p := range processes {
		next := (i + 1) % nodes
		noError(t, p.AddPeer(t.Context(), processes[next].addr(fmt.Sprintf("10.0.%d.2/%s", next, []string{"tcp", "udp"}[i/2]))))
	}
	round := func(name string) {
		for n := range perRound {
			for i, p := range processes {
				payload := fmt.Appendf(nil, "%s %d from %d %500s", name, n, i, "")
				publish := records[i].Begin("chat", payload)
				receipt, err := p.Publish(t.Context(), "chat", payload, api.PublishOptions{})
				noError(t, err)
				publish.Acknowledge(receipt.Seq, receipt.ID)
			}
		}
	}
	complete := func() bool { return history.Complete() == nil }

	round("before")
	eventually(t, "all have everything", complete)
	router.sh(`nft add rule ip faults partition ip saddr 10.0.0.0/23 ip daddr 10.0.2.0/23 drop
		nft add rule ip faults partition ip saddr 10.0.2.0/23 ip daddr 10.0.0.0/23 drop`)
	round("apart")
	for i, p := range processes {
		eventually(t, "each side has its own events alone, and has noticed", func() bool {
			delivered, _ := readers[i].Counts()
			return delivered == (nodes+nodes/2)*perRound && p.status().Nodes == nodes/2
		})
	}
	router.sh("nft flush chain ip faults partition")
	round("after")
	eventually(t, "all have everything", complete)
	noError(t, history.Safe())
	if totals := history.Totals(); totals.Delivered != 3*perRound*nodes*nodes {
		t.Errorf("the totals are %+v", totals)
	}
	if loss := router.sh("nft list chain ip faults loss"); !regexp.MustCompile(`packets [1-9]\d`).MatchString(loss) {
		t.Errorf("too few packets were lost: %s", loss)
	}
}
