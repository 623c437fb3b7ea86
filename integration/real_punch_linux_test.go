package integration

import "testing"

// libp2p punches only to addresses that it takes for public. These exist in the namespaces alone.
func TestNamespaceCircuitAddedLaterIsPunchedThrough(t *testing.T) {
	t.Parallel()
	public := realNewHost(t)
	homeA, homeB := public.home("11.0.1", "masquerade"), public.home("11.0.2", "masquerade")
	relay := public.node(realListenTCP, "--circuit-service", "--network", "bare")
	a := homeA.node(realListenQUIC, "--announce=/ip4/11.0.1.2/udp/4001/quic-v1", "--circuit-relay", relay.addr("11.0.1.1"))
	b := homeB.node(realListenQUIC, "--announce=/ip4/11.0.2.2/udp/4001/quic-v1")
	noError(t, b.AddPeer(t.Context(), a.addr("p2p-circuit")))
	eventually(t, "the link is direct", func() bool { link := b.link(a); return link.Connected && !link.Relayed })
}
