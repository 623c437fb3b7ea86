package hearsay

import (
	"context"
	"time"

	"github.com/hearsay/hearsay/internal/node/option"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

// MaxPayload is the size of the largest event: 1 MiB.
const MaxPayload = messages.MaxPayload

// Receipt gives a published event's ID and Seq, and the subscriptions of this
// node that Accepted or Dropped it. See [router.Receipt].
type Receipt = router.Receipt

// Publisher publishes on one topic without waiting for each event. See
// [router.Publisher] for its methods: Publish, Send, Flush and Published.
type Publisher = router.Publisher

// Outgoing is an event for a Publisher's Send method, with its own key, headers or dedupe ID. See [router.Outgoing].
type Outgoing = router.Outgoing

// Reply is the Data that answers a request, and the node it is From.
type Reply = router.Reply

// Publish publishes data on a topic, and returns when the event is durable on this
// node. It needs no subscriber, here or anywhere. After an error the event is not
// published, unless the receipt has a Seq or ctx ended: then it may still be delivered.
func (n *Node) Publish(ctx context.Context, topic string, data []byte, options ...PublishOption) (Receipt, error) {
	return n.Router().Publish(ctx, topic, data, option.Apply(options))
}

// NewPublisher returns a [Publisher], whose events all have these options.
func (n *Node) NewPublisher(topic string, options ...PublishOption) (*Publisher, error) {
	return n.Router().NewPublisher(topic, option.Apply(options))
}

// Request publishes data, and returns the first answer that a subscriber gives
// with its event's Reply method. It waits until ctx ends or, if ctx has no
// deadline, for 10 seconds. At a deadline the error is [ErrNoReply].
func (n *Node) Request(ctx context.Context, topic string, data []byte, options ...PublishOption) (Reply, error) {
	return n.Router().Request(ctx, topic, data, option.Apply(options))
}

// A PublishOption configures [Node.Publish], [Node.NewPublisher], [Node.Request], [Node.Put] or [Node.Delete].
// The zero value sets nothing.
type PublishOption option.ForPublish

func publishOption(set func(*router.PublishOptions)) PublishOption {
	return option.Make[PublishOption](set)
}

// Replicas also waits until n neighbours hold the event. If they do not within
// timeout, it stays published and the error is [ErrNotReplicated]. A zero timeout is 10 seconds.
func Replicas(n int, timeout time.Duration) PublishOption {
	return publishOption(func(o *router.PublishOptions) { o.Replicas, o.Timeout = n, timeout })
}

// Copies also waits until n other nodes, at any distance, have signed that they store the event. Only one that
// follows the topic on disk does, such as an [Archive]. It fails as [Replicas] does, and with both the timeout given last applies.
func Copies(n int, timeout time.Duration) PublishOption {
	return publishOption(func(o *router.PublishOptions) { o.Copies, o.Timeout = n, timeout })
}

// Key says what the event is about, such as till.2.sale, so that readers can select it with [Keyed]. It is
// written as a topic's name is. It is signed, and on a private topic encrypted.
func Key(key string) PublishOption {
	return publishOption(func(o *router.PublishOptions) { o.Key = key })
}

// Header adds a header, which is signed and encrypted as a [Key] is. All of them and the key may take about 3 KiB.
func Header(name, value string) PublishOption {
	return publishOption(func(o *router.PublishOptions) {
		if o.Headers == nil {
			o.Headers = map[string]string{}
		}
		o.Headers[name] = value
	})
}

// Dedupe makes it safe to try again, also after a crash. If this node has published on the topic under that ID within
// a day, it returns that event's receipt and makes no other, or fails with [ErrDedupeMismatch] if the content differs.
// [Retention] sets the window. A [Publisher]'s first event has the ID, and the others ID/2, ID/3 and so on.
func Dedupe(id string) PublishOption {
	return publishOption(func(o *router.PublishOptions) { o.Dedupe = id })
}

// TTL makes the event expire: a reader that comes to it later gets a [GapError] in its place. Zero is never.
func TTL(ttl time.Duration) PublishOption {
	return publishOption(func(o *router.PublishOptions) { o.TTL = ttl })
}

// Local hands the message to this node's present subscriptions alone. It is not
// stored, signed or sent, and takes no seq.
func Local() PublishOption { return publishOption(func(o *router.PublishOptions) { o.Local = true }) }

// Protocol says how to read the payload. A subscriber finds it in the event's Message.
func Protocol(name string, version uint32) PublishOption {
	return publishOption(func(o *router.PublishOptions) { o.Protocol = messages.Protocol{Name: name, Version: version} })
}

// Tags adds tags to this node's advert for a named topic, by which [Tagged] finds the topic.
func Tags(tags ...string) PublishOption {
	return publishOption(func(o *router.PublishOptions) { o.Tags = append(o.Tags, tags...) })
}
