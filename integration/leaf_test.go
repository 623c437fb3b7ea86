package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay"
)

// leaf opens a leaf of n, and waits until n has taken it.
func (n realNode) leaf(options ...hearsay.Option) realNode {
	n.t.Helper()
	leaf := n.peer(append(options, hearsay.Leaf())...)
	eventually(n.t, "the leaf has its hub", func() bool { return leaf.link(n).Connected })
	return leaf
}

// bothWays runs test between a leaf and each kind of node beyond its hub and a relay, with the leaf in each role.
func bothWays(t *testing.T, test func(t *testing.T, from, to realNode)) {
	t.Helper()
	t.Parallel()
	for _, way := range []string{"leaf to full", "full to leaf", "leaf to leaf", "leaves of one hub"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			hub := realOpen(t)
			far := hub.peer().peer()
			eventually(t, "the full nodes have met", func() bool { return hub.Status().Nodes == 3 && far.Status().Nodes == 3 })
			switch leaf := hub.leaf(); way {
			case "leaf to full":
				test(t, leaf, far)
			case "full to leaf":
				test(t, far, leaf)
			case "leaf to leaf":
				test(t, leaf, far.leaf())
			default:
				test(t, leaf, hub.leaf())
			}
		})
	}
}

func TestLeafEventsAreReadByPattern(t *testing.T) {
	bothWays(t, func(t *testing.T, from, to realNode) {
		from.publish("shop.old", "past")
		from.publish("other", "unwanted")
		reader := to.subscribe("shop.>", hearsay.FromStart())
		reader.expect("past")
		from.publish("shop.new", "1", "2")
		reader.expect("1", "2")

		live := to.subscribe("shop.old")
		from.publish("shop.old", "live")
		live.expect("live")
		if len(to.Addrs()) == 0 && slices.ContainsFunc(to.Topics(), func(topic hearsay.Topic) bool { return topic.Name == "other" }) {
			t.Error("the leaf has heard of a topic that it does not use")
		}
	})
}

func TestLeafValues(t *testing.T) {
	bothWays(t, func(t *testing.T, from, to realNode) {
		ctx := within(t)
		holds := func(key, want string) func() bool {
			return func() bool {
				value, _ := to.Get(ctx, "prices", key)
				return string(value.Data) == want
			}
		}
		must(from.Put(ctx, "prices", "apple", []byte("1")))
		eventually(t, "the value arrives", holds("apple", "1"))
		must(to.Put(ctx, "prices", "apple", []byte("2"), hearsay.Replicas(1, patience)))
		must(from.Put(ctx, "prices", "pear", []byte("3")))
		eventually(t, "the later value arrives", holds("pear", "3"))
		must(from.Delete(ctx, "prices", "pear"))
		eventually(t, "the deletion arrives", holds("pear", ""))
		eventually(t, "the replacement arrives", func() bool { return string(must(from.Get(ctx, "prices", "apple")).Data) == "2" })
	})
}

func TestLeafQueues(t *testing.T) {
	bothWays(t, func(t *testing.T, from, to realNode) {
		jobs := netNumbered(1, 20, 0)
		done := make(chan string, 10*len(jobs))
		ctx := within(t)
		work := func(n realNode) {
			worker := n.subscribe("jobs", hearsay.Queue("crew"), hearsay.FromStart())
			go func() {
				for event, err := range worker.Events(ctx) {
					if err == nil && event.Ack() == nil {
						done <- string(event.Data)
					}
				}
			}()
		}
		await := func(jobs []string) {
			for left := slices.Clone(jobs); len(left) > 0; {
				select {
				case job := <-done:
					left = slices.DeleteFunc(left, func(other string) bool { return other == job })
				case <-ctx.Done():
					t.Fatalf("jobs %q were not done", left)
				}
			}
		}
		work(to)
		from.publish("jobs", jobs[:10]...)
		await(jobs[:10])
		work(from)
		from.publish("jobs", jobs[10:]...)
		await(jobs[10:])
	})
}

func TestLeafRequestsAndReplies(t *testing.T) {
	bothWays(t, func(t *testing.T, from, to realNode) {
		ctx, replier := within(t), to.subscribe("ask")
		go func() {
			if event, err := replier.Next(ctx); err == nil {
				_ = event.Reply(ctx, append([]byte("re: "), event.Data...)) // the request fails without it
			}
		}()
		if reply, err := from.Request(ctx, "ask", []byte("ping")); err != nil || string(reply.Data) != "re: ping" {
			t.Errorf("got %q and error %v", reply.Data, err)
		}
	})
}

func TestALeafMovesToAnotherHubWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	office := realOpen(t)
	first, second := office.peer(), office.peer()
	leaf := first.leaf()
	up, down := office.subscribe("up", hearsay.FromStart()), leaf.subscribe("down", hearsay.FromStart())
	payloads := netNumbered(1, 60, 0)
	exchange := func(payloads []string) {
		leaf.publish("up", payloads...)
		office.publish("down", payloads...)
	}
	exchange(payloads[:20])
	up.expect(payloads[:10]...)
	down.expect(payloads[:10]...)
	noError(t, leaf.AddPeer(second.Addrs()[0]))
	exchange(payloads[20:40])
	noError(t, first.Close())
	exchange(payloads[40:])
	up.expect(payloads[10:]...)
	down.expect(payloads[10:]...)
}

func TestALeafNeedsAHubAndRelaysNothing(t *testing.T) {
	t.Parallel()
	hub := realOpen(t)
	named := hearsay.Peers(hub.Addrs()[0])
	for why, options := range map[string][]hearsay.Option{
		"needs a hub":     nil,
		"dials only":      {named, hearsay.Discover()},
		"carries":         {named, hearsay.CircuitService()},
		"no GossipSub":    {named, hearsay.Bridge("chat")},
		"does not listen": {named, hearsay.Announce("/ip4/127.0.0.1/tcp/1")},
	} {
		_, err := hearsay.Open(t.Context(), append(options, hearsay.Leaf())...)
		realRefused(t, err, hearsay.ErrInvalid)
		realSays(t, fmt.Sprint(err), why)
	}

	listening := hub.leaf(hearsay.Listen("/ip4/127.0.0.1/tcp/0"))
	mistaken := listening.peer(hearsay.Leaf())
	eventually(t, "the leaf says why it has no hub", func() bool {
		peer := mistaken.link(listening)
		return !peer.Connected && strings.Contains(peer.LastError, "give a full node's address")
	})
}
