package hearsay

import (
	"context"

	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/router"
)

// Durable stores the reader's position under a name, and moves it as events are
// acknowledged with their Ack method. What was not acknowledged comes again, so
// delivery is at least once. The node follows the topics while the reader is away.
// Where to start matters only the first time.
func Durable(name string) SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Durable = name })
}

// DurableReader describes a durable reader and its lag. See [router.DurableReader].
type DurableReader = router.DurableReader

// Durables lists the durable readers, by name.
func (n *Node) Durables() []DurableReader { return n.Router().Durables() }

// RemoveDurable forgets a durable reader. It fails with [ErrDurableInUse] or [ErrUnknownDurable].
func (n *Node) RemoveDurable(ctx context.Context, name string) error {
	return n.Router().RemoveDurable(ctx, name)
}
