package hearsay

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/router"
)

// Value is the put that is a key's value: an [Event], which has its Data and its Conflicts, and
// the Doubt that the node has about being current. See [router.Value].
type Value = router.Value

// CaughtUp tells a reader [FromLatest] that it has had all the values of a topic. It is no failure, and changes follow it.
type CaughtUp = router.CaughtUp

// Put publishes data with a [Key], and also makes it that key's value, which outlives retention. It replaces the versions
// that this node has, and needs no peer. Puts that did not know of each other are a conflict, which every node decides alike.
//
// Put, [Node.Delete], [Node.Get] and [Node.Values] make the node follow the topic, until [Node.ForgetTopic]. If it has just started,
// begun to follow or been cut off, it first catches up with the nodes within reach; Put waits for that for up to 10 seconds.
func (n *Node) Put(ctx context.Context, topic, key string, data []byte, options ...PublishOption) (Receipt, error) {
	return n.Router().Put(ctx, topic, key, data, option.Apply(options))
}

// Delete is [Node.Put] for an event that leaves its key with no value.
func (n *Node) Delete(ctx context.Context, topic, key string, options ...PublishOption) (Receipt, error) {
	return n.Router().Delete(ctx, topic, key, option.Apply(options))
}

// Get returns a key's value from this node's table, or fails with [ErrNoValue].
func (n *Node) Get(ctx context.Context, topic, key string) (value Value, err error) {
	if strings.ContainsAny(key, "*>") {
		return value, fmt.Errorf("%w: %.80q is a pattern; give Get one key, or call Values", ErrInvalid, key)
	}
	for value, err = range n.Values(ctx, topic, key) {
		break
	}
	return value, err
}

// Values yields the values whose keys a pattern matches, in order of key unless the topic is private: ">" is all of them.
// If there is none, or reading fails, the last thing yielded is an error, such as [ErrNoValue].
func (n *Node) Values(ctx context.Context, topic, pattern string) iter.Seq2[Value, error] {
	return n.Router().Values(ctx, topic, pattern, router.ValuesOptions{})
}

// FromLatest reads a topic's values in place of its log: each of them, then a [CaughtUp], then each change. A change is
// the key's new value with its conflicts, or an event whose Deleted method says why it has none. It cannot be [Durable].
func FromLatest() SubscribeOption {
	return subscribeOption(func(s *option.Subscription) { s.Latest = true })
}
