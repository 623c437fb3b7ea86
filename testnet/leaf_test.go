package testnet_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
)

func TestALeafMovesToItsOtherHub(t *testing.T) {
	t.Parallel()
	net := testnet.Start(t, testnet.Line("a", "b").Leaf("shop", "a", "b").Leaf("till", "a", "b"), testnet.JudgeGaps(5*time.Second))
	shop, sales := net.Node("shop"), net.Node("till").Subscribe("sales", hearsay.FromStart())
	shop.Publish("sales", "1")
	sales.Expect("1")

	used, other := net.Node("a"), net.Node("b")
	if shop.Status().Hub == other.Status().ID {
		used, other = other, used
	}
	used.Stop()
	shop.Publish("sales", "2")
	sales.Expect("2")
	if s := shop.Status(); !s.Leaf || s.Hub != other.Status().ID {
		t.Errorf("the shop is a leaf: %v, of %v", s.Leaf, s.Hub)
	}

	shop.Stop()
	net.Await("the hub misses the shop", func() bool {
		return slices.ContainsFunc(other.Status().Peers, func(p hearsay.Peer) bool { return p.Name == "shop" && p.Leaf && p.Offline })
	})
	shop.Restart()
	shop.Publish("sales", "3")
	sales.Expect("3")
}

func TestALeafMayComeFirstInATopology(t *testing.T) {
	t.Parallel()
	topology := testnet.Line("shop", "hub")
	topology.Leaves = []string{"shop"}
	net := testnet.Start(t, topology)
	net.Node("shop").Publish("sales", "1")
	net.Node("hub").Subscribe("sales", hearsay.FromStart()).Expect("1")
}

func TestBadLeaves(t *testing.T) {
	for want, topology := range map[string]testnet.Topology{
		"joins two leaves": testnet.Line("a").Leaf("x", "a").Leaf("y", "x"),
		"is not among":     {Nodes: []string{"a"}, Leaves: []string{"x"}},
	} {
		if _, err := testnet.Open(t.Context(), topology); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
