package integration

import (
	"errors"
	"slices"
	"testing"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

// The tests in real_*_test.go use no testnet: their nodes dial and discover each other unaided.

// realLink returns a node's link to another, which is zero if there is none.
func realLink(status hearsay.Status, to identity.Node) hearsay.Peer {
	if i := slices.IndexFunc(status.Peers, func(p hearsay.Peer) bool { return p.ID == to }); i >= 0 {
		return status.Peers[i]
	}
	return hearsay.Peer{}
}

// realNode is a node in this process, on loopback.
type realNode struct {
	*hearsay.Node
	t *testing.T
}

func realOpen(t *testing.T, options ...hearsay.Option) realNode {
	t.Helper()
	node, err := hearsay.Open(t.Context(), options...)
	noError(t, err)
	t.Cleanup(func() { noError(t, node.Close()) })
	return realNode{node, t}
}

// peer opens a node that dials n.
func (n realNode) peer(options ...hearsay.Option) realNode {
	n.t.Helper()
	return realOpen(n.t, append(options, hearsay.Peers(n.Addrs()[0]))...)
}

func (n realNode) link(to realNode) hearsay.Peer { return realLink(n.Status(), to.ID()) }

func (n realNode) publish(topic string, payloads ...string) {
	n.t.Helper()
	for _, payload := range payloads {
		_, err := n.Publish(within(n.t), topic, []byte(payload))
		noError(n.t, err)
	}
}

type realReader struct {
	*hearsay.Subscription
	t *testing.T
}

func (n realNode) subscribe(topic string, options ...hearsay.SubscribeOption) realReader {
	n.t.Helper()
	sub, err := n.Subscribe(n.t.Context(), topic, options...)
	noError(n.t, err)
	return realReader{sub, n.t}
}

func (r realReader) expect(payloads ...string) (last hearsay.Event) {
	r.t.Helper()
	ctx := within(r.t)
	for _, want := range payloads {
		var err error
		if last, err = r.Next(ctx); err != nil || string(last.Data) != want {
			r.t.Fatalf("read %.60q and error %v, want %.60q", last.Data, err, want)
		}
	}
	return last
}

func realRefused(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}
