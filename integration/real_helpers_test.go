package integration

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
)

// The tests in real_*_test.go use no testnet: their nodes dial and discover each other unaided.

const realPatience = 90 * time.Second

func realContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), realPatience)
	t.Cleanup(cancel)
	return ctx
}

func realMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func realAwait(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(realPatience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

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
	realMust(t, err)
	t.Cleanup(func() { realMust(t, node.Close()) })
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
		_, err := n.Publish(realContext(n.t), topic, []byte(payload))
		realMust(n.t, err)
	}
}

type realReader struct {
	*hearsay.Subscription
	t *testing.T
}

func (n realNode) subscribe(topic string, options ...hearsay.SubscribeOption) realReader {
	n.t.Helper()
	sub, err := n.Subscribe(n.t.Context(), topic, options...)
	realMust(n.t, err)
	return realReader{sub, n.t}
}

func (r realReader) expect(payloads ...string) (last hearsay.Event) {
	r.t.Helper()
	ctx := realContext(r.t)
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
