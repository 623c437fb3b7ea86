package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/testnet"
)

// A third of the nodes subscribe and answer what they hear, while links and nodes of every kind fail.
func TestFiftyNodesUnderChurn(t *testing.T) {
	names, rounds := testnet.Names(scale(50, 15)), scale(24, 8)
	topology, random := testnet.Random(1, 3, names...), rand.New(rand.NewPCG(1, 2))
	// Every event outlives the faults somewhere, so a patient node has no cause for a gap.
	net := testnet.Start(t, topology, testnet.Each(hearsay.GapAfter(time.Hour)))
	ctx := within(t)

	var answers atomic.Int64
	subs := map[string]*testnet.TestSubscription{}
	follow := func(name string, sub *testnet.TestSubscription) {
		node, turn := net.Node(name).Node, uint64(slices.Index(names, name)/3)
		subs[name] = sub.Follow(func(event hearsay.Event) {
			// About two subscribers answer each event, to a depth of two.
			if strings.Count(string(event.Data), "re:") < 2 && (uint64(event.ID()[0])+turn)%uint64(max(len(names)/6, 3)) == 0 {
				if _, err := node.Publish(ctx, "talk", fmt.Appendf(nil, "%s re: %s", name, event.Data)); err == nil {
					answers.Add(1)
				}
			}
		})
	}
	for i := 0; i < len(names); i += 3 {
		if i%2 == 0 {
			follow(names[i], net.Node(names[i]).Subscribe("talk", hearsay.FromStart()))
		} else {
			follow(names[i], net.Node(names[i]).Subscribe("talk"))
		}
	}
	revive := func(name string) {
		if net.Node(name).Restart(); subs[name] != nil {
			follow(name, subs[name].Resume())
		}
	}

	var down []string
	for round := range rounds {
		link, victim := topology.Links[random.IntN(len(topology.Links))], names[random.IntN(len(names))]
		switch round % 8 {
		case 0, 4:
			net.Cut(link[0], link[1])
		case 1:
			net.Stall(link[0], link[1])
		case 2, 5:
			if net.Node(victim).Running() {
				net.Node(victim).Crash()
				down = append(down, victim)
			}
		case 3:
			net.Delay(link[0], link[1], 80*time.Millisecond)
		case 6:
			net.Partition(names[:1+random.IntN(len(names)/2)]...)
		case 7:
			if net.Heal(); len(down) > 0 {
				revive(down[0])
				down = down[1:]
			}
		}
		// A round lasts until its questions have spread or, if a fault is in their way, for a moment.
		for question := range 4 {
			if node := net.Node(names[random.IntN(len(names))]); node.Running() {
				node.Publish("talk", fmt.Sprintf("question %d.%d", round, question))
			}
		}
		spread, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		_ = net.Network.Settle(spread)
		cancel()
		if broken := net.Verdict().Broken; len(broken) > 0 {
			t.Fatalf("round %d: %v", round, broken)
		}
	}

	net.Heal()
	for _, name := range down {
		revive(name)
	}
	net.Node(names[1]).Subscribe("talk", hearsay.FromStart())
	netWantNoGaps(t, net)
	if t.Logf("%d answers, %+v", answers.Load(), net.Verdict().Totals); answers.Load() < int64(rounds) {
		t.Error("too few answers to put causal order to the test")
	}
}

func TestPowerLossesInMidPublish(t *testing.T) {
	// The peer keeps all that it was sent, so a seq used twice would show there.
	net := testnet.Start(t, testnet.Line("peer", "a"))
	a, peer, ctx := net.Node("a"), net.Node("peer"), within(t)
	peer.Subscribe("log").Follow(nil)

	var inDoubt atomic.Int64
	for loss := range scale(200, 30) {
		var writers sync.WaitGroup
		var last atomic.Uint64
		acknowledged := make(chan struct{}, 64)
		for writer := range 3 {
			writers.Go(func() {
				for i := 0; ; i++ {
					receipt, err := a.Node.Publish(ctx, "log", fmt.Appendf(nil, "%d/%d/%d", loss, writer, i))
					if err != nil {
						inDoubt.Add(int64(min(receipt.Seq, 1)))
						return
					}
					last.Store(receipt.Seq)
					select {
					case acknowledged <- struct{}{}:
					default:
					}
				}
			})
		}
		for range 1 + loss%16 {
			select {
			case <-acknowledged:
			case <-ctx.Done():
				t.Fatalf("a stopped acknowledging before power loss %d", loss)
			}
		}
		a.Crash()
		writers.Wait()

		// Out of reach, a cannot make up for its disk with the peer's copy.
		net.Cut("a", "peer")
		a.Restart()
		kept := netTopic(a, "log")
		if len(kept.Heads) != 1 || kept.Heads[0].Seq < last.Load() || kept.Events != kept.Heads[0].Seq {
			t.Fatalf("power loss %d: seq %d was acknowledged, and the disk has %d events up to %v", loss, last.Load(), kept.Events, kept.Heads)
		}
		if sent := netTopic(peer, "log").Heads; len(sent) > 0 && sent[0].Seq > kept.Heads[0].Seq {
			t.Fatalf("power loss %d: seq %d was sent, and the disk ends at %d", loss, sent[0].Seq, kept.Heads[0].Seq)
		}
		net.Heal()
	}

	a.Subscribe("log", hearsay.FromStart())
	netWantNoGaps(t, net)
	if forks := netTopic(peer, "log").Forks; len(forks) > 0 {
		t.Errorf("the peer saw forks at %v", forks)
	}
	if t.Logf("%d publishes in doubt, %+v", inDoubt.Load(), net.Verdict().Totals); inDoubt.Load() == 0 {
		t.Error("no power loss fell between signing an event and syncing it")
	}
}
