package roster

import (
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func advert(number int, name string) *wire.NodeAdvert {
	return &wire.NodeAdvert{Node: identity.KeyFromSeed([32]byte{byte(number), byte(number >> 8), byte(number >> 16)}).Node(), Name: name, Protocol: wire.Version}
}

func TestANameIsAloneOnlyWhileNoOtherNodeHasIt(t *testing.T) {
	r, shop, twin, nameless, visitor := New(identity.Node{}, 0), advert(1, "shop"), advert(2, "shop"), advert(3, ""), advert(4, "office")
	visitor.Temporary = true
	forger, office := advert(5, "shop"+endOf(shop.Node)+"\x1b[2J"), advert(6, "office")
	r.Update(Map{Reachable: []*wire.NodeAdvert{shop, twin, nameless, visitor, forger, office}}, 1)
	for a, want := range map[*wire.NodeAdvert]string{
		shop: "shop" + endOf(shop.Node), twin: "shop" + endOf(twin.Node), nameless: endOf(nameless.Node),
		visitor: "office" + endOf(visitor.Node), office: "office", forger: "shop?" + endOf(shop.Node)[1:] + "?[2J",
	} {
		if got := r.Name(a.Node); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if r.Forget(r.Get(twin.Node)); r.Name(shop.Node) != "shop" {
		t.Errorf("with its namesake forgotten, the shop is %q", r.Name(shop.Node))
	}
}

func TestCleanName(t *testing.T) {
	if name, err := CleanName(" Laden Süd\r\n"); name != "Laden Süd" || err != nil {
		t.Errorf("got %q and %v", name, err)
	}
	for _, name := range []string{"", " ", "a~b", "a\nb", "\xff", "a\u202eb", strings.Repeat("x", wire.MaxNameBytes+1)} {
		if _, err := CleanName(name); err == nil {
			t.Errorf("%q was taken", name)
		}
	}
}

func TestAFullRosterForgetsWhoWasOfflineLongest(t *testing.T) {
	all := make([]*wire.NodeAdvert, MaxNodes+1)
	for i := range all {
		all[i] = advert(i, "")
	}
	r := New(identity.Node{}, 0)
	r.Update(Map{Reachable: all[:MaxNodes]}, 1)
	r.Update(Map{Reachable: all[1:MaxNodes]}, 2)
	r.Update(Map{Reachable: all[2:MaxNodes]}, 3)
	out := r.Update(Map{Reachable: all[2:]}, 4)
	if len(out) != 1 || out[0].ID != all[0].Node || len(r.All()) != MaxNodes || r.Get(all[1].Node).Since != 3 {
		t.Fatalf("it forgot %v, and keeps %d", out, len(r.All()))
	}
}
