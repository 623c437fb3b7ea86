package testnet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
	"github.com/hearsay/hearsay/testnet/check"
)

// In each case c gets a gap, because b has trimmed the events and lost touch with a, which has them all.
func TestJudgeGaps(t *testing.T) {
	t.Parallel()
	none := func(*testnet.Network) error { return nil }
	for name, test := range map[string]struct {
		option   testnet.Option
		fault    func(*testnet.Network) error
		needless bool
	}{
		"no fault":       {testnet.JudgeGaps(0), none, true},
		"not asked for":  {testnet.Each(), none, false},
		"not yet known":  {testnet.JudgeGaps(time.Hour), none, false},
		"a slow link":    {testnet.JudgeGaps(0), func(n *testnet.Network) error { return n.Throttle("a", "b", 64_000) }, true},
		"rare resets":    {testnet.JudgeGaps(0), func(n *testnet.Network) error { return n.Flap("a", "b", 5*time.Second) }, true},
		"rapid resets":   {testnet.JudgeGaps(0), func(n *testnet.Network) error { return n.Flap("a", "b", time.Second) }, false},
		"a cut":          {testnet.JudgeGaps(0), func(n *testnet.Network) error { return n.Cut("a", "b") }, false},
		"a stopped node": {testnet.JudgeGaps(0), func(n *testnet.Network) error { return n.Nodes()[0].Stop() }, false},
		"a full disk":    {testnet.JudgeGaps(0), func(n *testnet.Network) error { return n.Nodes()[0].SetDisk(testnet.Full) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := &witness{}
			w.run(func(tb testnet.TB) {
				net := testnet.Start(tb, testnet.Line("a", "b", "c"), test.option,
					testnet.Each(hearsay.GapAfter(50*time.Millisecond)), testnet.With("b", hearsay.Retain(hearsay.Retention{Events: 1})))
				a, b := net.Node("a"), net.Node("b")
				atB := b.Subscribe("chat")
				for _, payload := range []string{"1", "2", "3"} {
					a.Publish("chat", payload)
					atB.Expect(payload)
				}
				net.Await("b has trimmed", func() bool { return b.Status().Topics[0].Events == 1 })
				if err := test.fault(net.Network); err != nil {
					tb.Fatalf("%v", err)
				}
				// To the testnet, which is not told of this, it looks as if b failed to fetch from a.
				b.Hearsay().RemovePeer(a.Status().ID)
				net.Await("c has lost sight of a", func() bool { return net.Node("c").Status().Nodes == 2 })
				atC := net.Node("c").Subscribe("chat", hearsay.FromStart())
				atC.ExpectGap(2)
				atC.Expect("3")
			})
			if got := len(w.failures) == 1 && strings.Contains(w.failures[0], string(check.NeedlessGap)); got != test.needless || !got && w.Failed() {
				t.Errorf("got %q", w.failures)
			}
		})
	}
}
