package integration

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/testnet"
)

// netNumbered returns the payloads first to last, each its number padded to size bytes.
func netNumbered(first, last, size int) []string {
	var payloads []string
	noise := rand.NewChaCha8([32]byte{})
	for i := first; i <= last; i++ {
		number := strconv.Itoa(i)
		payload := make([]byte, max(size, len(number)))
		_, _ = noise.Read(payload) // which a link cannot compress
		copy(payload, number+".")
		payloads = append(payloads, string(payload))
	}
	return payloads
}

// netFlood publishes as fast as the node takes it. The checker does not see these publishes.
func netFlood(t *testing.T, node testnet.TestNode, topic string, payloads []string) {
	t.Helper()
	ctx := within(t)
	publisher, err := node.Hearsay().NewPublisher(topic)
	noError(t, err)
	for _, payload := range payloads {
		noError(t, publisher.Publish(ctx, []byte(payload)))
	}
	noError(t, publisher.Flush(ctx))
}

// netTopic returns what a node reports of a topic, which is zero if it does not carry it.
func netTopic(node testnet.TestNode, name string) hearsay.TopicStatus {
	id, _, _ := identity.NamedTopic(name)
	for _, topic := range node.Status().Topics {
		if topic.TopicID == id {
			return topic
		}
	}
	return hearsay.TopicStatus{}
}

// netAwaitLinks waits until every link is connected and every node knows of every other.
func netAwaitLinks(net *testnet.Test) {
	net.Await("the network is whole", func() bool {
		return !slices.ContainsFunc(net.Links(), func(l testnet.Link) bool { return !l.Connected }) &&
			!slices.ContainsFunc(net.Nodes(), func(n *testnet.Node) bool { return n.Status().Nodes != len(net.Nodes()) })
	})
}

func netWantNoGaps(t *testing.T, net *testnet.Test) {
	t.Helper()
	net.Settle()
	if verdict := net.Verdict(); verdict.Gapped > 0 {
		t.Errorf("%d events came as gaps, and %d were delivered", verdict.Gapped, verdict.Delivered)
	}
}
