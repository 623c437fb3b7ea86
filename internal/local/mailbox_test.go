package local_test

import (
	"errors"
	"testing"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/local"
	"github.com/hearsay/hearsay/internal/local/engines"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/pubsub"
)

// attached remembers the mailbox that its Router gives it.
type attached struct {
	engine.PubSub
	router *engine.Engine
}

func (p *attached) Attach(router *engine.Engine) error {
	p.router = router
	return p.PubSub.Attach(router)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A message with no signature shows whether the Router checks for one.
func TestOnlyWhatPubSubHasVerifiedSkipsTheSignatureCheck(t *testing.T) {
	for name, c := range map[string]struct {
		verified, publicMailbox bool
		want                    error
	}{
		"from a PubSub that verifies":           {verified: true},
		"from any other PubSub":                 {want: messages.ErrBadSignature},
		"in PubSub's name, to the open mailbox": {verified: true, publicMailbox: true, want: messages.ErrBadSignature},
	} {
		t.Run(name, func(t *testing.T) {
			key := identity.NewKey()
			inner, err := pubsub.New(pubsub.Config{Key: identity.NewKey(), NodeKey: key})
			check(t, err)
			defer func() { check(t, inner.Close()) }()
			p := &attached{PubSub: inner}
			r, err := local.New(local.Config{Key: key, PubSub: p, Verified: c.verified})
			check(t, err)
			defer r.Close()
			receiver := engine.New(identity.NewKey(), 1)
			check(t, r.Engines().Register(receiver, engines.Options{}))
			_, epoch, err := p.Locate(messages.ToNode(key.Node()))
			check(t, err)

			to := p.router
			if c.publicMailbox {
				to = r.Engine()
			}
			answer, err := p.Engine().Ask(t.Context(), to, &messages.P2PMessage{
				Src: identity.NewKey().Node(), Dst: key.Node(), Seq: 1, Epoch: epoch,
				Message: messages.EngineMessage{Dst: messages.ToEngine(receiver.ID())},
			})
			check(t, err)
			if err := answer.(engine.Receipt).Err; !errors.Is(err, c.want) {
				t.Fatalf("got error %v, want %v", err, c.want)
			}
			if delivered := receiver.Pending() == 1; delivered != (c.want == nil) {
				t.Fatalf("delivered is %v", delivered)
			}
		})
	}
}
